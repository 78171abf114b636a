#!/bin/sh
# Answers one HTTP request, as a service that can be paused, and logs its path.
read -r _ target _
while read -r header && [ "${#header}" -gt 1 ]; do :; done
status=202
if [ -e /tmp/rebalancer.refuse ] && [ "${target%%\?*}" = /pause ]; then
	status=503
else
	echo "$target" >>/tmp/rebalancer.log
fi
printf 'HTTP/1.1 %s Status\r\nContent-Length: 0\r\nConnection: close\r\n\r\n' "$status"
