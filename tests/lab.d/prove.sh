# Runs replank against the lab, and judges the outcome from outside.

proof=$lab/proof

# Takes a scenario and the binary. It starts from a new cluster, and leaves the lab up if the proof fails.
lab_prove() {
  local scenario=$1 replank
  replank=$(realpath --canonicalize-existing "$2") || die "Build replank first, and give the path of its binary."
  [[ $scenario =~ ^(upgrade|killed|route|reboot|edits|each-node|restore|rollback|certificates|fleet)$ ]] ||
    die "There is no proof \`$scenario\`. Give upgrade, killed, route, reboot, edits, each-node, restore, rollback, certificates or fleet."
  [[ $scenario =~ ^(edits|fleet)$ || ${#workers[@]} -gt 1 ]] ||
    die "This proof needs two workers. Unset REPLANK_LAB_SIZE, or set it to medium."
  [[ ! $scenario =~ ^(killed|each-node|restore)$ || ${#control_planes[@]} -gt 1 ]] ||
    die "This proof needs three control-plane nodes. Unset REPLANK_LAB_SIZE."
  [[ $scenario != fleet ]] || prepare_fleet
  (lab_down)
  (lab_up)
  rm -rf "$proof" && mkdir -p "$proof"
  "prove_${scenario//-/_}"
  say "The proof \`$scenario\` holds. replank's events are in $proof."
  lab_down
}

# Takes the name of a file for the events, and replank's arguments. It replaces the shell, so that a job's id is replank's.
exec_replank() {
  KUBECONFIG=$kubeconfig exec_in_hub "$replank" "${@:2}" --context kubernetes-admin@kubernetes \
    --ssh-config "$ssh_config" --state-dir "$proof/state" --output json >"$proof/$1.jsonl" 2>"$proof/$1.log"
}

# Takes the name of a run.
exec_upgrade_test() {
  exec_replank "$1" run upgrade-test --set upgrade=kubeadm-upgrade --set "version=$next_version" \
    --set "image=$registry/busybox:1" --set load_balancer=false --set "upgrade.install.folder=$next_release"
}

# Takes the name of a run. replank is not told the cluster's kind.
exec_upgrade() { exec_replank "$1" upgrade -k "$next_version"; }

# Takes the name of a run, and a command that makes it.
succeeds() {
  local started=$SECONDS
  say "Running replank"
  ("${@:2}") || { tail -n 30 "$proof/$1.log" >&2 && die "replank failed. Its events are in $proof/$1.jsonl."; }
  say "replank took $((SECONDS - started)) s"
}

prove_upgrade() {
  local before
  deploy_unbudgeted
  before=$(deployment_facts)
  client_start "${control_planes[-1]}" web single pair dns
  succeeds upgrade exec_upgrade_test upgrade
  client_stop || die "Requests were lost."
  judge_upgrade
  diff <(echo "$before") <(deployment_facts) || die "A Deployment was changed, or has other pods than it asks for."
}

# All their pods start on the first worker.
deploy_unbudgeted() {
  local service
  say "Deploying single and pair"
  logged unbudgeted lab_kubectl cordon "${workers[@]:1}"
  logged unbudgeted lab_kubectl apply --filename "$lab_parts/unbudgeted.yaml"
  for service in single pair; do
    logged unbudgeted lab_kubectl rollout status --timeout=180s "deployment/$service"
    wait_until 60 "$service to answer" answers "$service" "${control_planes[-1]}"
  done
  logged unbudgeted lab_kubectl uncordon "${workers[@]:1}"
}

# The generation of each of the lab's Deployments, and the owner of each of their pods.
deployment_facts() {
  lab_kubectl get deployments web single pair --output 'jsonpath={range .items[*]}{.metadata.name} {.metadata.generation}{"\n"}{end}'
  lab_kubectl get pods --selector 'app in (web, single, pair)' \
    --output 'jsonpath={range .items[*]}{.metadata.labels} {.metadata.annotations} {.metadata.ownerReferences[*].name}{"\n"}{end}'
}

prove_killed() {
  local victim=${control_planes[1]} job
  put_under_apt
  client_start "${control_planes[-1]}" web dns
  (exec_upgrade killed) &
  job=$!
  say "Running replank, until kubeadm replaces the API server of $victim"
  wait_until 1200 "kubeadm to reach the API server of $victim" is_replacing_api_server "$victim" "$job"
  kill -KILL "$job" || die "replank ended before it could be killed. See $proof/killed.log."
  wait "$job" 2>/dev/null || true
  say "Killed it after $SECONDS s"
  succeeds resumed exec_upgrade resumed
  client_stop || die "Requests were lost."
  judge_upgrade
  judge_packages "$next_version"
  (($(kubeadm_runs "$victim") == 1)) || die "kubeadm ran on $victim more than once."
}

# It gives up the wait once replank has ended.
is_replacing_api_server() {
  grep --quiet "$1: .*manifest.*kube-apiserver" "$proof/killed.jsonl" || ! kill -0 "$2"
}

# Each run of `kubeadm upgrade` on a control-plane node leaves one backup of its manifests.
kubeadm_runs() { find "$(node_disk "$1")/root/etc/kubernetes/tmp" -maxdepth 1 -name 'kubeadm-backup-manifests-*' | wc -l; }

# A reboot of its own node would end the client, so each half is watched from the other.
prove_reboot() {
  local before kept
  before=$(node_facts '{.status.nodeInfo.bootID}')
  client_start "${workers[0]}"
  succeeds masters exec_replank masters run rolling-reboot --set "nodes=$(IFS=, && echo "${control_planes[*]}")"
  client_stop || die "Requests were lost."
  client_start
  succeeds workers exec_replank workers run rolling-reboot --set "nodes=$(IFS=, && echo "${workers[*]}")"
  client_stop || die "Requests were lost."
  kept=$(comm -12 <(sort <<<"$before") <(node_facts '{.status.nodeInfo.bootID}' | sort))
  [[ -z $kept ]] || die "These nodes have not rebooted: $kept"
  judge_nodes "$first_version"
}

# Takes a JSONPath template. Prints a line for each node, which starts with its name.
node_facts() { lab_kubectl get nodes --output "jsonpath={range .items[*]}{.metadata.name} $1{'\n'}{end}"; }

# Takes the version that every kubelet must run. Each node must also be Ready, and bear no cordon and no mark.
judge_nodes() {
  local facts annotations
  facts=$(node_facts "{.status.nodeInfo.kubeletVersion} {.status.conditions[?(@.type=='Ready')].status}{.spec.unschedulable}")
  [[ $facts == "$(printf "%s v$1 True\n" "${nodes[@]}")" ]] || die "The nodes are not as they should be: $facts"
  annotations=$(node_facts '{.metadata.annotations}')
  [[ $annotations != *replank/* ]] || die "A mark of replank's is left: $annotations"
}

# Takes the version that every kubelet and every component must run.
judge_versions() {
  local images
  judge_nodes "$1"
  images=$(lab_kubectl get pods --namespace kube-system --output 'jsonpath={range .items[*]}{.spec.containers[0].image}{"\n"}{end}')
  # Three components on each control-plane node, and kube-proxy on every node.
  (($(grep --count "/kube-.*:v$1$" <<<"$images") == 3 * ${#control_planes[@]} + ${#nodes[@]})) ||
    die "Not every component runs $1: $images"
}

judge_upgrade() {
  local snapshots
  judge_versions "$next_version"
  snapshots=$(node_sudo "${control_planes[0]}" 'find /var/lib/replank/etcd -name "*.db" -size +100k')
  [[ -n $snapshots ]] || die "No snapshot of etcd was kept."
}
