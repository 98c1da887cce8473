# The records of commands on a node. For each key, a session calls forget, or
# greet and then other functions. The requests set these variables:
#
#   dir key            where records are kept, and which one is meant
#   fallback           not empty if other directories may stand in for dir
#   name binding       the machine that the command is bound to or, if there is
#                      none, not empty if the machine is to be given a name
#   left               hundredths of a second from the greeting to the deadline
#   today stale spent  in hours of the caller's clock: the present, and when an
#                      uncollected or a forgotten record may be removed
#
# Creating the file KEY claims the key, for good. Words are then added to it:
# "boot=ID;" and "job=PID;"; "timed-out" or "interrupted", and "also=SESSIONS;",
# before a stop; the exit status, or "lost", once all is over; and "forgotten".
# Format 1 lacks the words with values. Beside it are:
#
#   KEY.live  a FIFO that is open for writing (3) until all is over, so that its
#             readers (6) wake at once, even after a crash
#   KEY.stop  a FIFO of events for the guard (5). An empty line is an interrupt
#   KEY.raw   a FIFO for the script's output (format 1 also has KEY.pipe)
#   KEY.log   the start of the output, as it is printed
#   KEY.out   the end of the output, once there is no more
#   KEY.sh    the script, while it runs
#   due/HOUR  the keys to remove once that hour has passed, and the machine's names
#
# A stored process ID is never signalled, because it may have been reused.

exec 2>&1
[ ! "$YASH_VERSION" ] || trap 'echo "This sh is yash, which reads only text that is valid in its locale."' EXIT

# say prints its argument without starting a process, whose arguments are public.
if [ "$KSH_VERSION" ]; then
	say() { print -rn -- "$1"; }
else
	say() { printf %s "$1"; }
fi
newline='
'
home=$PWD mask=$(umask) checked= following=
umask 077

reply() { say "$newline$mark $*$newline"; }

refuse() {
	say "$*"
	reply refused
	exit
}

need() {
	for program; do
		command -v "$program" >/dev/null || refuse "the node lacks the program $program"
	done
}

# tick sets ticks to a count of hundredths of a second, good to within slack.
tick() {
	if [ -r /proc/uptime ] && read -r ticks rest </proc/uptime; then
		ticks=$((${ticks%.*} * 100 + 1${ticks#*.} - 100)) slack=1
	else
		ticks=$(date +%s)00 slack=100
	fi
}

# time_left sets remaining to the hundredths of a second until the deadline.
time_left() {
	tick
	remaining=$((ticks - greeted > slack ? left - (ticks - greeted - slack) : left))
}

# read_boot sets boot to a name that every restart changes. The start time of
# process 1 is part of it, because a container shares its host's boot ID.
read_boot() {
	if [ -r /proc/sys/kernel/random/boot_id ]; then
		read -r boot </proc/sys/kernel/random/boot_id
		if [ -r /proc/1/stat ] && read -r rest </proc/1/stat; then
			set -- ${rest##*\) }
			boot=$boot.${20}
		fi
	else
		boot=$(sysctl -n kern.bootsessionuuid 2>/dev/null)
	fi
}

ours() { [ ! -L "$1" ] && [ -d "$1" ] && [ -O "$1" ]; }

has_record() { ours "$1" && [ -e "$1/$key" ] && cd "$1"; }

has_name() {
	list=$1/due/${name%%-*}
	ours "$1" && [ -e "$list" ] || return
	[ "$checked" = "$list $name" ] || { need grep && grep -qxF -e "$name" "$list"; } || return
	checked="$list $name"
}

# has_room enters a directory if a new file can be written there.
has_room() {
	# A restart may empty these. The name must then go with the record, or else
	# the command would seem never to have started.
	case $1 in "$dir" | /var/tmp/*) ;; *) [ ! "$name" ] || has_name "$1" || return ;; esac
	[ -e "$1/due" ] || mkdir -p "$1/due" || return
	if ! ours "$1"; then
		echo "$1 is not a directory of this user's own"
		return 1
	fi
	entered=$1
	cd "$1" && echo "$key" >>"due/$stale" && echo >>"$key.sh"
}

# any_dir applies a test to each directory of records, until one passes.
any_dir() {
	"$1" "$dir" && return
	[ "$fallback" ] || return
	user=${USER:-$(id -u)}
	"$1" "/var/tmp/fleetkit-$user" || "$1" "/tmp/fleetkit-$user" || "$1" "/dev/shm/fleetkit-$user"
}

# locate enters the directory that has the key's record, or is to have it. A name
# is written down when a command is bound, so no earlier image of the disk has it.
locate() {
	record=new
	hash -r 2>/dev/null # The last command may have moved programs.
	case $dir in /*) ;; *) dir=$home/$dir ;; esac
	if any_dir has_record; then
		record=found
	elif [ "$name" ] && ! any_dir has_name; then
		record=replaced
	elif ! any_dir has_room; then
		refuse "cannot keep records in $dir: set the executor's Dir to a directory that this user can write"
	elif [ "$binding" ]; then
		name=$stale-$key-$boot
		echo "$name" >>"due/$stale" || refuse "cannot write in $PWD"
		checked="$entered/due/$stale $name"
	fi
}

greet() {
	locate
	tick
	greeted=$ticks
	reply ready "$record" "$name" "$boot"
}

load() {
	state=
	while read -r word; do state="$state $word"; done <"$key"
}

over() {
	case $state in *[0-9] | *lost | *forgotten*) return 0 ;; esac
	return 1
}

# settled says, without waiting, whether all is over.
settled() { [ -e "$key" ] && load && over; }

# prepare opens the FIFOs. It comes before claim, so that a claimed key with no
# writer on KEY.live is always over.
prepare() {
	[ -p "$key.raw" ] || mkfifo "$key.live" "$key.stop" "$key.raw"
	[ -p "$key.raw" ] || [ -e "$key" ] || refuse "cannot create FIFOs in $PWD: set the executor's Dir to another directory"
	exec 3<>"$key.live" 4<>"$key.stop" 5<"$key.stop"
}

claim() {
	set -C
	true 2>/dev/null >"$key"
	won=$?
	set +C
	[ $won = 0 ] || return
	echo "boot=$boot;" >>"$key"
	# A node that loses power must not forget what it started.
	sync "$key" . "due/$stale" due 2>/dev/null || :
}

# await returns once all is over, with the state loaded.
await() {
	exec 3<>"$key.live" 6<"$key.live"
	exec 3>&- 4>&- 5<&-
	read -r rest <&6
	exec 6<&-
	[ -e "$key" ] || refuse "cannot create $PWD/$key"
	load
	over || { echo lost >>"$key" && load; }
}

# members lists the live processes in the job's process group or, if scope is
# $whole_session, in its session and those of "also", which is like "|12|34".
whole_session='([0-9]+ )?'
members() { grep -hE "\) [^ZX] [0-9]+ $scope($job$also) " /proc/[0-9]*/stat 2>/dev/null; }

job_lives() {
	if [ -r /proc/1/stat ]; then
		[ "$(members)" ]
	else
		# Another user's processes show only as a refusal.
		case $(LC_ALL=C kill -0 "-$job" 2>&1 && echo permitted) in *ermitted*) ;; *) return 1 ;; esac
	fi
}

# survives says whether a script that did not end by itself has processes left.
survives() {
	case $state in *timed-out* | *interrupted* | *lost) ;; *) return 1 ;; esac
	case $state in *forgotten*) return 1 ;; *"boot=$boot; job="*) ;; *) return 1 ;; esac
	job=${state#*job=} scope=$whole_session also=
	job=${job%%;*}
	case $state in *also=*) also=${state#*also=} && also=${also%%;*} ;; esac
	job_lives
}

collect() {
	settled || await
	if survives; then state="survives$state"; else wait; fi
	say "$mark:"
	if [ -s "$key.out" ]; then cat "$key.out"; elif [ -s "$key.log" ]; then cat "$key.log"; fi
	reply ended $state
}

interrupt() {
	if ! settled; then
		prepare
		if claim; then echo interrupted 137 >>"$key"; else echo >&4; fi
		await
	fi
	reply done
}

# follow prints the output that is new since it was last called.
follow() {
	progress=running
	settled && progress=ended
	say "$mark:"
	if [ ! "$following" ] && [ -e "$key.log" ]; then
		exec 7<"$key.log"
		following=1
	fi
	if [ "$following" ]; then cat <&7; elif [ $progress = ended ] && [ -s "$key.out" ]; then cat "$key.out"; fi
	reply $progress $state
}

forget() {
	locate
	if [ $record = replaced ]; then
		reply done
		return
	elif [ $record = new ]; then
		prepare
		claim && echo forgotten >>"$key"
		exec 3>&- 4>&- 5<&-
	fi
	if settled && ! survives; then
		echo forgotten >>"$key"
		echo "$key" >>"due/$spent"
		rm -f -- "$key.live" "$key.stop" "$key.raw" "$key.pipe" "$key.sh" "$key.log" "$key.out"
	fi
	for list in due/*; do
		[ "${list#due/}" -lt "$today" ] 2>/dev/null || continue
		while read -r old; do
			for suffix in "" .live .stop .raw .pipe .sh .log .out; do echo "$old$suffix"; done
		done <"$list" | xargs rm -f -- && rm -f "$list"
	done
	reply done
}

read_boot
