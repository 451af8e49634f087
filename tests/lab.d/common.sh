# Messages, waits and the identity of processes.

say() { printf '[%3d s] %s\n' "$SECONDS" "$*" >&2; }

die() {
  echo "lab: $*" >&2
  exit 1
}

# Takes seconds, what is waited for, and a command that succeeds once it has come.
wait_until() {
  local limit=$1 what=$2 deadline=$((SECONDS + $1)) output
  until output=$("${@:3}" 2>&1); do
    ((SECONDS < deadline)) || die "Waited $limit s for $what.${output:+ The last try said: $output}"
    sleep 0.3
  done
}

# Takes seconds, what is waited for, and a program, which is ended if it takes longer.
within() {
  local status=0
  timeout --foreground --kill-after=5 "$1" "${@:3}" || status=$?
  ((status != 124)) || echo "lab: Waited $1 s for $2." >&2
  return "$status"
}

# Takes the name of a log, and one command whose status tells all. Its output is shown only if it fails.
logged() {
  local log=$lab_logs/$1.log
  "${@:2}" >>"$log" 2>&1 && return
  tail -n 20 "$log" >&2
  die "The step $1 failed. All its output is in $log."
}

# Takes the ids of background jobs. A bare `wait` would hide their failures.
wait_for_jobs() {
  local job
  for job; do wait "$job"; done
}

# Takes a process id, or `self`. Ids are reused, but not with the same start time in the same boot.
# Builtins alone are used, so that `self` is the calling shell.
process_identity() {
  local stat boot fields
  { read -r stat <"/proc/$1/stat"; } 2>/dev/null || return
  read -r boot </proc/sys/kernel/random/boot_id
  read -ra fields <<<"${stat##*) }"
  [[ ${fields[0]} != Z ]] && echo "${stat%% *} ${fields[19]} $boot"
}

# Takes a file that process_identity filled. Prints the id if that very process still runs, and fails if not.
recorded_process() {
  local identity
  [[ -s $1 ]] && identity=$(<"$1") || return
  [[ $(process_identity "${identity%% *}") == "$identity" ]] && echo "${identity%% *}"
}

# Takes a folder, a text that changes whenever its contents should, and a command that fills it.
# The text is written last, which tells a whole folder from half of one.
build_once() {
  local folder=$1 recipe=$2 stamp=$lab_cache/built/${1##*/}
  [[ -d $folder && -e $stamp && $(<"$stamp") == "$recipe" ]] && return
  rm -rf --one-file-system "$stamp" "$folder"
  mkdir -p "${stamp%/*}" "$folder"
  "${@:3}"
  echo "$recipe" >"$stamp"
}
