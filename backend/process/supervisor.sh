# Runs one instance's program, and keeps its output and exit status, whether or
# not the host program is still running.
#
#   $1 the instance's record    $2 the file for its exit status
#   $3 its log                  $4 the most bytes in one log file
#   $5 the setsid program, or nothing if job control must do its work
#
# The remaining arguments are the program. Its process ID goes to descriptor 3,
# and it starts only if the record exists when standard input ends.

run() {
	fleetkit_record=$1 fleetkit_status=$2 fleetkit_setsid=$5
	shift 5
	[ -n "$fleetkit_setsid" ] || set -m
	${fleetkit_setsid:+"$fleetkit_setsid"} /bin/sh -c \
		'echo $$ >&3; read -r _; [ -e "$1" ] && shift && exec "$@" </dev/null 3>&-' sh "$fleetkit_record" "$@"
	set -- $?
	[ ! -e "$fleetkit_record" ] || echo "$1" >"$fleetkit_status"
}

# dd writes each read at once, where head would buffer. When it adds nothing,
# the output has ended or the disk is full, and the rest is discarded.
log() {
	PATH=/usr/bin:/bin:$PATH size=0
	while dd bs=4096 count=$((($2 - size) / 4096)) >>"$1" && now=$(($(wc -c <"$1"))) && [ $now -ne $size ]; do
		size=$now
		if [ $size -gt $(($2 / 4 * 3)) ]; then
			mv -f "$1" "$1.1" || break
			size=0
		fi
	done
	exec cat >/dev/null
}

run "$@" 2>&1 | log "$3" "$4" 3>&-
