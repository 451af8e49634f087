# Starts and judges the client of `web`. The requests are made by node/usr/local/lib/lab-client.sh.

client_record=$lab_state/client-node
# A request takes two seconds at most, so a longer silence means that the client was not watching.
client_longest_silence=5

# Read from the node's disk, which works even while the node is down.
client_log() { echo "$(node_disk "$1")/var/log/lab-client.log"; }

# Takes a node, or nothing. A reboot of that node ends the client.
client_start() {
  local node=${1:-${control_planes[-1]}} log
  lab_is_up || hub_pid
  [[ " ${nodes[*]} " == *" $node "* ]] || die "There is no node $node. The nodes are: ${nodes[*]}."
  [[ ! -e $client_record ]] || die "A client was already started. Run \`tests/lab client stop\` first."
  log=$(client_log "$node")
  rm -f "$log"
  node_sudo "$node" "systemd-run --quiet --collect --unit=lab-client \
    --property=StandardOutput=append:/var/log/lab-client.log bash /usr/local/lib/lab-client.sh $web_address" ||
    die "The client did not start on $node."
  echo "$node" >"$client_record"
  wait_until 30 "the client's first request" test -s "$log"
}

client_stop() {
  local node log asked=$EPOCHSECONDS alive=true
  [[ -e $client_record ]] || die "No client was started. Run \`tests/lab client start\` first."
  node=$(<"$client_record")
  log=$(client_log "$node")
  # A request that ends after this moment shows that the client lived, and that none is left hanging uncounted.
  (wait_until "$client_longest_silence" "a sign of life from the client" client_wrote_after "$asked" "$log") ||
    alive=false
  node_sudo "$node" "systemctl stop lab-client" 2>/dev/null || true
  rm "$client_record"
  touch "$log"
  judge_client_log <"$log" && $alive && return
  $alive || echo "The client died early, so requests may have been lost unseen."
  return 1
}

client_wrote_after() {
  local time
  read -r time _ < <(tail -n 1 "$2") && ((time > $1))
}

judge_client_log() {
  local time code status previous='' sent=0 lost=0 faults=()
  while read -r time code status; do
    if ((time - ${previous:-$time} > client_longest_silence)); then
      faults+=("$(printf 'silent for %d s before %(%T)T' $((time - previous)) "$time")")
    fi
    previous=$time sent=$((sent + 1))
    [[ "$code $status" != "0 200" ]] || continue
    lost=$((lost + 1))
    faults+=("$(printf 'lost at %(%T)T: curl exit code %s, HTTP status %s' "$time" "$code" "$status")")
  done
  printf '%s\n' "sent $sent lost $lost" "${faults[@]}"
  ((sent > 0 && ${#faults[@]} == 0))
}
