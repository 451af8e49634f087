# Ways into a running lab.

hub_record=$lab_state/hub
ssh_key=$lab_state/id_ed25519
ssh_config=$lab/ssh_config
kubeconfig=$lab/admin.conf

lab_is_up() { recorded_process "$hub_record" >/dev/null; }

hub_pid() { recorded_process "$hub_record" || die "No lab is up in $lab. Run \`tests/lab up\`."; }

require_node() {
  local node
  for node in "${nodes[@]}"; do
    [[ $1 != "$node" && $1 != "$(node_address "$node")" ]] || return 0
  done
  die "There is no node $1. The nodes are: ${nodes[*]}."
}

# Replaces the shell with a program. Only the network changes, so it keeps its id, folder, signals and exit code.
exec_in_hub() {
  local hub
  hub=$(hub_pid) || exit
  # The hub has no way out, so no proxy can be reached from it.
  unset {http,https,all}_proxy {HTTP,HTTPS,ALL}_PROXY
  exec nsenter --target "$hub" --net -- "$@"
}

in_hub() (exec_in_hub "$@")

# Takes a node's name or address, and what ssh takes after it.
node_ssh() {
  require_node "$1"
  in_hub ssh -F "$ssh_config" "$@"
}

# Takes a node, and a command line for root's shell, which is ended after five minutes.
node_sudo() { node_ssh "$1" "sudo timeout --verbose 300 bash -euo pipefail -c ${2@Q}"; }

lab_kubectl() {
  KUBECONFIG=$kubeconfig KUBECACHEDIR=$lab_state/kubectl in_hub "$(kubernetes_programs "$first_version")/kubectl" "$@"
}

write_ssh_config() {
  local node address
  for node in "${nodes[@]}"; do
    address=$(node_address "$node")
    echo "$node,$address $(<"$(node_disk "$node")/root/etc/ssh/ssh_host_ed25519_key.pub")" >>"$lab_state/known_hosts"
    printf 'Host %s\n  HostName %s\n' "$node" "$address"
  done >"$ssh_config"
  cat >>"$ssh_config" <<END
Host *
  User ops
  IdentityFile $ssh_key
  IdentitiesOnly yes
  IdentityAgent none
  UserKnownHostsFile $lab_state/known_hosts
  GlobalKnownHostsFile /dev/null
  StrictHostKeyChecking yes
  UpdateHostKeys no
  BatchMode yes
  ConnectTimeout 10
  ServerAliveInterval 10
  # The default takes several times the processor time.
  KexAlgorithms curve25519-sha256
END
}
