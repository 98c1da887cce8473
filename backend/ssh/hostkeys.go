package ssh

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"os"
	"slices"
	"strings"
	"sync"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

// maxFileLists bounds the cache when each host has a known_hosts file of its own.
const maxFileLists = 64

// knownHosts reads known_hosts files, and parses them again when they change.
type knownHosts struct {
	// required, if set, replaces any other list of files, and all must exist.
	required []string

	mu     sync.Mutex
	parsed map[string]*hostKeys
}

// hostKeys is the content of some known_hosts files.
type hostKeys struct {
	// texts is what was parsed, by file. A file's size and time would not show a
	// change: a replaced key is as long, and times are coarse or preset.
	texts map[string]string
	// first is the file to add a key to.
	first string
	check ssh.HostKeyCallback
}

func newKnownHosts(required []string) *knownHosts {
	return &knownHosts{required: required, parsed: map[string]*hostKeys{}}
}

// check returns an error if no host could be verified.
func (h *knownHosts) check(config configFile) error {
	if len(h.required) == 0 && config.has("userknownhostsfile", "globalknownhostsfile") {
		return nil
	}
	_, err := h.load(knownHostsOf(nil, new(expander)))
	return err
}

// load returns the files as they are now. All but one may be missing or private.
func (h *knownHosts) load(files []string) (*hostKeys, error) {
	if len(h.required) > 0 {
		files = h.required
	}
	keys := &hostKeys{texts: map[string]string{}, first: files[0]}
	for _, name := range files {
		if text, err := os.ReadFile(name); err == nil {
			keys.texts[name] = string(text)
		} else if len(h.required) > 0 || !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) {
			return nil, err
		}
	}
	if len(keys.texts) == 0 {
		return nil, fmt.Errorf("none of %q can be read, so no host can be verified", files)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	list := strings.Join(files, "\x00")
	if last := h.parsed[list]; last != nil && maps.Equal(last.texts, keys.texts) {
		return last, nil
	}
	check, err := knownhosts.New(slices.Sorted(maps.Keys(keys.texts))...)
	if err != nil {
		return nil, err
	}
	if len(h.parsed) == maxFileLists {
		clear(h.parsed)
	}
	keys.check, h.parsed[list] = check, keys
	return keys, nil
}

// entries returns the lines about an address. Refusing a key that nobody has is
// how the check lists them.
func (k *hostKeys) entries(address string) []knownhosts.KnownKey {
	nobody, _ := ssh.NewPublicKey(make(ed25519.PublicKey, ed25519.PublicKeySize))
	if refusal, ok := errors.AsType[*knownhosts.KeyError](k.check(address, &net.TCPAddr{}, nobody)); ok {
		return refusal.Want
	}
	return nil
}

// isAuthority reads an entry's marker, which the check does not pass on.
func (k *hostKeys) isAuthority(entry knownhosts.KnownKey) bool {
	number := 0
	for line := range strings.Lines(k.texts[entry.Filename]) {
		number++
		if number == entry.Line {
			return strings.HasPrefix(strings.TrimSpace(line), "@cert-authority")
		}
	}
	return false
}

// knownHost is what the files say about one host.
type knownHost struct {
	*hostKeys
	address     string
	keyTypes    []string
	byAuthority bool
}

func (k *hostKeys) about(address string) knownHost {
	entries := k.entries(address)
	if len(entries) == 0 {
		// As in OpenSSH, a line without a port covers a port that has none of its own.
		name, _, _ := net.SplitHostPort(address)
		address = net.JoinHostPort(name, "22")
		entries = k.entries(address)
	}
	host := knownHost{hostKeys: k, address: address}
	for _, entry := range entries {
		if k.isAuthority(entry) {
			host.byAuthority = true
		} else {
			host.keyTypes = append(host.keyTypes, entry.Key.Type())
		}
	}
	return host
}

// algorithms returns the order in which to ask for the host's key. A server has
// several and shows only one, so those that can be verified come first.
func (h knownHost) algorithms() []string {
	var certificates, known, others []string
	for _, algorithm := range ssh.SupportedAlgorithms().HostKeys {
		keyType := algorithm
		if strings.HasPrefix(algorithm, "rsa-sha2-") {
			keyType = ssh.KeyAlgoRSA
		}
		switch {
		case strings.Contains(algorithm, "-cert-"):
			if h.byAuthority {
				certificates = append(certificates, algorithm)
			}
		case slices.Contains(h.keyTypes, keyType):
			known = append(known, algorithm)
		default:
			others = append(others, algorithm)
		}
	}
	return slices.Concat(certificates, known, others)
}

// verify checks the key that the host showed, and says what to do about a failure.
func (h knownHost) verify(key ssh.PublicKey) error {
	// The peer's address is not used, and a tunnel may have none.
	err := h.check(h.address, &net.TCPAddr{}, key)
	refusal, unknown := errors.AsType[*knownhosts.KeyError](err)
	_, certificate := key.(*ssh.Certificate)
	switch {
	case err != nil && certificate:
		return fmt.Errorf("%w: %w", errCertificate, err)
	case !unknown:
		return err
	case len(h.keyTypes) == 0:
		return fmt.Errorf("the host's key is unknown, and it showed no certificate: if its key really is %s %s, add it to %s",
			key.Type(), ssh.FingerprintSHA256(key), h.first)
	}
	return fmt.Errorf("%w: the host's key is %s %s, not the one at %s:%d",
		err, key.Type(), ssh.FingerprintSHA256(key), refusal.Want[0].Filename, refusal.Want[0].Line)
}
