#!/bin/sh
# Replaces the running member with the command given. The new process exists at
# once, but does not run the command while /tmp/member.hold exists.
[ ! -e /tmp/member.pid ] || kill -9 "$(cat /tmp/member.pid)" 2>/dev/null
setsid sh -c 'while [ -e /tmp/member.hold ]; do sleep 0.1; done; sleep 0.2; exec "$@"' sh "$@" >>/tmp/member.log 2>&1 </dev/null &
echo $! >/tmp/member.pid
date +%s%N >>/tmp/member.starts
