package main

import (
	"context"
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/fleetkit/fleetkit/target"
)

// addressesPerServer is OpenSSH's limit on listening sockets.
const addressesPerServer = 16

// sshFleet is OpenSSH on one loopback address for each node. Each has a home
// directory of its own.
type sshFleet struct {
	dir, user string
	key       ssh.Signer
	nodes     []target.Node
	servers   []*exec.Cmd
}

func (f *sshFleet) path(name string) string { return filepath.Join(f.dir, name) }

func startSSHFleet(ctx context.Context, size int) (_ *sshFleet, err error) {
	current, err := user.Current()
	if err != nil {
		return nil, err
	}
	f := &sshFleet{user: current.Username}
	if f.dir, err = os.MkdirTemp("", "peers"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			_ = f.close()
		}
	}()
	free, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	defer free.Close() //nolint:errcheck // It only keeps the port from others.
	for i := range size {
		address := &net.TCPAddr{IP: net.IPv4(127, 1, byte(i/250), byte(1+i%250)), Port: free.Addr().(*net.TCPAddr).Port}
		f.nodes = append(f.nodes, target.Node{ID: address.IP.String(), Address: address.String(), Tags: map[string]string{"env": "prod"}})
	}
	if err := f.writeKeys(); err != nil {
		return nil, err
	}
	if os.Geteuid() == 0 {
		_ = os.MkdirAll("/run/sshd", 0o755) // Debian's needs it, and leaves making it to the service.
	}
	for nodes := range slices.Chunk(f.nodes, addressesPerServer) {
		if err := f.serve(ctx, nodes); err != nil {
			return nil, err
		}
	}
	return f, nil
}

// writeKeys makes one key, for the user and for every host.
func (f *sshFleet) writeKeys() error {
	_, private, _ := ed25519.GenerateKey(nil)
	f.key, _ = ssh.NewSignerFromKey(private)
	block, err := ssh.MarshalPrivateKey(private, "")
	if err != nil {
		return err
	}
	var known strings.Builder
	for _, n := range f.nodes {
		fmt.Fprintln(&known, knownhosts.Line([]string{n.Address}, f.key.PublicKey()))
	}
	return errors.Join(
		os.WriteFile(f.path("key"), pem.EncodeToMemory(block), 0o600),
		os.WriteFile(f.path("key.pub"), ssh.MarshalAuthorizedKey(f.key.PublicKey()), 0o600),
		os.WriteFile(f.path("known_hosts"), []byte(known.String()), 0o600))
}

func (f *sshFleet) serve(ctx context.Context, nodes []target.Node) error {
	// Every client gets the same key exchange. OpenSSH's own would choose a slower one.
	general := fmt.Sprintf("HostKey %s\nAuthorizedKeysFile %[1]s.pub\nKexAlgorithms curve25519-sha256\n"+
		"MaxStartups 100\nPidFile none\nStrictModes no\nUsePAM no\nPasswordAuthentication no\n"+
		// sshd starts in the account's real home, whatever HOME says.
		"ForceCommand cd && eval \"$SSH_ORIGINAL_COMMAND\"\n", f.path("key"))
	var listen, homes strings.Builder
	for _, n := range nodes {
		fmt.Fprintf(&listen, "ListenAddress %s\n", n.Address)
		fmt.Fprintf(&homes, "Match LocalAddress %s\nSetEnv HOME=%s\n", n.ID, f.path(n.ID))
	}
	config := f.path(nodes[0].ID + ".conf")
	if err := os.WriteFile(config, []byte(general+listen.String()+homes.String()), 0o600); err != nil {
		return err
	}
	server := exec.CommandContext(ctx, "/usr/sbin/sshd", "-D", "-e", "-f", config)
	if err := server.Start(); err != nil {
		return fmt.Errorf("%w; install it with: apt-get install openssh-server", err)
	}
	f.servers = append(f.servers, server)
	for _, n := range nodes {
		for began := time.Now(); ; time.Sleep(10 * time.Millisecond) {
			conn, err := new(net.Dialer).DialContext(ctx, "tcp", n.Address)
			if err == nil {
				_ = conn.Close()
				break
			}
			if ctx.Err() != nil || time.Since(began) > time.Minute {
				return err
			}
		}
	}
	return nil
}

// round gives every node an empty home, calls run, and checks that each node
// ran the given number of steps, once each and in order.
func (f *sshFleet) round(steps int, run func() error) error {
	for _, n := range f.nodes {
		if err := errors.Join(os.RemoveAll(f.path(n.ID)), os.Mkdir(f.path(n.ID), 0o700)); err != nil {
			return err
		}
	}
	if err := run(); err != nil {
		return err
	}
	var want strings.Builder
	for i := range steps {
		fmt.Fprintln(&want, i)
	}
	for _, n := range f.nodes {
		if ran, _ := os.ReadFile(f.path(n.ID + "/ran")); string(ran) != want.String() {
			return fmt.Errorf("node %s ran %q, not %q", n.ID, ran, &want)
		}
	}
	return nil
}

// stepScript leaves a trace for round, and prints something to collect.
func stepScript(i int) string { return fmt.Sprintf(`echo %d >>"$HOME/ran"; echo done`, i) }

func (f *sshFleet) close() error {
	for _, server := range f.servers {
		_ = server.Process.Kill()
		_ = server.Wait()
	}
	return os.RemoveAll(f.dir)
}
