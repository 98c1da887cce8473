package ssh

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/fleetkit/fleetkit/internal/check"
)

var defaultKeys = []string{"id_ed25519", "id_ecdsa", "id_rsa"}

// identity says where the keys of a login are.
type identity struct {
	// keyFiles must be readable, and otherFiles are skipped if they are not.
	keyFiles, otherFiles []string
	// certificates are those that are not beside their keys.
	certificates []string
	agent        string
	// onlyFiles leaves out the agent's keys that no file names.
	onlyFiles bool
}

// checkKeys returns an error if a named key cannot be read, or no login could have any.
func checkKeys(cfg Config, config configFile) error {
	err := check.Each("KeyFiles", cfg.KeyFiles, func(_ int, name string) error {
		_, err := readKey(name)
		return err
	})
	chosen := len(cfg.KeyFiles) > 0 || len(cfg.Signers) > 0 || cfg.Agent != "" || cfg.ForNode != nil
	if err != nil || chosen || config.has("identityfile", "identityagent") || os.Getenv("SSH_AUTH_SOCK") != "" {
		return err
	}
	return check.That(len(readableKeys(userFiles(defaultKeys...))) > 0, "KeyFiles",
		"no key to log in with: SSH_AUTH_SOCK is not set, and ~/.ssh has no default key without a passphrase")
}

// signers returns the keys to offer. Those of the agent work until ctx ends. Its
// errors wrap nothing, because they are no fault of the network or the node.
func (id identity) signers(ctx context.Context, inMemory []ssh.Signer) ([]ssh.Signer, error) {
	var keys []ssh.Signer
	for _, name := range id.keyFiles {
		key, err := readKey(name)
		if err != nil {
			return nil, errors.New(err.Error())
		}
		keys = append(keys, key)
	}
	files := slices.Concat(id.keyFiles, id.otherFiles)
	held, err := agentKeys(ctx, id.agent)
	// A server allows few tries, so keys that a file names go first, and none twice.
	var named, others []ssh.Signer
	for _, key := range held {
		if slices.ContainsFunc(files, func(name string) bool { return holdsKey(name, key.PublicKey()) }) {
			named = append(named, key)
		} else if !id.onlyFiles {
			others = append(others, key)
		}
	}
	keys = distinct(slices.Concat(keys, inMemory, readableKeys(id.otherFiles), named, others))
	switch {
	case len(keys) == 0 && err != nil:
		return nil, fmt.Errorf("agent: %s", err.Error())
	case len(keys) == 0:
		return nil, fmt.Errorf("no key to log in with: no agent has one, and %q are missing or have passphrases", files)
	}
	certificates := slices.Clone(id.certificates)
	for _, name := range files {
		certificates = append(certificates, strings.TrimSuffix(name, ".pub")+"-cert.pub")
	}
	return append(certified(certificates, keys), keys...), nil
}

func distinct(keys []ssh.Signer) (first []ssh.Signer) {
	seen := map[string]bool{}
	for _, key := range keys {
		if public := string(key.PublicKey().Marshal()); !seen[public] {
			first, seen[public] = append(first, key), true
		}
	}
	return first
}

// certified pairs each certificate that can be read with its key.
func certified(files []string, keys []ssh.Signer) (signers []ssh.Signer) {
	for _, name := range files {
		certificate, ok := readPublicKey(name).(*ssh.Certificate)
		if !ok {
			continue
		}
		for _, key := range keys {
			if signer, err := ssh.NewCertSigner(certificate, key); err == nil {
				signers = append(signers, signer)
				break
			}
		}
	}
	return signers
}

func readKey(name string) (ssh.Signer, error) {
	pem, err := os.ReadFile(name)
	if err != nil {
		return nil, err
	}
	signer, err := ssh.ParsePrivateKey(pem)
	if _, locked := errors.AsType[*ssh.PassphraseMissingError](err); locked {
		return nil, fmt.Errorf("%s has a passphrase: add it to an agent, or pass it in Signers", name)
	} else if err != nil {
		return nil, fmt.Errorf("%s is not a private key: %w", name, err)
	}
	return signer, nil
}

func readableKeys(files []string) (keys []ssh.Signer) {
	for _, name := range files {
		if key, err := readKey(name); err == nil {
			keys = append(keys, key)
		}
	}
	return keys
}

// readPublicKey returns nil unless the file holds a public key or a certificate.
func readPublicKey(name string) ssh.PublicKey {
	text, _ := os.ReadFile(name)
	key, _, _, _, _ := ssh.ParseAuthorizedKey(text)
	return key
}

// holdsKey reports whether an identity file, which may be locked or only a
// public key, is about the given key.
func holdsKey(name string, key ssh.PublicKey) bool {
	candidates := []ssh.PublicKey{readPublicKey(name), readPublicKey(name + ".pub"), readPublicKey(name + "-cert.pub")}
	pem, _ := os.ReadFile(name)
	_, err := ssh.ParseRawPrivateKey(pem)
	if locked, ok := errors.AsType[*ssh.PassphraseMissingError](err); ok {
		candidates = append(candidates, locked.PublicKey)
	}
	return slices.ContainsFunc(candidates, func(k ssh.PublicKey) bool { return k != nil && bytes.Equal(k.Marshal(), key.Marshal()) })
}

func agentKeys(ctx context.Context, socket string) ([]ssh.Signer, error) {
	if socket == "" {
		return nil, nil
	}
	conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	return agent.NewClient(conn).Signers()
}

// userFiles returns the paths of files in ~/.ssh, or none if there is no home.
func userFiles(names ...string) (paths []string) {
	if home, err := os.UserHomeDir(); err == nil {
		for _, name := range names {
			paths = append(paths, filepath.Join(home, ".ssh", name))
		}
	}
	return paths
}
