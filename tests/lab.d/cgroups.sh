# Gives the lab a cgroup in every hierarchy, and each node one within it, so that the kubelets do not share theirs.

cgroup_list=$lab_state/cgroups

# Prints the mount point, type and options of each hierarchy.
cgroup_hierarchies() { awk '$2 ~ "^/sys/fs/cgroup/" && $3 ~ /^cgroup2?$/ { print $2, $3, $4 }' /proc/mounts; }

# Prints this shell's cgroup in each hierarchy.
own_cgroups() {
  local mount_point
  while read -r mount_point _; do
    # Names differ between a mount point and /proc/self/cgroup, but membership does not.
    { grep -rlx --include=cgroup.procs $$ "$mount_point" 2>/dev/null || true; } | sed 's,/cgroup.procs$,,'
  done < <(cgroup_hierarchies)
}

# They lie within the caller's, whose limits therefore still hold.
make_lab_cgroups() {
  local name cgroup
  name=replank-lab-$(sha256sum <<<"$lab" | cut -c-8)
  own_cgroups | sed "s,\$,/$name," >"$cgroup_list"
  while read -r cgroup; do
    make_cgroup "$cgroup"
    # Eight times a compiler's weight: a starved etcd loses its leader.
    [[ ! -e $cgroup/cpu.shares ]] || echo 8192 >"$cgroup/cpu.shares"
  done <"$cgroup_list"
}

make_cgroup() {
  local file
  mkdir -p "$1"
  [[ -e $1/cpuset.effective_cpus ]] || return 0
  # A new v1 cpuset is empty, and takes no process.
  for file in cpuset.cpus cpuset.mems; do cat "$1/../$file" >"$1/$file"; done
}

# Takes a name within the lab's cgroups, and moves the calling shell there.
enter_cgroups() {
  local cgroup
  while read -r cgroup; do
    make_cgroup "$cgroup/$1"
    echo 0 >"$cgroup/$1/cgroup.procs"
  done <"$cgroup_list"
}

# Takes a name within the lab's cgroups, or nothing for all of them. Fails while a process is left in one.
remove_cgroups() {
  local cgroup
  [[ -e $cgroup_list ]] || return 0
  while read -r cgroup; do
    [[ $cgroup == /sys/fs/cgroup/*/replank-lab-* && -d $cgroup/${1:-} ]] || continue
    find "$cgroup/${1:-}" -depth -type d -delete || return
  done <"$cgroup_list"
}
