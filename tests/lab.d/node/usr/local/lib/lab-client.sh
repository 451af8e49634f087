# Asks five times a second for ever, one request at a time and with no retry.
# Prints a line for each: when it ended, and `ok` or what went wrong.
#
# http ADDRESS             each request on a new connection
# dns SERVER NAME ADDRESS  each query from a new port; the answer must be ADDRESS
set -euo pipefail

ask_http() {
  # One curl makes them all, since starting it costs far more than a request. It buffers its output, but not its errors.
  curl --silent --rate 5/s --max-time 2 --header 'Connection: close' \
    --write-out '%{stderr}%{exitcode} %{http_code}\n' "http://$1/?[1-1000000000]" 2>&1 >/dev/null |
    while read -r code status; do
      [[ "$code $status" == "0 200" ]] && result=ok || result="curl exit code $code, HTTP status $status"
      echo "$EPOCHSECONDS $result"
    done
}

ask_dns() {
  while :; do
    answer=$(busybox nslookup -type=a -timeout=2 -retry=1 "$2" "$1" 2>&1) || true
    [[ $answer == *"Address: $3" ]] && result=ok || result=${answer//$'\n'/ }
    echo "$EPOCHSECONDS $result"
    sleep 0.2
  done
}

"ask_$1" "${@:2}"
