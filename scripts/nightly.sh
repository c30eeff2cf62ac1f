#!/bin/sh
# Runs the nightly experiments, or resumes an interrupted run, and then compares the results with earlier runs in HISTORY_DIR.
# Usage: nightly.sh HISTORY_DIR [EXPERIMENT...]
# HEDDLE is the path of the binary, and HEDDLE_RUN the command that runs one experiment.
set -eu
history=${1:?usage: nightly.sh HISTORY_DIR [EXPERIMENT...]}
shift
[ $# -gt 0 ] || set -- locality offload-medium fairshare colocate ordering
heddle=${HEDDLE:-heddle}

mkdir -p "$history"
history=$(cd "$history" && pwd)
exec 9<"$history"
flock --nonblock 9 || { echo "another nightly run is using $history" >&2 && exit 1; }
trap 'exit 130' HUP INT TERM

[ -s "$history/unfinished" ] || date -u +%Y-%m-%d_%H%M%S >"$history/unfinished"
results_directory=$history/$(cat "$history/unfinished")

for experiment in "$@"; do
	run=$results_directory/$(basename "$experiment" .yaml)
	mkdir -p "$run"
	rm -f "$run.failure"
	echo "Running $experiment, with its progress in $run.log" >&2
	# shellcheck disable=SC2086 # HEDDLE_RUN is several words.
	if [ -n "${HEDDLE_RUN-}" ]; then $HEDDLE_RUN "$experiment" --out "$run"; else "$heddle" bench run "$experiment" --out "$run"; fi \
		2>>"$run.log" 9<&- || tail -n 20 "$run.log" >"$run.failure"
done

rm "$history/unfinished"
"$heddle" bench history "$history"
