# Puts a file in place. The request sets target, sum (SHA-256), and mode, owner
# and group, which may be empty. Doing it twice is harmless, so no key is claimed.

checksum() {
	if command -v sha256sum >/dev/null; then sha256sum; else shasum -a 256; fi
}

has_content() {
	case $(checksum <"$1") in "$sum"*) ;; *) return 1 ;; esac
}

# chown comes first, because it clears the set-ID bits.
set_attributes() {
	{ [ ! "$owner$group" ] || chown -- "$owner${group:+:$group}" "$1"; } && { [ ! "$mode" ] || chmod -- "$mode" "$1"; }
}

# finish_file ends the session, so that no content is ever read as a request.
finish_file() {
	[ ! "$partial" ] || rm -f -- "$partial"
	reply ended "$@"
	exit
}

fail_file() {
	[ ! "$1" ] || echo "$1"
	finish_file 1
}

may_change() {
	[ ! -e "$key" ] || finish_file interrupted 137
	time_left
	[ "$remaining" -gt 0 ] || finish_file timed-out 137
}

put_file() {
	command -v shasum >/dev/null || need sha256sum
	say "$mark:"
	partial= parent=${target%/*}/
	may_change
	[ ! -e "$target" ] || [ -f "$target" ] || fail_file "$target is not a regular file"
	if [ -f "$target" ]; then
		# A link is replaced. What it points to is left alone.
		if [ ! -L "$target" ] && has_content "$target"; then
			set_attributes "$target" || fail_file
			echo unchanged
			finish_file 0
		fi
		set -- $(stat -L -c '%a %u %g' "$target" 2>/dev/null || stat -L -f '%Lp %u %g' "$target")
		[ $# = 3 ] || fail_file
		mode=${mode:-$1} owner=${owner:-$2} group=${group:-$3}
	fi
	mode=${mode:-644}
	[ -d "$parent" ] || (umask "$mask" && mkdir -p -- "$parent") || fail_file
	# An earlier try may have been cut short by a restart.
	rm -f -- "$parent.fleetkit-$key".*
	partial=$parent.fleetkit-$key.$mark
	trap 'rm -f -- "$partial"; exit' HUP PIPE TERM
	reply send
	say "$mark:"
	(set -C && cat >"$partial") || fail_file
	has_content "$partial" || fail_file "the content that arrived does not have SHA-256 $sum"
	set_attributes "$partial" || fail_file
	sync "$partial" 2>/dev/null
	may_change
	mv -f -- "$partial" "$target" || fail_file
	sync "$parent" 2>/dev/null
	echo written
	finish_file 0
}
