# The proof that an edit by hand stops an upgrade before any change, and that a cluster without one passes.

api_server_manifest=/etc/kubernetes/manifests/kube-apiserver.yaml
kubelet_config=/var/lib/kubelet/config.yaml
worker_patches=(--set worker_arguments=--patches=/etc/patches)

prove_edits() {
  local control=${control_planes[-1]} worker=${workers[-1]} node
  # A lone worker's pods have nowhere to go, so their budget would be a blocker of its own.
  ((${#workers[@]} > 1)) || logged edits lab_kubectl delete poddisruptionbudget web
  passes_preflight untouched

  say "Adding a setting to the kubelet's config on $worker"
  node_sudo "$worker" "echo 'maxPods: 250' >>$kubelet_config"
  is_stopped kubelet "[hand_edits] $worker: kubeadm would write $kubelet_config anew, and drop \`maxPods\`"
  for node in "${workers[@]}"; do node_sudo "$node" "mkdir /etc/patches"; done
  node_sudo "$worker" "echo 'maxPods: 250' >/etc/patches/kubeletconfiguration.yaml"
  passes_preflight patched "${worker_patches[@]}"

  say "Adding a flag to the API server's manifest on $control"
  node_sudo "$control" "sed 's/^    - kube-apiserver\$/&\n    - --event-ttl=2h/' $api_server_manifest >/root/edited
    mv /root/edited $api_server_manifest"
  wait_until 300 "the API server of $control to run with that flag" runs_with_flag "$control" --event-ttl=2h
  is_stopped manifest "[hand_edits] $control: kubeadm would write $api_server_manifest anew, and drop \`--event-ttl\`" \
    "${worker_patches[@]}"
  lab_kubectl --namespace kube-system get configmap kubeadm-config --output yaml |
    sed 's/^    apiServer: {}$/    apiServer: { extraArgs: [{ name: event-ttl, value: 2h }] }/' |
    lab_kubectl replace --filename - >/dev/null
  passes_preflight recorded "${worker_patches[@]}"
}

runs_with_flag() {
  local pod=(--namespace kube-system --request-timeout=10s "pod/kube-apiserver-$1")
  [[ $(lab_kubectl get "${pod[@]}" --output 'jsonpath={.spec.containers[0].command}') == *"$2"* ]] &&
    lab_kubectl wait "${pod[@]}" --for=condition=Ready --timeout=5s
}

# Takes the name of a run, `plan` or `run`, and any further arguments.
exec_kubeadm_upgrade() {
  exec_replank "$1" "$2" kubeadm-upgrade --set "version=$next_version" --set "install.folder=$next_release" "${@:3}"
}

# Takes the name of a run, and any further arguments.
passes_preflight() {
  local before
  before=$(all_that_could_change)
  succeeds "$1" exec_kubeadm_upgrade "$1" plan "${@:2}"
  [[ $(all_that_could_change) == "$before" ]] || die "The plan \`$1\` changed something."
}

# Takes the name of a run, the blocker that must be its only one, and any further arguments.
is_stopped() {
  local before status=0
  before=$(all_that_could_change)
  (exec_kubeadm_upgrade "$1" run "${@:3}") || status=$?
  ((status == 3)) || die "replank exited with $status, and did not refuse. See $proof/$1.jsonl."
  grep --quiet --fixed-strings "1 blocker:\\n  $2" "$proof/$1.jsonl" || die "The one blocker is not: $2. See $proof/$1.jsonl."
  diff <(echo "$before") <(all_that_could_change) || die "Something was changed before the refusal."
  say "It was refused, and nothing has changed: $2"
}

# The nodes' files and images that an upgrade touches, and what it writes to the cluster besides its lock.
all_that_could_change() {
  local node
  for node in "${nodes[@]}"; do
    node_sudo "$node" "
      find /etc/kubernetes /usr/bin/kube* /var/lib/kubelet/*.{yaml,env} -type f -printf '%p %s %T@\n' | sort
      find /etc/kubernetes -path '/etc/kubernetes/tmp/*' | sort
      find /var/lib -maxdepth 1 -name replank
      ctr --namespace k8s.io images list --quiet
      systemctl show --property=MainPID kubelet"
  done
  node_facts '{.spec} {.metadata.annotations} {.metadata.labels}'
  lab_kubectl --namespace kube-system get configmaps --output 'jsonpath={range .items[*]}{.metadata.name} {.data}{"\n"}{end}'
}
