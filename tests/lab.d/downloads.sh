# Fetches Kubernetes and CoreDNS from conda-forge, and etcd and the nodes' root file system from Debian.
# Nothing is installed on the host.

node_packages=(
  systemd systemd-sysv dbus openssh-server sudo curl ca-certificates procps
  containerd runc containernetworking-plugins iptables iproute2 conntrack
  busybox-static haproxy
)
debian_tools=$lab_cache/debian-tools
coredns_prefix=$lab_cache/conda-coredns

kubernetes_programs() { echo "$lab_cache/conda-$1/bin"; }

download_everything() {
  local version
  [[ $first_version =~ ^1\.(32\.3|33\.4|34\.0)$ ]] ||
    die "REPLANK_LAB_FROM is $first_version. Give 1.32.3, 1.33.4 or 1.34.0."
  for version in "$first_version" "${later_versions[@]}"; do
    build_once "$lab_cache/conda-$version" "server client" \
      download_from_conda "$lab_cache/conda-$version" "kubernetes-server=$version" "kubernetes-client=$version"
  done
  build_once "$coredns_prefix" "$coredns_version" download_from_conda "$coredns_prefix" "coredns=$coredns_version"
  build_once "$debian_tools" "$etcd_tag" download_debian_tools
  build_once "$debian_root" "${node_packages[*]} $(declare -f prepare_debian_root | sha256sum)" bootstrap_debian
}

# Takes an empty folder, and packages.
download_from_conda() {
  command -v micromamba >/dev/null || die "micromamba fetches $2. Install it, and put it on root's PATH."
  say "Fetching ${*:2}"
  # micromamba refuses a folder that it did not make.
  rmdir "$1"
  logged micromamba within 900 "$2 from conda-forge" \
    micromamba create --yes --quiet --root-prefix "$lab_cache/micromamba" --prefix "$1" \
    --override-channels -c conda-forge "${@:2}"
}

debian_mirror() {
  # shellcheck disable=SC2016 # apt fills this in.
  apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | sed -n '1s,/$,,p' | grep . ||
    die "apt knows no Debian mirror. Put one in its sources, and run \`apt-get update\`."
}

# Neither Debian 12 nor conda-forge has etcd 3.5, so apt is given lists of its own, for Debian 13.
download_debian_tools() (
  say "Fetching etcd and debootstrap"
  mirror=$(debian_mirror)
  cd "$debian_tools" || exit
  mkdir -p apt/lists/partial
  echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror trixie main" >apt/sources.list
  apt=(
    apt-get -o "Dir::Etc::SourceList=$PWD/apt/sources.list" -o Dir::Etc::SourceParts=-
    -o "Dir::State::Lists=$PWD/apt/lists" -o "Dir::Cache=$PWD/apt"
  )
  logged apt within 300 "Debian 13's package lists" "${apt[@]}" update --error-on=any
  logged apt within 300 "etcd and debootstrap" "${apt[@]}" download etcd-server etcd-client debootstrap
  for package in *.deb; do dpkg --extract "$package" .; done
  rm -r apt ./*.deb
)

bootstrap_debian() {
  say "Building the nodes' root file system"
  debootstrap_into "$debian_root" --include="$(IFS=, && echo "${node_packages[*]}")"
  prepare_debian_root
}

# Takes a folder, and options.
debootstrap_into() {
  local mirror
  mirror=$(debian_mirror)
  # In namespaces, so that its mounts and whatever its packages start end with it.
  logged debootstrap within 1200 debootstrap \
    env "DEBOOTSTRAP_DIR=$debian_tools/usr/share/debootstrap" unshare --mount --uts --pid --kill-child --mount-proc \
    "$debian_tools/usr/sbin/debootstrap" --variant=minbase "${@:2}" bookworm "$1" "$mirror"
}

prepare_debian_root() {
  # Debian's own boot units would set up the kernel, which is the host's.
  rm -f "$debian_root"/lib/systemd/system/{sysinit,multi-user,sockets,timers}.target.wants/* \
    "$debian_root"/etc/systemd/system/*.wants/*
  rm -f "$debian_root"/etc/ssh/ssh_host_* "$debian_root"/var/cache/apt/archives/*.deb \
    "$debian_root"/var/lib/apt/lists/*_* "$debian_root/var/lib/dbus/machine-id"
  : >"$debian_root/etc/resolv.conf"
  chroot "$debian_root" /usr/sbin/useradd --create-home --shell /bin/bash --password '*' ops
}
