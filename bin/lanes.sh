# shellcheck shell=bash
# Runs lanes of suites side by side, and shows the output of those that fail.

lanes=()

# lane NICENESS FUNCTION...: runs each in turn in the background, with its output in $logs.
lane() {
  mkdir -p "${logs:?}"
  # A process group of its own, so that all of it can be ended.
  set -m
  run_in_turn "$@" </dev/null &
  lanes+=($!)
  set +m
  trap end_lanes EXIT
}

run_in_turn() {
  local suite start status verdict=0
  renice -n "$1" -p "$BASHPID" >/dev/null
  # Not in a condition, where errors inside the suite would be ignored.
  set +e
  for suite in "${@:2}"; do
    start=$SECONDS
    (
      set -e
      "$suite"
    ) >"$logs/$suite.log" 2>&1
    status=$?
    if [[ $status -eq 0 ]]; then
      echo "$suite passed in $((SECONDS - start)) s"
    else
      echo "$suite FAILED"
      mv "$logs/$suite.log" "$logs/$suite.failed.log"
      verdict=1
    fi
  done
  return $verdict
}

# Waits for all lanes, and exits if any suite has failed.
finish() {
  local pid passed=true
  for pid in "${lanes[@]}"; do
    wait "$pid" || passed=false
  done
  lanes=()
  if ! $passed; then
    tail -v -n +1 "$logs"/*.failed.log
    fail "Failed: see" "$logs"/*.failed.log
  fi
}

end_lanes() {
  local pid
  for pid in "${lanes[@]}"; do
    kill -- "-$pid" 2>/dev/null || true
  done
}
