# The proof `fleet`: the lab is the management cluster, and its Jobs upgrade three twins.

checkout=$(dirname "$(dirname "$lab_parts")")
image_base=$lab_cache/image-base
fleet_image=$registry/replank:1
twins=(dev prod-a prod-b)

# Before the lab is up, since it takes a share of the processor from a build.
prepare_fleet() {
  command -v buildah >/dev/null || die "This proof builds the Containerfile with buildah. Install it."
  twin_server=${REPLANK_LAB_TESTS:-$(
    cd "$checkout" && cargo test --workspace --locked --test replank --no-run --message-format json |
      sed -n 's,.*"executable":"\([^"]*/deps/replank-[^"]*\)".*,\1,p'
  )}
  [[ -x $twin_server ]] || die "The twins are served by the tests' program. Give its path in REPLANK_LAB_TESTS."
}

prove_fleet() {
  local server
  build_fleet_image
  become_management_cluster
  # It serves until its input ends, as it does however this script ends, and then judges its twins.
  exec {twins_input}> >(serve_twins)
  server=$!
  wait_until 60 "the twins (see $proof/twins.log)" test -e "$proof/ready"
  write_fleet
  lose_a_pod_and_press_ctrl_c
  close_the_laptop
  succeeds collected exec_fleet collected
  judge_fleet
  exec {twins_input}>&-
  wait "$server" || die "A twin has come to harm. See $proof/twins.log."
}

lab_buildah() { buildah --root "$lab_state/buildah" --runroot "$lab_state/buildah-run" --storage-driver vfs "$@"; }

bootstrap_image_base() {
  say "Building the base of the Jobs' image"
  debootstrap_into "$image_base"
  rm -f "$image_base"/var/cache/apt/archives/*.deb "$image_base"/var/lib/apt/lists/*_*
}

# The Containerfile's last stage, on a local Debian and with the given binary in place of its first.
build_fleet_image() {
  local base
  build_once "$image_base" bookworm bootstrap_image_base
  say "Building the Containerfile"
  base=$(lab_buildah from scratch)
  logged image lab_buildah add "$base" "$image_base" /
  logged image lab_buildah commit --rm "$base" localhost/base
  install -D "$replank" "$proof/build/replank"
  logged image lab_buildah build --isolation chroot --pull-never --build-arg BASE_IMAGE=localhost/base \
    --build-context "build=$proof/build" --tag "$fleet_image" "$checkout"
  logged image lab_buildah push "$fleet_image" "docker-archive:$proof/image.tar:$fleet_image"
  rm -rf --one-file-system "$lab_state"/buildah{,-run} "$proof/build"
}

become_management_cluster() {
  local node
  for node in "${workers[@]}"; do
    logged image node_sudo "$node" "ctr -n k8s.io images import -" <"$proof/image.tar"
    # Nothing masquerades a pod's address, so the twins' answers need a way back.
    in_hub ip route replace "$(pod_subnet "$node")" via "$(node_address "$node")"
  done
  rm "$proof/image.tar"
  logged rbac lab_kubectl apply --filename "$checkout/examples/fleet/rbac.yaml"
  # An operator with the rights of that file, and no others.
  sed 's/^  user:$/&\n    as: operator\n    as-groups: [replank-operators]/' "$kubeconfig" >"$proof/management.conf"
}

serve_twins() {
  REPLANK_LAB_TWINS="$hub_address ${twins[*]}" exec_in_hub env --chdir="$proof" \
    "$twin_server" --ignored --exact lab_twins::the_twins_of_the_lab_come_to_no_harm >"$proof/twins.log" 2>&1
}

# No twin has hosts that a real ssh could reach, so each run first logs in to a node of the lab.
write_fleet() {
  local twin
  cat >"$proof/log-in.yaml" <<END
steps:
  log_in: { uses: ssh/run, with: { host: ${control_planes[0]}, command: [mktemp, /var/tmp/from-a-pod.XXXXXX] } }
END
  for twin in "${twins[@]}"; do
    sed --in-place "s,^connection:$,&\n  ssh_config: $ssh_config," "$proof/$twin/profile.yaml"
  done
  cat >"$proof/fleet.yaml" <<END
pipeline: upgrade
inputs: { version: $next_version, settle: 10s, before_upgrade: log-in.yaml }
jobs: { kubeconfig: management.conf, image: "$fleet_image" }
clusters:
$(for twin in "${twins[@]}"; do echo "  $twin: { profile: $twin/profile.yaml }"; done)
stages:
  - { name: dev, clusters: [dev] }
  - { name: prod, clusters: ["prod-*"], at_once: 2 }
END
}

# Takes the name of a run. It replaces the shell, so that a job's id is replank's.
exec_fleet() {
  exec {twins_input}>&-
  exec_in_hub "$replank" fleet run "$proof/fleet.yaml" --state-dir "$proof/state" --output json \
    >"$proof/$1.jsonl" 2>"$proof/$1.log" </dev/null
}

in_fleet() { lab_kubectl --namespace replank-fleet "$@"; }

# Takes a twin. Prints the version of each of its nodes, once each.
twin_versions() {
  KUBECONFIG=$proof/$1/kubeconfig in_hub "$(kubernetes_programs "$first_version")/kubectl" get --raw /api/v1/nodes |
    grep --only-matching '"kubeletVersion":"[^"]*' | cut -d '"' -f 4 | sort --unique | paste -sd ' '
}

is_half_way() { [[ $(twin_versions "$1") == *" v$next_version" ]]; }

# Takes a twin. Prints its running pod, and fails if it has none.
running_pod() { in_fleet get pods --field-selector status.phase=Running --output name | grep "^pod/$1-"; }

has_resumed() { in_fleet logs "$(running_pod "$1")" | grep --quiet "resuming run 1"; }

lose_a_pod_and_press_ctrl_c() {
  local job pod status=0
  (exec_fleet interrupted) &
  job=$!
  wait_until 300 "dev to be half way (see $proof/interrupted.log)" is_half_way dev
  pod=$(running_pod dev)
  say "Deleting $pod, half way"
  logged pods in_fleet delete "$pod"
  wait_until 180 "another pod to resume the run" has_resumed dev
  say "$(running_pod dev) has resumed the run. Pressing Ctrl-C"
  kill -INT "$job"
  wait "$job" || status=$?
  ((status == 130)) || die "Ctrl-C ended the fleet with $status. See $proof/interrupted.log."
  ! running_pod dev || die "Ctrl-C has left a pod running."
  [[ -z $(in_fleet get secrets --output name) ]] || die "Ctrl-C has left credentials."
}

close_the_laptop() {
  local job twin
  (exec_fleet killed) &
  job=$!
  for twin in prod-a prod-b; do wait_until 400 "$twin to be half way (see $proof/killed.log)" is_half_way "$twin"; done
  say "Killing replank, and the pod of prod-b"
  kill -KILL "$job"
  wait "$job" 2>/dev/null || true
  logged pods in_fleet delete "$(running_pod prod-b)" --force --grace-period=0
  logged pods in_fleet wait jobs --all --for condition=Complete --timeout 400s
  say "The Jobs have finished by themselves"
  [[ $(in_fleet get secrets --output 'jsonpath={..data.bundle}') == "" ]] || die "Credentials have outlived their runs."
  finished_jobs=$(in_fleet get jobs --output 'jsonpath={.items[*].metadata.uid}')
}

judge_fleet() {
  local twin logins
  for twin in "${twins[@]}"; do
    [[ $(twin_versions "$twin") == "v$next_version" ]] || die "$twin runs $(twin_versions "$twin")."
    grep --quiet "orchestratorVersion.*$next_version" "$proof/$twin/before/apimodel.json" ||
      die "The new apimodel of $twin has not come back."
  done
  [[ $(in_fleet get jobs --output 'jsonpath={.items[*].metadata.uid}') == "$finished_jobs" ]] ||
    die "A finished Job was run again."
  [[ -z $(in_fleet get secrets --output name) ]] || die "A Secret is left."
  logins=$(node_ssh "${control_planes[0]}" 'ls /var/tmp/from-a-pod.* | wc -l')
  ((logins == ${#twins[@]})) || die "The runs logged in $logins times, so one was started anew or not at all."
}
