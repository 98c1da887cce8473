package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	gossh "golang.org/x/crypto/ssh"
	"golang.org/x/sync/errgroup"

	"github.com/fleetkit/fleetkit/association"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/bolt"
	"github.com/fleetkit/fleetkit/backend/ssh"
	"github.com/fleetkit/fleetkit/ratecontrol"
	"github.com/fleetkit/fleetkit/target"
)

const sshConcurrency = 50

// sshPeer is something to compare a rollout over SSH with.
type sshPeer struct {
	name   string
	rounds int
	run    func(f *sshFleet, ctx context.Context, steps int, timed func(func())) error
}

var (
	ansible  = sshPeer{"ansible-core's shell, with pipelining and ControlPersist", 1, (*sshFleet).runAnsible}
	bareLoop = sshPeer{"a bare x/crypto/ssh loop (which stores nothing, and loses a command with its connection)", 3, (*sshFleet).runBare}
)

// sshRow returns a row in which every node runs some one-line scripts, from cold connections.
func sshRow(steps int, peer sshPeer) func(context.Context, int) (float64, []figure, error) {
	return func(ctx context.Context, size int) (_ float64, _ []figure, err error) {
		f, err := startSSHFleet(ctx, max(size, 1))
		if err != nil {
			return 0, nil, err
		}
		defer func() { err = errors.Join(err, f.close()) }()
		side := func(p sshPeer) contender {
			return contender{p.name, func(timed func(func())) error {
				return f.round(steps, func() error { return p.run(f, ctx, steps, timed) })
			}}
		}
		return race(ctx, peer.rounds, len(f.nodes), time.Millisecond, side(sshPeer{name: "fleetkit", run: (*sshFleet).runFleetkit}), side(peer))
	}
}

// runFleetkit is timed until every result is on disk and forgotten on its node.
func (f *sshFleet) runFleetkit(ctx context.Context, steps int, timed func(func())) error {
	store, err := bolt.Open(f.path(f.nodes[0].ID + "/bolt"))
	if err != nil {
		return err
	}
	defer store.Close()
	executor, err := ssh.New(ssh.Config{ConfigFile: "none", KeyFiles: []string{f.path("key")}, KnownHosts: []string{f.path("known_hosts")},
		Timeout: time.Minute, Dir: ".fleetkit"})
	if err != nil {
		return err
	}
	defer executor.Close() //nolint:errcheck // It cannot fail.
	manager, err := association.New(association.Config{Store: store, Executor: executor, Inventory: backend.Listing{Nodes: f.nodes}})
	if err != nil {
		return err
	}
	spec := association.Spec{Name: "rollout", Target: target.Tag("env", "prod"), MaxConcurrency: ratecontrol.Count(sshConcurrency)}
	for i := range steps {
		spec.Steps = append(spec.Steps, association.Step{Name: fmt.Sprint("step-", i), Run: backend.Shell(stepScript(i))})
	}
	if steps == 1 {
		spec.Document, spec.Steps = spec.Steps[0].Run, nil
	}
	timed(func() {
		running, stop := context.WithCancel(ctx)
		var done sync.WaitGroup
		done.Go(func() { _ = manager.Run(running) })
		defer done.Wait()
		defer stop()
		if err = manager.Put(ctx, spec); err == nil {
			_, err = manager.Wait(ctx, spec.Name, association.Latest)
		}
	})
	for _, n := range f.nodes {
		result, readErr := manager.LastResult(ctx, spec.Name, n.ID)
		if err == nil && result.State != association.NodeSucceeded {
			err = errors.Join(readErr, fmt.Errorf("node %s: %s: %s", n.ID, result.State, result.Reason))
		}
	}
	return err
}

func (f *sshFleet) runBare(_ context.Context, steps int, timed func(func())) (err error) {
	config := &gossh.ClientConfig{User: f.user, Auth: []gossh.AuthMethod{gossh.PublicKeys(f.key)}, HostKeyCallback: gossh.FixedHostKey(f.key.PublicKey())}
	visit := func(address string) error {
		client, err := gossh.Dial("tcp", address, config)
		if err != nil {
			return err
		}
		defer client.Close() //nolint:errcheck // The work is done.
		for i := range steps {
			session, err := client.NewSession()
			if err != nil {
				return err
			}
			if _, err := session.CombinedOutput(stepScript(i)); err != nil {
				return err
			}
		}
		return nil
	}
	timed(func() {
		var nodes errgroup.Group
		nodes.SetLimit(sshConcurrency)
		for _, n := range f.nodes {
			nodes.Go(func() error { return visit(n.Address) })
		}
		err = nodes.Wait()
	})
	return err
}

// runAnsible spares it the gathering of facts and the search for Python.
func (f *sshFleet) runAnsible(ctx context.Context, steps int, timed func(func())) error {
	var hosts, play strings.Builder
	for _, n := range f.nodes {
		fmt.Fprintln(&hosts, n.Address)
	}
	play.WriteString("- hosts: all\n  gather_facts: false\n  tasks:\n")
	for i := range steps {
		fmt.Fprintf(&play, "  - shell: %s\n", stepScript(i))
	}
	config := fmt.Sprintf(`[defaults]
forks = %d
timeout = 120
remote_user = %s
interpreter_python = /usr/bin/python3
local_tmp = %[3]s/ansible
remote_tmp = %[3]s/ansible
[ssh_connection]
pipelining = true
control_path_dir = %[3]s/sockets
ssh_args = -F none -i %[3]s/key -o IdentitiesOnly=yes -o UserKnownHostsFile=%[3]s/known_hosts -o ControlMaster=auto -o ControlPersist=10m
`, sshConcurrency, f.user, f.dir)
	for name, text := range map[string]string{"hosts": hosts.String(), "play.yml": play.String(), "ansible.cfg": config} {
		if err := os.WriteFile(f.path(name), []byte(text), 0o600); err != nil {
			return err
		}
	}
	defer func() {
		sockets, _ := filepath.Glob(f.path("sockets/*"))
		for _, socket := range sockets {
			_ = exec.CommandContext(context.WithoutCancel(ctx), "ssh", "-F", "none", "-S", socket, "-O", "exit", "node").Run()
		}
	}()
	cmd := exec.CommandContext(ctx, "ansible-playbook", "-i", "hosts", "play.yml")
	cmd.Dir, cmd.Env = f.dir, append(os.Environ(), "HOME="+f.dir, "ANSIBLE_CONFIG="+f.path("ansible.cfg"), "LC_ALL=C.UTF-8")
	var output []byte
	var err error
	timed(func() { output, err = cmd.CombinedOutput() })
	if err != nil {
		return fmt.Errorf("%w (it comes from: apt-get install ansible-core)\n%s", err, output)
	}
	return nil
}
