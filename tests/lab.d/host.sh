# What the lab needs of this machine, checked before anything is made.

lab_marker=$lab/.replank-lab

require_root() {
  ((EUID == 0)) || die "The lab makes namespaces and cgroups, which needs root. Run it with sudo."
}

require_suitable_host() {
  local need
  [[ $(uname -sm) == "Linux x86_64" ]] || die "The lab runs on x86-64 Linux alone."
  [[ -n $(findmnt --types cgroup) ]] ||
    die "The lab needs cgroup v1, and this machine has v2 alone. Boot it with systemd.unified_cgroup_hierarchy=0."
  for need in ssh:openssh-client ssh-keygen:openssh-client ip:iproute2 unshare:util-linux nsenter:util-linux \
    setpriv:util-linux apt-get:apt wget:wget; do
    command -v "${need%:*}" >/dev/null || die "There is no \`${need%:*}\`. Install Debian's package ${need#*:}."
  done
  unshare --net --mount --pid --fork true ||
    die "Root may not make namespaces here. Use a virtual machine, or a privileged container."
}

folder_is_the_labs() { [[ -f $lab_marker && -O $lab_marker && -O $lab ]]; }

# `down` deletes in this folder and `up` runs programs from it, so one that holds anything else is refused.
claim_folder() {
  local instead="Set REPLANK_LAB to another folder."
  folder_is_the_labs && return
  # The path goes into mount options and ssh's configuration.
  [[ $lab =~ ^[[:alnum:]/._-]+$ ]] || die "The path $lab may hold only letters, digits and / . _ -. $instead"
  mkdir -p "$lab"
  [[ -O $lab ]] || die "$lab is not root's. $instead"
  [[ -z $(ls -A "$lab") ]] || die "$lab is not empty, and the lab did not make it. $instead"
  [[ $(stat --file-system --format=%T "$lab") != overlayfs ]] ||
    die "$lab is on overlayfs, which cannot hold the nodes' own overlays. $instead"
  touch "$lab_marker"
}
