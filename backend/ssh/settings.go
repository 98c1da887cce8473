package ssh

import (
	"cmp"
	"fmt"
	"net/netip"
	"path"
	"slices"
	"strings"
)

var (
	honoured = []string{
		"addressfamily", "certificatefile", "globalknownhostsfile", "hostkeyalias", "hostname", "identitiesonly",
		"identityagent", "identityfile", "port", "proxycommand", "proxyjump", "user", "userknownhostsfile",
	}
	// unsupported directives change where or as whom we would log in, unless they are off.
	unsupported = []string{"bindaddress", "bindinterface", "canonicalizehostname", "remotecommand", "revokedhostkeys"}
)

// settings holds the arguments of the directives that apply to one host, by keyword.
type settings map[string][]string

func (s settings) first(keyword string) string {
	if len(s[keyword]) == 0 {
		return ""
	}
	return s[keyword][0]
}

// hostName returns the host that an alias stands for, as known_hosts spells it.
func (s settings) hostName(alias string) string {
	host := strings.NewReplacer("%h", alias, "%%", "%").Replace(cmp.Or(s.first("hostname"), "%h"))
	if _, err := netip.ParseAddr(host); err == nil {
		return host
	}
	return strings.ToLower(host)
}

// lookup is one pass over a configuration, for one host.
type lookup struct {
	at        address
	localUser string
	found     settings
}

// lookUp returns the settings for a host. As in OpenSSH, the first value wins.
func (f configFile) lookUp(at address, localUser string) (settings, error) {
	l := lookup{at: at, localUser: localUser, found: settings{}}
	return l.found, l.walk(f, "")
}

// walk applies a file. outerDoubt describes a condition around it that could
// not be tested, or is empty.
func (l *lookup) walk(file configFile, outerDoubt string) error {
	applies, doubt := true, outerDoubt
	for _, d := range file {
		switch {
		case d.keyword == "host":
			applies, doubt = matches(d.args, l.at.host), outerDoubt
		case d.keyword == "match":
			applies, doubt = l.match(d)
			doubt = cmp.Or(doubt, outerDoubt)
		case !applies:
		case d.keyword == "include":
			for _, included := range d.included {
				if err := l.walk(included, doubt); err != nil {
					return err
				}
			}
		default:
			if err := l.set(d, doubt); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l *lookup) set(d directive, doubt string) error {
	repeats := d.keyword == "identityfile" || d.keyword == "certificatefile"
	decided := l.found[d.keyword] != nil
	if strings.HasPrefix(d.keyword, "proxy") {
		decided = l.found["proxyjump"] != nil || l.found["proxycommand"] != nil
	}
	switch refused := slices.Contains(unsupported, d.keyword); {
	case decided && !repeats || !refused && !slices.Contains(honoured, d.keyword):
		return nil
	case doubt != "":
		return fmt.Errorf("%s: %s depends on %s, which is not supported", d.place, d.name, doubt)
	case refused && !slices.Contains([]string{"no", "none", "false"}, strings.ToLower(d.args[0])):
		return fmt.Errorf("%s: %s is not supported", d.place, d.name)
	}
	l.found[d.keyword] = append(l.found[d.keyword], d.args...)
	return nil
}

// match tests the criteria of a Match. If only those that cannot be tested are
// left, it may apply, and doubt names one.
func (l *lookup) match(d directive) (applies bool, doubt string) {
	subjects := map[string]string{
		"host": l.found.hostName(l.at.host), "originalhost": l.at.host,
		"user": cmp.Or(l.at.user, l.found.first("user"), l.localUser), "localuser": l.localUser,
	}
	for i := 0; i < len(d.args); i++ {
		criterion, negated := strings.CutPrefix(strings.ToLower(d.args[i]), "!")
		subject, known := subjects[criterion]
		switch {
		case criterion == "all":
			return !negated, doubt
		case criterion == "canonical" || criterion == "final":
			doubt = "Match " + criterion
		case known && i+1 < len(d.args):
			i++
			patterns := d.args[i]
			if strings.HasSuffix(criterion, "host") { // Unlike Host, these ignore case.
				patterns, subject = strings.ToLower(patterns), strings.ToLower(subject)
			}
			if matches(strings.Split(patterns, ","), subject) == negated {
				return false, ""
			}
		default:
			i++
			doubt = "Match " + criterion
		}
	}
	return true, doubt
}

// literal escapes what is special to path.Match, and not to OpenSSH.
var literal = strings.NewReplacer(`\`, `\\`, `[`, `\[`)

// matches reports whether a name fits one of the patterns, and none that is negated.
func matches(patterns []string, name string) (found bool) {
	for _, pattern := range patterns {
		pattern, negated := strings.CutPrefix(pattern, "!")
		fits, _ := path.Match(literal.Replace(pattern), name)
		if fits && negated {
			return false
		}
		found = found || fits
	}
	return found
}
