package integration_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/association"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/ssh"
	"github.com/fleetkit/fleetkit/internal/testenv"
	"github.com/fleetkit/fleetkit/ratecontrol"
	"github.com/fleetkit/fleetkit/target"
)

const (
	patchControllerEnv = "FLEETKIT_TEST_PATCH_CONTROLLER"
	patchSecret        = `s3cr3t'T0KEN "of\the repo`
	patchFile          = "mirror = internal\n"
)

// The moments in a step at which a controller can be killed.
const (
	beforeStep = "before"
	duringStep = "during"
	afterStep  = "after" // and before its result is stored
)

// patchSite is what a controller needs to know.
type patchSite struct {
	Dir           string
	Nodes         []target.Node
	SSH           struct{ KeyFiles, KnownHosts []string }
	Jump          string
	RebootTimeout time.Duration
	// Kills lists the moments at which the controller dies, once for each step of each node.
	Kills []string
}

func (s patchSite) spec() association.Spec {
	return association.Spec{
		Name: "patch", Target: target.Tag("env", "prod"), User: "root", Timeout: 2 * time.Minute,
		Waves: []association.Wave{{Size: ratecontrol.Count(1)}, {}}, MaxConcurrency: ratecontrol.Count(1),
		Steps: []association.Step{
			{Name: "drain", Call: "drain"},
			{Name: "file", File: &association.File{Source: "repo.conf", Path: "/home/repo.conf", Mode: 0o640, Owner: "app"}},
			{Name: "patch", Secrets: map[string]string{"TOKEN": "repo"}, Run: backend.Shell(
				"set -ex", `echo "$(id -un) $(cut -d' ' -f22 /proc/1/stat)" >>/home/patched`,
				`echo "using $TOKEN"`, `printf %s "$TOKEN" | sha256sum >/home/token.sum`,
				"cat /proc/[0-9]*/cmdline >/home/processes || true", "sleep 0.3", "cp /home/root/.fleetkit/commands/*.log /home")},
			{Name: "reboot", Reboot: true, Timeout: s.RebootTimeout},
			{Name: "check", Interval: time.Second, Check: backend.Shell(
				`[ -e /home/checked ] || { echo >/home/checked; exit 1; }`,
				`[ "$(cat /home/patched)" != "root $(cut -d' ' -f22 /proc/1/stat)" ]`)},
			{Name: "undrain", Call: "undrain", When: association.Always},
		},
	}
}

// dying keeps two goroutines from using up two moments with one death.
var dying sync.Mutex

// dieAt kills this process the first time that it comes to a moment of a step.
func (s patchSite) dieAt(moment, node, step string) {
	dying.Lock()
	defer dying.Unlock()
	for _, kill := range s.Kills {
		if kill == moment && os.Mkdir(filepath.Join(s.Dir, "kills", node+" "+step+" "+moment), 0o700) == nil {
			_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
			select {}
		}
	}
}

// balance is the load balancer: it appends each call to a file.
func (s patchSite) balance(_ context.Context, call association.Call) error {
	s.dieAt(beforeStep, call.Node.ID, call.Step)
	log, err := os.OpenFile(filepath.Join(s.Dir, "balancer"), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	fmt.Fprintln(log, call.Step, call.Node.ID)
	s.dieAt(duringStep, call.Node.ID, call.Step)
	return log.Close()
}

// dyingExecutor kills the controller around the commands that it passes on.
type dyingExecutor struct {
	*ssh.Executor
	site patchSite
}

func (e dyingExecutor) Resume(ctx context.Context, cmd backend.Command) (backend.Result, error) {
	step := "check"
	switch {
	case cmd.File != nil:
		step = "file"
	case cmd.Reboot:
		step = "reboot"
	case len(cmd.Secrets) > 0:
		step = "patch"
	}
	e.site.dieAt(beforeStep, cmd.Node.ID, step)
	die := func() { e.site.dieAt(duringStep, cmd.Node.ID, step) }
	if cmd.File != nil {
		file, open := *cmd.File, cmd.File.Open
		file.SHA256, _ = file.Copy(ctx, io.Discard)
		cmd.File, file.Open = &file, func(ctx context.Context) (io.ReadCloser, error) {
			die() // The node is waiting for the content.
			return open(ctx)
		}
	}
	watching, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		// Output can be followed as soon as the command has started.
		for cmd.File == nil && watching.Err() == nil {
			_ = e.Follow(watching, cmd, onWrite(die))
			time.Sleep(20 * time.Millisecond)
		}
	}()
	result, err := e.Executor.Resume(ctx, cmd)
	die()
	e.site.dieAt(afterStep, cmd.Node.ID, step)
	return result, err
}

type onWrite func()

func (f onWrite) Write(p []byte) (int, error) { f(); return len(p), nil }

// TestPatchController is the process that the patch tests start, and kill. It
// prints its log and events and, once the rollout has ended, saves the results.
func TestPatchController(t *testing.T) {
	var site patchSite
	if json.Unmarshal([]byte(os.Getenv(patchControllerEnv)), &site) != nil {
		t.Skip("the patch tests run this in a process of its own")
	}
	executor, err := ssh.New(ssh.Config{
		ConfigFile: "none", User: "deploy", KeyFiles: site.SSH.KeyFiles, KnownHosts: site.SSH.KnownHosts,
		ProxyJump: site.Jump, RebootCommand: testenv.RebootMachine,
	})
	require.NoError(t, err)
	defer func() { _ = executor.Close() }()
	config := association.Config{
		Store: openBolt(t, filepath.Join(site.Dir, "store")), Inventory: backend.Listing{Nodes: site.Nodes},
		Executor: executor,
		Funcs:    map[string]association.Func{"drain": site.balance, "undrain": site.balance},
		Files:    fstest.MapFS{"repo.conf": {Data: []byte(patchFile)}},
		Secrets:  func(context.Context, string, target.Node) (string, error) { return patchSecret, nil },
		Logger:   slog.New(slog.NewTextHandler(os.Stdout, &slog.HandlerOptions{Level: slog.LevelDebug})),
		OnEvent:  func(e fleetkit.Event) { fmt.Printf("%+v\n", e) },
	}
	if len(site.Kills) > 0 {
		config.Executor = dyingExecutor{executor, site}
	}
	manager, err := association.New(config)
	require.NoError(t, err)
	ctx, stop := context.WithCancel(t.Context())
	stopped := make(chan error)
	go func() { stopped <- manager.Run(ctx) }()
	defer func() { stop(); <-stopped }()

	require.NoError(t, manager.Put(ctx, site.spec()))
	_, err = manager.Wait(ctx, "patch", association.Latest)
	require.NoError(t, err)
	var results []association.NodeResult
	for _, node := range site.Nodes {
		result, err := manager.LastResult(ctx, "patch", node.ID)
		require.NoError(t, err)
		results = append(results, result)
	}
	text, err := json.Marshal(results)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(site.Dir, "results"), text, 0o600))
}
