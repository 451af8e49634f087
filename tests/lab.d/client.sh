# Starts and judges the clients of the lab's services. The requests are made by node/usr/local/lib/lab-client.sh.

# The clients' node, and then their services.
client_record=$lab_state/clients
# A request takes two seconds at most, so a longer silence means that the client was not watching.
client_longest_silence=5

# Takes a node and a service. Read from the node's disk, which works even while the node is down.
client_log() { echo "$(node_disk "$1")/var/log/lab-client-$2.log"; }

# Takes a service and a node.
answers() { node_ssh "$2" "curl --fail --silent --show-error --max-time 2 ${service_address[$1]}"; }

# Takes a node and services, by default the last control-plane node and `web`. A reboot of that node ends the clients.
client_start() {
  local node=${1:-${control_planes[-1]}} services=("${@:2}") service
  ((${#services[@]})) || services=(web)
  lab_is_up || hub_pid
  [[ " ${nodes[*]} " == *" $node "* ]] || die "There is no node $node. The nodes are: ${nodes[*]}."
  for service in "${services[@]}"; do
    [[ " ${!service_address[*]} " == *" $service "* ]] ||
      die "There is no service $service. The services are: ${!service_address[*]}."
  done
  [[ ! -e $client_record ]] || die "A client was already started. Run \`tests/lab client stop\` first."
  echo "$node ${services[*]}" >"$client_record"
  for service in "${services[@]}"; do start_client_of "$service" "$node"; done
}

start_client_of() {
  local service=$1 node=$2 log task="http ${service_address[$1]}"
  [[ $service != dns ]] || task="dns ${service_address[dns]} web.default.svc.cluster.local ${service_address[web]}"
  log=$(client_log "$node" "$service")
  rm -f "$log"
  node_sudo "$node" "systemd-run --quiet --collect --unit=lab-client-$service \
    --property=StandardOutput=append:/var/log/${log##*/} bash /usr/local/lib/lab-client.sh $task" ||
    die "The client of $service did not start on $node."
  wait_until 30 "the first request to $service" test -s "$log"
}

client_stop() {
  local record service status=0
  [[ -e $client_record ]] || die "No client was started. Run \`tests/lab client start\` first."
  read -ra record <"$client_record"
  rm "$client_record"
  for service in "${record[@]:1}"; do stop_client_of "$service" "${record[0]}" || status=1; done
  return "$status"
}

stop_client_of() {
  local service=$1 node=$2 log asked=$EPOCHSECONDS alive=true
  log=$(client_log "$node" "$service")
  # A request that ends after this moment shows that the client lived, and that none is left hanging uncounted.
  (wait_until "$client_longest_silence" "a sign of life from the client of $service" client_wrote_after "$asked" "$log") ||
    alive=false
  node_sudo "$node" "systemctl stop lab-client-$service" 2>/dev/null || true
  touch "$log"
  printf '%s: ' "$service"
  judge_client_log <"$log" && $alive && return
  $alive || echo "The client died early, so requests may have been lost unseen."
  return 1
}

client_wrote_after() {
  local time
  read -r time _ < <(tail -n 1 "$2") && ((time > $1))
}

judge_client_log() {
  local time result previous='' sent=0 lost=0 faults=()
  while read -r time result; do
    if ((time - ${previous:-$time} > client_longest_silence)); then
      faults+=("$(printf 'silent for %d s before %(%T)T' $((time - previous)) "$time")")
    fi
    previous=$time sent=$((sent + 1))
    [[ $result != ok ]] || continue
    lost=$((lost + 1))
    faults+=("$(printf 'lost at %(%T)T: %s' "$time" "$result")")
  done
  printf '%s\n' "sent $sent lost $lost" "${faults[@]}"
  ((sent > 0 && ${#faults[@]} == 0))
}
