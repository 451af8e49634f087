# Takes an address, and asks it five times a second for ever, one request at a time and each on a new connection.
# Prints a line for each: when it ended, curl's exit code, and the HTTP status.
set -euo pipefail

# One curl makes them all, since starting it costs far more than a request. It buffers its output, but not its errors.
curl --silent --rate 5/s --max-time 2 --header 'Connection: close' \
  --write-out '%{stderr}%{exitcode} %{http_code}\n' "http://$1/?[1-1000000000]" 2>&1 >/dev/null |
  while read -r result; do echo "$EPOCHSECONDS $result"; done
