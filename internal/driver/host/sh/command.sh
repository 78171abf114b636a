# shellcheck shell=sh disable=SC2154,SC2034,SC3067
#
# Runs users' commands. _timeout is in hundredths of a second, and covers all the commands of a request.
#
# Output goes to unlinked files, not pipes, so that a daemon that inherits it
# holds nothing open and gets no SIGPIPE. They are open for writing and reading as:
#   3, 4   the command's identity, for the watchdog
#   5, 6   its output
#   7, 8   its standard output, if _split keeps that apart
#   9      its output again, for the relay, if it is _followed

# fp_session SETUP COMMAND... calls SETUP, which may change PATH, and becomes the command, in a new session.
fp_session() {
	_setup=$1
	shift
	# shellcheck disable=SC2016
	if fp_which setsid; then
		set -- "$_found" -- "$@"
	elif fp_which perl; then
		set -- "$_found" -MPOSIX -e 'setsid; exec {$ARGV[0]} @ARGV; warn "$ARGV[0]: $!\n"; exit 127' -- "$@"
	fi
	"$_setup" || exit
	exec "$@"
}

# fp_supervise prepares a request to run commands, and to see them to their end even if the connection goes.
fp_supervise() {
	trap : HUP
	fp_identify_self
	exec 2>/dev/null 3>&- 4>&- 5>&- 6>&- 7>&- 8>&- 9>&-
	cd / || exit
	{ read -r _rest && read -r _rest _umask; } </proc/self/status && [ "$_rest" = Umask: ] || _umask=$(umask)
	umask 077
	fp_which sh
	_sh=$_found
	fp_clock
	_deadline=$((_now + _tick + _timeout))
}

# fp_clock sets _now, and its resolution _tick, in hundredths of a second.
fp_clock() {
	if fp_procfs && read -r _now _rest </proc/uptime; then
		_now=$((${_now%.*} * 100 + 1${_now#*.} - 100)) _tick=1
	else
		_now=$(($(date +%s) * 100)) _tick=100
	fi
}

fp_scratch_file() {
	true >"$1" && [ -f "$1" ] && [ -O "$1" ] && [ ! -L "$1" ]
}

fp_scratch() {
	set -C
	for _path in "${TMPDIR:-/tmp}" /tmp /var/tmp /dev/shm ''; do
		[ -n "$_path" ] || break
		_path=$_path/fleetplan.$$.$_tag
		fp_scratch_file "$_path.id" && echo >>"$_path.id" && fp_scratch_file "$_path.err" &&
			{ [ -z "$_split" ] || fp_scratch_file "$_path.out"; } && break
		fp_remove "$_path".*
	done
	set +C
	[ -n "$_path" ] || return
	# shellcheck disable=SC2094
	exec 3>>"$_path.id" 4<"$_path.id" 5>>"$_path.err" 6<"$_path.err" 7>&5
	# shellcheck disable=SC2094
	[ -z "$_split" ] || exec 7>>"$_path.out" 8<"$_path.out"
	[ -z "$_followed" ] || exec 9<"$_path.err"
	rm -f "$_path.id" "$_path.err" "$_path.out"
}

# fp_large FD says whether a scratch file takes over 8 MiB, and sets _size.
fp_large() {
	[ -s "/proc/self/fd/$1" ] && _size=$(stat -L -c '%s %b' "/proc/self/fd/$1") &&
		[ "${_size#* }" -gt 16384 ] && _size=${_size% *}
}

# fp_trim frees the disk under all but the end of the output. Where no hole can be
# punched it loses the end too, and pads so that the line that it cut is not reported.
fp_trim() {
	fp_large 5 || return
	fallocate -p -o 0 -l $((_size - 65536)) /proc/self/fd/5 && return
	true >/proc/self/fd/5
	truncate -s "$_size" /proc/self/fd/5
}

# fp_each_process COMMAND calls it with the ID, the parent and the session of each live process.
fp_each_process() {
	_visit=$1
	# shellcheck disable=SC2086,SC2046
	if fp_procfs; then
		for _path in /proc/[0-9]*/stat; do
			read -r _stat <"$_path" || continue
			set -- ${_stat##*) }
			[ "$1" = Z ] || "$_visit" "${_stat%% *}" "$2" "$4"
		done
	else
		set -- $(ps -A -o pid= -o ppid= -o pgid= -o stat=)
		while [ $# -ge 4 ]; do
			case $4 in Z*) ;; *) "$_visit" "$1" "$2" "$3" ;; esac
			shift 4
		done
	fi
}

fp_adopt() {
	case "$_family" in *" $1 "*) _living="$_living$1 " && return ;; *" $2 "*) ;; *) [ "$3" = "$_group" ] || return 0 ;; esac
	_family="$_family$1 " _living="$_living$1 " _grown=1
}

# fp_gather sets _family to what lives of the command's session and of its descendants, and says whether anything does.
# A process stays in it when its parent has gone. A daemon that had left both before the timeout is not in it.
fp_gather() {
	_grown=1
	while [ -n "$_grown" ]; do
		_grown='' _living=' '
		fp_each_process fp_adopt
	done
	_family=$_living
	[ "$_family" != ' ' ]
}

# fp_end_family SIGNAL HUNDREDTHS signals them, and waits that long for them to go.
fp_end_family() {
	fp_gather || return 0
	# shellcheck disable=SC2086
	kill "-$1" $_family
	# shellcheck disable=SC2086
	kill -CONT $_family
	fp_clock
	_deadline=$((_now + $2))
	while fp_gather && fp_clock && [ "$_now" -lt "$_deadline" ]; do
		# shellcheck disable=SC2086
		[ "$1" != KILL ] || kill -KILL $_family
		sleep 0.1 || sleep 1
	done
}

# fp_watchdog exits with 99 if it had to end the command.
fp_watchdog() {
	exec >/dev/null
	_nap='' _command='' _pace=100
	trap '[ -z "$_nap" ] || { kill -KILL "$_nap"; wait; }; exit 0' TERM
	while fp_clock; [ "$_now" -lt "$_deadline" ] || [ -z "$_command" ]; do
		_left=$((_deadline - _now))
		[ "$_left" -gt 0 ] || _left=1
		[ "$_left" -le "$_pace" ] || _left=$_pace
		if [ "$_left" -ge 100 ]; then _left=1; else _left=0.$((_left / 10))$((_left % 10)); fi
		sleep "$_left" &
		_nap=$!
		wait "$_nap" || sleep 1
		_nap=
		while [ -z "$_command" ] && read -r _command <&4; do :; done
		fp_alive "$_command" || { [ -z "$_command" ] && fp_alive "$_self"; } || exit 0
		if fp_trim; then _pace=10; else _pace=100; fi
		if [ -n "$_split" ] && fp_large 7; then break; fi
	done
	trap '' TERM
	_group=${_command%%:*}
	_family=" $_group "
	if [ -n "$_spared" ]; then
		# Only the shell that waits for the command is ended.
		kill -KILL "$_group"
	else
		fp_end_family TERM "$_grace"
		fp_end_family KILL 500
	fi
	exit 99
}

# fp_keeper goes on trimming the output of what a command has left running.
fp_keeper() {
	exec >/dev/null
	while sleep 5 && kill -0 "-$1"; do
		fp_trim
	done
}

fp_relay_news() {
	fp_tap
	LC_ALL=C tr -d '\000' <&9
	fp_untap
}

# fp_relay sends the output on as it comes. Only it, and never the command, waits for the connection or dies with it.
fp_relay() {
	_nap=
	trap '[ -z "$_nap" ] || { kill -KILL "$_nap"; wait; }; exit 0' TERM
	while fp_alive "$_self"; do
		sleep 0.2 >/dev/null &
		_nap=$!
		wait "$_nap" || sleep 1
		_nap=
		(fp_relay_news) || exit
	done
}

# fp_end_relay sends the rest. It waits until the reply is due, so that a step's end is logged first.
fp_end_relay() {
	kill "$_relay"
	wait "$_relay"
	_relay=
	(fp_relay_news)
}

# fp_run SETUP COMMAND... runs a command in _cwd, and sets _result to how it failed.
# The command is in the foreground, since a background one would start with SIGINT ignored.
fp_run() {
	[ -z "$_relay" ] || fp_end_relay
	_result='no temporary folder can be written'
	fp_scratch || return
	# The watchdog must ignore a hang-up from its first instant, and the command must not.
	trap '' HUP
	fp_watchdog &
	_watchdog=$!
	trap : HUP
	if [ -n "$_followed" ]; then
		fp_relay &
		_relay=$!
	fi
	(
		fp_identify self
		echo "$_process" >&3
		[ -z "$_log" ] || fp_log child "$_process"
		exec >&7 2>&5 3>&- 4>&- 5>&- 6>&- 7>&- 8>&- 9>&-
		umask "$_umask"
		cd "$_cwd" || exit
		[ -z "$_run_as" ] || fp_exec_as "$_run_as" "$@"
		fp_session "$@"
	)
	_status=$?
	kill "$_watchdog"
	wait "$_watchdog"
	case $?:$_status in
	99:*) _result="timed out after $_duration" ;;
	*:0) _result= ;;
	*) _result="exit status $_status" ;;
	esac
	if fp_procfs && { read -r _command && read -r _command; } </proc/self/fd/3 && kill -0 "-${_command%%:*}"; then
		fp_keeper "${_command%%:*}" &
	fi
	[ -z "$_result" ]
}

# fp_collect sets _output to the end of the last command's: more than is reported, so that a cut shows.
fp_collect() {
	_output=$(tail -c 9000 <&6 | LC_ALL=C tr '\000' ' ' && echo .)
	_output=${_output%.}
}

# fp_must PREFIX SETUP COMMAND... fails the attempt if the command fails.
fp_must() {
	_prefix=$1
	shift
	fp_run "$@" && return
	fp_collect
	fp_fail "$_prefix$_result"
}

fp_workdir() {
	[ -d "$_cwd" ] || [ "$_cwd" != "$_dir" ] || fp_try 'cannot make the folder that commands start in' fp_mkdir "$_dir"
}

# fp_unless SETUP COMMAND... says whether a guard succeeds. One that gives no answer fails the step.
fp_unless() {
	fp_workdir
	fp_run "$@" && return
	case $_result in exit*) return 1 ;; esac
	fp_collect
	fp_fail "unless: $_result"
}

# fp_command SETUP COMMAND... is a run step.
fp_command() {
	fp_workdir
	[ -z "$_own_cwd" ] || [ -d "$_cwd" ] || fp_fail "cwd: there is no folder $_cwd"
	[ -z "$_run_as" ] || fp_account "$_run_as" || fp_fail "run_as: there is no user $_run_as"
	fp_change
	fp_must '' "$@"
	[ -z "$_shown" ] || fp_collect
}

# fp_probe SETUP COMMAND... starts in the first of _cwd, _home and / that exists.
fp_probe() {
	[ -d "$_cwd" ] || _cwd=$_home
	[ -d "$_cwd" ] || _cwd=/
	fp_run "$@"
	case $_result in no*) fp_die "$_result" ;; esac
	fp_say result "$_result"
	if ! fp_procfs || [ -s /proc/self/fd/6 ]; then tail -c 9000 <&6; fi
	if [ -n "$_split" ]; then
		fp_say stdout
		head -c "$_split" <&8
	fi
}
