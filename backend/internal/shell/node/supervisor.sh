# Runs a script apart from the session. The request sets:
#
#   node script workdir  what to run
#   limit log_blocks     the bytes that KEY.out keeps, and the blocks that KEY.log does
#   grace                hundredths of a second between SIGTERM and SIGKILL
#   masked               not empty if it also defines the functions export_secrets,
#                        and hide_secrets, which calls hide for each text to mask
#
# The supervisor starts the job and the copying of its output, and reports on them
# through KEY.stop. The guard reads those events, enforces the deadline, and
# records the end. It never waits for a process that it may be unable to kill.
#
# Korn shells close descriptors above 2 when they start a program, so a program
# gets its FIFO as standard input or output. BusyBox's kill does not take "--".

start() {
	need cat grep mkfifo rm sleep tail tee
	[ ! "$masked" ] || [ ! "$YASH_VERSION" ] || refuse "the node's sh is yash, which cannot read all output, so secrets cannot be masked"
	detach=setsid
	if ! command -v setsid >/dev/null; then
		detach=
		case $(set -m 2>/dev/null && echo $-) in *m*) ;; *) refuse "the node needs setsid, or an sh with job control" ;; esac
	fi
	prepare
	supervise &
	await
	collect
}

report() { echo "$*" 1<>"$key.stop"; }

supervise() {
	exec </dev/null >/dev/null 2>&1 4>&-
	claim || exit
	time_left
	if [ "$remaining" -le 0 ]; then
		echo timed-out 137 >>"$key"
		exit
	fi
	say "$script$newline" >"$key.sh" || exit

	# A shell that cannot fork exits, and must leave nothing unguarded.
	keeper= job=
	trap 'kill -KILL $keeper $job ${job:+-$job}' EXIT
	start_output
	start_job
	echo "job=$job;" >>"$key"
	guard &
	trap - EXIT
	exec 3>&-

	wait "$job"
	report exit $?
	wait "$keeper"
	report drained
	wait
}

# start_output copies KEY.raw to KEY.log and KEY.out. tail writes only when its
# input ends, which killing the relay can bring about. It reads from a pipe,
# because that of uutils opens a FIFO again, and hangs if the writer has gone.
start_output() {
	if [ "$masked" ]; then
		relay mask_lines | keep_start | keep_end &
	else
		relay keep_start | keep_end &
	fi
	keeper=$!
}

relay() {
	exec 3>&- 5<&-
	{
		exec <"$key.raw"
		"$1"
	} &
	exec >/dev/null
	report relay $!
	wait
}

# tee carries on when it cannot write to one of its files.
keep_start() {
	exec 3>&- 5<&-
	trap '' XFSZ
	ulimit -f "$log_blocks"
	exec tee "$key.log"
}

keep_end() {
	exec 3>&- 5<&- >"$key.out"
	exec tail -c "$limit"
}

mask_lines() {
	LC_ALL=C
	while IFS= read -r line; do
		hide_secrets
		say "$line$newline"
	done
	hide_secrets
	say "$line"
}

hide() {
	before=
	while :; do
		case $line in *"$1"*) ;; *) break ;; esac
		before="$before${line%%"$1"*}***" line=${line#*"$1"}
	done
	line=$before$line
}

start_job() {
	[ "$detach" ] || set -m
	(
		exec >"$key.raw" 2>&1 3>&- 5<&-
		file=$PWD/$key.sh
		umask "$mask"
		cd "$home" && cd "$workdir" || exit 126
		export FLEETKIT_NODE_ID="$node"
		# A first line of #! names the interpreter, even where files cannot be executed.
		read -r first <"$file"
		case $first in '#!'*/*) ;; *) first='#!/bin/sh' ;; esac
		set -f
		set -- $detach ${first#??} "$file"
		[ ! "$masked" ] || export_secrets
		exec "$@"
	) &
	job=$!
	set +m
}

# set_timer ends KEY.stop after some hundredths of a second, by holding it open
# until then.
set_timer() {
	exec 4<>"$key.stop"
	[ ! "$timer" ] || kill -KILL "$timer"
	{
		exec >&4 3>&-
		exec sleep "$(($1 / 100)).$(($1 / 10 % 10))$(($1 % 10))"
	} &
	timer=$! period=$1
	exec 4>&-
}

# next_event takes note of one event, or fails once the timer has ended.
next_event() {
	if ! read -r event value <&5; then
		timer=
		return 1
	fi
	case $event in
	exit) code=$value ;;
	relay) relay=$value ;;
	drained) drained=1 ;;
	'') reason=interrupted ;;
	esac
}

guard() {
	timer= code= relay= drained= reason= also=
	trap 'kill -KILL $timer "-$job"' EXIT
	# The first timer is short, so that drain can use it after a quick script.
	set_timer $((remaining < 50 ? remaining : 50))
	until [ "$code$reason" ]; do
		next_event && continue
		time_left
		if [ "$remaining" -gt 0 ]; then set_timer "$remaining"; else reason=timed-out; fi
	done
	if [ "$reason" ]; then
		scope=$whole_session
		also=$(wrapped_sessions)
		echo "$reason also=$also;" >>"$key"
		stop_job
	elif kill -0 "-$job"; then
		# A daemon that was started last needs a moment to leave the group.
		sleep 0.25
		scope=
		stop_job
	fi
	trap - EXIT
	drain
	[ ! "$timer" ] || kill -KILL "$timer"
	true >"$key.sh"
	echo "${code:-137}" >>"$key"
	wait
}

# wrapped_sessions lists the sessions that su and its like have made for commands
# that they wait for. Those are part of the script, and no daemons.
wrapped_sessions() {
	members | while read -r pid program rest; do
		case $program in "(su)" | "(runuser)" | "(sudo)" | "(script)" | "(setsid)") ;; *) continue ;; esac
		grep -hE "\) [^ZX] $pid " /proc/[0-9]*/stat | while read -r child; do
			set -- ${child##*\) }
			[ "$4" != "${child%% *}" ] || say "|$4"
		done
	done
}

signal_job() {
	# The job may not have made its group yet.
	kill "-$1" "-$job" || [ "$code" ] || kill "-$1" "$job"
	members | while read -r pid rest; do
		rest=${rest##*\) }
		case ${rest#* * } in "$job "*) ;; *) kill "-$1" "$pid" ;; esac
	done
}

# await_job gives the job some hundredths of a second to end.
await_job() {
	tick
	until=$((ticks + $1))
	while job_lives && tick && [ $((until - ticks)) -gt 0 ]; do sleep 0.1; done
}

stop_job() {
	signal_job TERM
	kill -CONT "-$job"
	await_job "$grace"
	signal_job KILL
	await_job 100
}

await_drained() {
	until [ "$drained" ]; do next_event || return; done
}

# drain waits for the output, but not for long: a daemon may hold it open.
drain() {
	[ "$timer" ] && [ "$period" -le 50 ] || set_timer 50
	await_drained && return
	set_timer 150
	await_drained && return
	kill -KILL "$relay"
	# Without a status, the supervisor is still waiting for the job.
	if [ "$code" ]; then set_timer 1000; else set_timer 50; fi
	await_drained
}
