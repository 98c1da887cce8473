package ssh

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/fleetkit/fleetkit"
)

// keyring holds the keys to log in with.
type keyring struct {
	signers []ssh.Signer
	agent   string
}

func newKeyring(cfg Config) (keyring, error) {
	k := keyring{agent: cfg.Agent}
	for i, name := range cfg.KeyFiles {
		signer, err := readKey(name)
		if err != nil {
			return k, &fleetkit.FieldError{Field: fmt.Sprintf("KeyFiles[%d]", i), Err: err}
		}
		k.signers = append(k.signers, signer)
	}
	if k.signers = append(k.signers, cfg.Signers...); len(k.signers) > 0 || k.agent != "" {
		return k, nil
	}
	for _, name := range userFiles("id_ed25519", "id_ecdsa", "id_rsa") {
		if signer, err := readKey(name); err == nil {
			k.signers = append(k.signers, signer)
		}
	}
	if k.agent = os.Getenv("SSH_AUTH_SOCK"); k.agent == "" && len(k.signers) == 0 {
		return k, fleetkit.Invalid("KeyFiles",
			"no key to log in with: SSH_AUTH_SOCK is not set, and ~/.ssh has no default key without a passphrase")
	}
	return k, nil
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

// method offers every key, until ctx ends. They must be one method, because
// the client tries only the first of each kind.
func (k keyring) method(ctx context.Context) ssh.AuthMethod {
	return ssh.PublicKeysCallback(func() ([]ssh.Signer, error) {
		held, err := k.agentKeys(ctx)
		if err != nil && len(k.signers) == 0 {
			return nil, fmt.Errorf("agent: %s", err.Error()) // Not wrapped: it is no fault of the node's.
		}
		return slices.Concat(k.signers, held), nil
	})
}

func (k keyring) agentKeys(ctx context.Context) ([]ssh.Signer, error) {
	if k.agent == "" {
		return nil, nil
	}
	conn, err := new(net.Dialer).DialContext(ctx, "unix", k.agent)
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
