package ssh

import (
	"crypto/ed25519"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"slices"
	"strings"
	"sync"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

// hostKeys checks servers against known_hosts files.
type hostKeys struct {
	files []string
	// optional says that all but one of the files may be missing or private.
	optional bool

	mu sync.Mutex
	// version is a hash of what check was parsed from. A file's size and time
	// would not do: a replaced key is as long, and times are coarse or preset.
	version []byte
	check   ssh.HostKeyCallback
}

func newHostKeys(files []string) *hostKeys {
	if len(files) == 0 {
		return &hostKeys{files: append(userFiles("known_hosts"), "/etc/ssh/ssh_known_hosts"), optional: true}
	}
	return &hostKeys{files: slices.Clone(files)}
}

// load returns a check against the files as they are now.
func (h *hostKeys) load() (ssh.HostKeyCallback, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	var files []string
	hash := sha256.New()
	for _, name := range h.files {
		if text, err := os.ReadFile(name); err == nil {
			files = append(files, name)
			_, _ = hash.Write(text)
		} else if !h.optional || !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) {
			return nil, err
		}
	}
	if len(files) == 0 {
		return nil, fmt.Errorf("none of %q can be read, so no host can be verified", h.files)
	}
	if version := hash.Sum(nil); !slices.Equal(version, h.version) {
		check, err := knownhosts.New(files...)
		if err != nil {
			return nil, err
		}
		h.version, h.check = version, check
	}
	return h.check, nil
}

// algorithms returns the orders in which to ask a server for its host key. A
// server has several keys and shows only one, so asking in the default order
// would refuse a host that is known by another. The first order puts the known
// types first. The second is for a host known by a certificate authority, which
// the check does not tell apart from a plain key.
func algorithms(check ssh.HostKeyCallback, address string) (byKey, byCertificate []string) {
	// Refusing a key that nobody has is how the check lists the known ones.
	nobody, _ := ssh.NewPublicKey(make(ed25519.PublicKey, ed25519.PublicKeySize))
	refusal, _ := errors.AsType[*knownhosts.KeyError](check(address, &net.TCPAddr{}, nobody))
	var others []string
	for _, algorithm := range ssh.SupportedAlgorithms().HostKeys {
		keyType := algorithm
		if strings.HasPrefix(algorithm, "rsa-sha2-") {
			keyType = ssh.KeyAlgoRSA
		}
		switch {
		case strings.Contains(algorithm, "-cert-"):
			byCertificate = append(byCertificate, algorithm)
		case refusal != nil && slices.ContainsFunc(refusal.Want, func(k knownhosts.KnownKey) bool { return k.Key.Type() == keyType }):
			byKey = append(byKey, algorithm)
		default:
			others = append(others, algorithm)
		}
	}
	return append(byKey, others...), byCertificate
}

// explain turns a failed check into what to do about it.
func (h *hostKeys) explain(err error, key ssh.PublicKey) error {
	refusal, ok := errors.AsType[*knownhosts.KeyError](err)
	switch {
	case !ok:
		return err
	case len(refusal.Want) == 0:
		return fmt.Errorf("%w: if the host's key really is %s %s, add it to %s",
			err, key.Type(), ssh.FingerprintSHA256(key), h.files[0])
	}
	return fmt.Errorf("%w: the host's key is %s %s, not the one at %s:%d",
		err, key.Type(), ssh.FingerprintSHA256(key), refusal.Want[0].Filename, refusal.Want[0].Line)
}
