#!/bin/sh
# checkpoint NAME [COMMAND...]
# A step that a test can hold, fail or hollow out, and that records each run.
name=$1
shift
at=/tmp/checkpoints/$name

exec 9>>"$at.lock"
flock -n 9 || echo overlap >>/tmp/checkpoints/overlaps
echo "${FLEETPLAN_VERSION:-none}" >>"$at.runs"
while [ -e "$at.hold" ]; do
	: >"$at.held"
	sleep 0.05
done
rm -f "$at.held"

if [ -e "$at.fail" ]; then
	echo "checkpoint $name was told to fail" >&2
	exit 1
fi
[ -e "$at.skip" ] || "$@" 9>&-
