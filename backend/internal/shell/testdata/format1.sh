# The node's half of the executor. A request sets the variables below, and calls
# resume, interrupt or forget.
#
#   dir key                     where records are kept, and which one is meant
#   node script workdir limit   what to run, and how many bytes of output to keep
#   left                        hundredths of a second until the deadline
#   today stale spent           in hours of the caller's clock: the present, and
#                               when an uncollected or a forgotten record may go
#
# Creating the file KEY claims the key, for good. Words are then added to it:
# "timed-out" or "interrupted" before a kill; the exit status, or "lost", once
# all is over; and "forgotten". Beside it are:
#
#   KEY.live          a FIFO that is open for writing (3) until all is over, so
#                     that its readers (6) wake at once, even after a crash
#   KEY.stop          a FIFO that a timer holds open (4). The guard reads it (5),
#                     and gets a line on an interrupt, or its end at the deadline
#   KEY.raw KEY.pipe  FIFOs that carry the output to KEY.out
#   KEY.sh            the script
#   due/HOUR          the keys to remove once that hour has passed
#
# No process ID is ever stored, so a reused one cannot be killed.

exec 2>&1

# tick sets ticks to a count of hundredths of a second, good to within slack.
tick() {
	if [ -r /proc/uptime ] && read -r ticks _ </proc/uptime; then
		ticks=$((${ticks%.*} * 100 + 1${ticks#*.} - 100)) slack=1
	else
		ticks=$(date +%s)00 slack=100
	fi
}

reply() {
	printf '\n%s %s\n' "$mark" "$*"
	exit
}

enter() {
	home=$PWD mask=$(umask)
	umask 077
	[ -d "$dir/due" ] || mkdir -p "$dir/due" || reply refused
	if [ -L "$dir" ] || ! cd "$dir" || [ ! -O . ]; then
		echo "$dir is not a directory of this user's own"
		reply refused
	fi
}

load() {
	state=
	while read -r word; do state="$state $word"; done <"$key"
}

# prepare opens the FIFOs. It comes before claim, so that a claimed key with no
# writer on KEY.live is always over.
prepare() {
	echo "$key" >>"due/$stale" || reply refused
	why=$(mkfifo "$key.live" "$key.stop" "$key.raw" "$key.pipe" 2>&1)
	if [ ! -e "$key" ] && [ ! -p "$key.pipe" ]; then
		echo "$why"
		reply refused
	fi
	exec 3<>"$key.live" 4<>"$key.stop" 5<"$key.stop"
}

claim() {
	set -C
	true 2>/dev/null >"$key"
	won=$?
	set +C
	# A node that loses power must not forget what it started.
	[ $won = 0 ] && { sync "$key" . 2>/dev/null || :; }
}

# await returns once all is over, with the state loaded.
await() {
	exec 3<>"$key.live" 6<"$key.live"
	exec 3>&- 4>&- 5<&-
	read -r _ <&6
	wait
	if [ ! -e "$key" ]; then
		echo "cannot create $dir/$key"
		reply refused
	fi
	load
	over || { echo lost >>"$key" && load; }
}

over() {
	case $state in *[0-9] | *lost | *forgotten*) return 0 ;; esac
	return 1
}

# settled says, without waiting, whether all is over.
settled() { [ -e "$key" ] && load && over; }

start_timer() {
	exec 4<>"$key.stop" 5<"$key.stop"
	sleep "$1" 3>&- &
	timer=$!
	exec 4>&-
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
		exec $detach ${first#??} "$file"
	) &
	job=$!
	set +m
}

supervise() {
	exec </dev/null >/dev/null 2>&1
	claim || exit
	tick
	[ $((ticks - greeted)) -le "$slack" ] || left=$((left - (ticks - greeted - slack)))
	if [ "$left" -le 0 ]; then
		echo timed-out 137 >>"$key"
		exit
	fi
	printf '%s\n' "$script" >"$key.sh" || exit

	# A shell that cannot fork exits, and must leave nothing unguarded.
	timer= relay= keeper= job=
	trap 'kill -s KILL -- $timer $relay $keeper $job ${job:+-$job}' EXIT
	start_timer "$((left / 100)).$((left / 10 % 10))$((left % 10))"
	# tail writes only when its input ends. Killing the relay can bring that about.
	cat 3>&- >"$key.pipe" <"$key.raw" &
	relay=$!
	tail -c "$limit" 3>&- <"$key.pipe" >"$key.out" &
	keeper=$!
	start_job
	{
		if read -r _ <&5; then
			echo interrupted >>"$key"
		else
			echo timed-out >>"$key"
			timer=
		fi
		kill -s KILL -- "$job" "-$job" $timer
	} &
	guard=$!
	trap - EXIT

	wait "$job"
	status=$?
	if [ ! -s "$key" ]; then
		kill -s KILL "$guard" "$timer"
		# A daemon that was started last needs a moment to leave the group.
		kill -s 0 -- "-$job" && sleep 0.25
	fi
	kill -s KILL -- "-$job"
	wait "$guard" "$timer"
	drain
	echo "$status" >>"$key"
}

# drain waits for the output, but not for long: a daemon may hold it open.
drain() {
	start_timer 2
	{
		while read -r _ <&5; do :; done
		kill -s KILL "$relay"
	} &
	guard=$!
	wait "$keeper"
	kill -s KILL "$guard" "$timer"
	wait
}

resume() {
	enter
	if [ ! -e "$key" ]; then
		detach=setsid
		if ! command -v setsid >/dev/null; then
			detach=
			case $(set -m 2>/dev/null && echo $-) in *m*) ;; *)
				echo "the node needs setsid, or an sh with job control"
				reply refused
				;;
			esac
		fi
		prepare
		supervise &
		await
	fi
	settled || await
	printf %s: "$mark"
	cat "$key.out" 2>/dev/null
	load
	reply ended $state
}

interrupt() {
	enter
	settled && reply done
	prepare
	if claim; then echo interrupted 137 >>"$key"; else echo >&4; fi
	await
	reply done
}

forget() {
	enter
	if [ ! -e "$key" ]; then
		prepare
		claim && echo forgotten >>"$key"
	fi
	if settled; then
		echo forgotten >>"$key"
		echo "$key" >>"due/$spent"
		rm -f -- "$key.live" "$key.stop" "$key.raw" "$key.pipe" "$key.sh" "$key.out"
	fi
	for list in due/*; do
		[ "${list#due/}" -lt "$today" ] 2>/dev/null || continue
		while read -r old; do
			for suffix in "" .live .stop .raw .pipe .sh .out; do echo "$old$suffix"; done
		done <"$list" | xargs rm -f -- && rm -f "$list"
	done
	reply done
}

tick
greeted=$ticks
printf '\n%s ready\n' "$mark"
