package ssh

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/user"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/fleetkit/fleetkit/target"
)

// maxJumps ends a loop of ProxyJump directives.
const maxJumps = 8

// login is an account on a server, and all that is needed to reach it.
type login struct {
	user, network, address string
	// knownAs is the address to look up in known_hosts.
	knownAs    string
	knownHosts []string
	identity   identity
	// jump is the server to connect through, or nil.
	jump *login
	// tunnel means that this is a jump host, which carries no sessions.
	tunnel bool
}

// String says where a login goes, for errors.
func (l *login) String() string {
	if l.jump != nil {
		return fmt.Sprintf("%s@%s through %s", l.user, l.address, l.jump)
	}
	return l.user + "@" + l.address
}

// key is equal for logins that can share a connection.
func (l *login) key() string {
	if l == nil {
		return ""
	}
	return fmt.Sprintf("%q %q %v %v %s", []string{l.user, l.network, l.address, l.knownAs}, l.knownHosts, l.identity, l.tunnel, l.jump.key())
}

// router works out how to log in to a node.
type router struct {
	cfg  Config
	file configFile
	// localUser is empty if it is not known.
	localUser string
}

func newRouter(cfg Config) (*router, error) {
	file, err := loadConfigFile(cfg.ConfigFile)
	r := &router{cfg: cfg, file: file}
	if current, err := user.Current(); err == nil {
		r.localUser = current.Username
	}
	return r, err
}

func (r *router) route(node target.Node) (*login, error) {
	var own NodeConfig
	if r.cfg.ForNode != nil {
		own = r.cfg.ForNode(node)
	}
	own.Address = cmp.Or(own.Address, node.Address)
	own.User = cmp.Or(own.User, r.cfg.User)
	own.ProxyJump = cmp.Or(own.ProxyJump, r.cfg.ProxyJump)
	to, err := r.resolve(own, 0)
	if err != nil {
		return nil, fmt.Errorf("address %q of node %q: %w", own.Address, node.ID, err)
	}
	return to, nil
}

// resolve fills in what own leaves open from the configuration file.
func (r *router) resolve(own NodeConfig, jumps int) (*login, error) {
	at, err := parseAddress(own.Address)
	if err != nil {
		return nil, err
	}
	at.user = cmp.Or(at.user, own.User)
	found, err := r.file.lookUp(at, r.localUser)
	if err != nil {
		return nil, err
	}
	alias := at.host
	at = address{
		user: cmp.Or(at.user, found.first("user"), r.cfg.User, r.localUser),
		host: found.hostName(alias),
		port: cmp.Or(at.port, found.first("port"), "22"),
	}
	if at.user == "" || !validPort(at.port) {
		return nil, fmt.Errorf("cannot log in as %q on port %q", at.user, at.port)
	}
	to := &login{
		user: at.user, address: net.JoinHostPort(at.host, at.port), tunnel: jumps > 0,
		network: cmp.Or(map[string]string{"inet": "tcp4", "inet6": "tcp6"}[found.first("addressfamily")], "tcp"),
	}
	to.knownAs = to.address
	keyAlias := strings.ToLower(cmp.Or(own.HostKeyAlias, found.first("hostkeyalias")))
	if keyAlias != "" {
		to.knownAs = net.JoinHostPort(keyAlias, "22")
	}
	home, _ := os.UserHomeDir()
	paths := expander{tokens: map[string]string{
		"~/": home + "/", "%%": "%", "%d": home, "%h": at.host, "%i": strconv.Itoa(os.Getuid()),
		"%k": cmp.Or(keyAlias, alias), "%n": alias, "%p": at.port, "%r": at.user, "%u": r.localUser,
	}}
	to.identity, to.knownHosts = r.identity(own, found, &paths), knownHostsOf(found, &paths)
	if own.ProxyJump == "" {
		own.ProxyJump = placeholder.ReplaceAllStringFunc(found.first("proxyjump"), paths.replace)
	}
	if paths.err != nil {
		return nil, paths.err
	}
	to.jump, err = r.jumpHost(own.ProxyJump, found, jumps)
	return to, err
}

func (r *router) identity(own NodeConfig, found settings, paths *expander) identity {
	id := identity{
		keyFiles:     slices.Concat(own.KeyFiles, r.cfg.KeyFiles),
		otherFiles:   paths.expand(found["identityfile"]...),
		certificates: paths.expand(found["certificatefile"]...),
		agent:        r.cfg.Agent,
		onlyFiles:    slices.Contains([]string{"yes", "true"}, strings.ToLower(found.first("identitiesonly"))),
	}
	chosen := len(id.keyFiles) > 0 || len(r.cfg.Signers) > 0 || id.agent != ""
	if !chosen && len(id.otherFiles) == 0 {
		id.otherFiles = userFiles(defaultKeys...)
	}
	switch agent := found.first("identityagent"); {
	case id.agent != "" || agent == "none" || agent == "" && chosen:
	case agent == "" || agent == "SSH_AUTH_SOCK":
		id.agent = os.Getenv("SSH_AUTH_SOCK")
	default:
		id.agent = paths.expand(agent)[0]
	}
	return id
}

// knownHostsOf returns the files to use unless [Config.KnownHosts] names some.
func knownHostsOf(found settings, paths *expander) []string {
	files := func(directive string, otherwise ...string) []string {
		// People name /dev/null to turn the check off, which cannot be done here.
		named := slices.DeleteFunc(paths.expand(found[directive]...), func(f string) bool { return f == os.DevNull })
		if len(named) == 0 {
			return otherwise
		}
		return named
	}
	return slices.Concat(files("userknownhostsfile", userFiles("known_hosts")...), files("globalknownhostsfile", "/etc/ssh/ssh_known_hosts"))
}

// jumpHost returns the last of a login's jump hosts, which leads back to the first.
func (r *router) jumpHost(hosts string, found settings, jumps int) (*login, error) {
	if command := found.first("proxycommand"); hosts == "" && command != "" && !strings.EqualFold(command, "none") {
		return nil, errors.New("its SSH configuration has a ProxyCommand, which is not supported: use ProxyJump, or Config.Dial with ProxyJump \"none\"")
	}
	if hosts == "" || strings.EqualFold(hosts, "none") {
		return nil, nil
	}
	if jumps == maxJumps {
		return nil, fmt.Errorf("ProxyJump %s leads to itself, or through over %d hosts", hosts, maxJumps)
	}
	last := strings.LastIndex(hosts, ",")
	next := NodeConfig{Address: strings.TrimPrefix(strings.TrimSpace(hosts[last+1:]), "ssh://"), ProxyJump: hosts[:max(last, 0)]}
	return r.resolve(next, jumps+1)
}

// address is the parts of [user@]host[:port]. Those not given are empty.
type address struct{ user, host, port string }

func parseAddress(text string) (a address, err error) {
	i := strings.LastIndex(text, "@")
	a.user, text = text[:max(i, 0)], text[i+1:]
	a.host, a.port, err = net.SplitHostPort(text)
	hasPort := err == nil
	if !hasPort {
		a.host = strings.Trim(text, "[]")
	}
	_, notIP := netip.ParseAddr(a.host)
	if i == 0 || hasPort && !validPort(a.port) || a.host == "" || notIP != nil && strings.ContainsAny(a.host, ":/ \t\r\n") {
		return a, errors.New("want [user@]host[:port]")
	}
	return a, nil
}

func validPort(port string) bool {
	n, err := strconv.ParseUint(port, 10, 16)
	return err == nil && n > 0
}

// expander replaces "~", tokens such as %h, and environment variables in paths.
type expander struct {
	tokens map[string]string
	// err is the first failure.
	err error
}

var placeholder = regexp.MustCompile(`^~/|%.|\$\{\w+\}|^\$\w+$`)

func (e *expander) expand(paths ...string) (expanded []string) {
	for _, path := range paths {
		if path != "none" {
			expanded = append(expanded, placeholder.ReplaceAllStringFunc(path, e.replace))
		}
	}
	return expanded
}

func (e *expander) replace(token string) string {
	value, known := e.tokens[token]
	if token[0] == '$' {
		value, known = os.LookupEnv(strings.Trim(token, "${}"))
	}
	if !known && e.err == nil {
		e.err = fmt.Errorf("its SSH configuration has %s, which has no value here", token)
	}
	return value
}
