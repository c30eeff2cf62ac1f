#!/bin/sh
# The testbed's node_command: node.sh DIR start|stop ROLE VM CLUSTER. DIR has a script that becomes each daemon.
set -eu
pid=$1/$3@$4.pid
running() { [ -s "$pid" ] && [ -e "/proc/$(cat "$pid")" ]; }

if [ "$2" = start ]; then
	running && exit
	setsid sh -ef "$1/$3@$4@$5" </dev/null >>"$1/../logs/$3@$4.log" 2>&1 &
	echo $! >"$pid"
else
	if running; then kill "$(cat "$pid")" || true; fi
	while running; do sleep 0.1; done
	rm -f "$pid"
fi
