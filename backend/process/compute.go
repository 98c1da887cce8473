//go:build linux || darwin

package process

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
)

// ComputeConfig configures [NewCompute].
type ComputeConfig struct {
	// Dir is required. Instances are recorded in its subdirectory "instances".
	// Give the same one after a restart, or they are not found again.
	Dir string
	// Command is required. It is the program that each instance runs, and its
	// arguments; it must stay in the foreground. Its output is discarded. It has
	// the host program's environment, and FLEETKIT_NODE_ID, FLEETKIT_ZONE,
	// FLEETKIT_TYPE, FLEETKIT_TEMPLATE and FLEETKIT_TEMPLATE_VERSION.
	Command []string
	// MaxInstances is how many instances Dir may hold. Past it, launches fail
	// with [backend.ErrNoCapacity]. The default is 1000.
	MaxInstances int
	// StopTimeout is how long an instance has between SIGTERM and SIGKILL. The
	// default is 5 seconds.
	StopTimeout time.Duration
}

// NewCompute returns a Compute whose instances are processes. Any zone, type
// and market is accepted, as a label. An instance's Address is its process ID.
// One whose program has exited is [backend.Stopped] until it is terminated.
// Terminate returns once the process is gone, and kills its group with it.
func NewCompute(cfg ComputeConfig) (backend.Compute, error) {
	switch {
	case len(cfg.Command) == 0:
		return nil, fleetkit.Invalid("Command", "is required")
	case cfg.MaxInstances < 0:
		return nil, fleetkit.Invalid("MaxInstances", "must not be negative")
	case cfg.StopTimeout < 0:
		return nil, fleetkit.Invalid("StopTimeout", "must not be negative")
	}
	if _, err := exec.LookPath(cfg.Command[0]); err != nil {
		return nil, &fleetkit.FieldError{Field: "Command", Err: err}
	}
	records, err := openRecords(cfg.Dir)
	if err != nil {
		return nil, err
	}
	return backend.NewKeyed(&provider{
		records:     records,
		command:     slices.Clone(cfg.Command),
		most:        cmp.Or(cfg.MaxInstances, 1000),
		stopTimeout: cmp.Or(cfg.StopTimeout, 5*time.Second),
	}, backend.KeyedOptions{}), nil
}

type provider struct {
	records     records
	command     []string
	most        int
	stopTimeout time.Duration
}

// gate waits for the end of its input, which comes when the launcher is done
// or dead, and then becomes the program only if its record was written.
const gate = `read -r _; [ -e "$1" ] && shift && exec "$@" </dev/null`

func (p *provider) Create(ctx context.Context, req backend.CreateRequest) (backend.Instance, error) {
	unlock, err := p.records.lock(ctx)
	if err != nil {
		return backend.Instance{}, err
	}
	defer unlock()
	names, err := p.records.names()
	switch {
	case err != nil:
		return backend.Instance{}, err
	case slices.ContainsFunc(names, func(n name) bool { return n.key == req.Key }):
		return backend.Instance{}, fleetkit.ErrExists
	case len(names) >= p.most:
		return backend.Instance{}, fmt.Errorf("%w: MaxInstances is %d", backend.ErrNoCapacity, p.most)
	}

	n := name{key: req.Key, id: "p-" + strings.ToLower(rand.Text()[:13])}
	args := append([]string{"-c", gate, "sh", p.records.path(n)}, p.command...)
	cmd := exec.CommandContext(context.WithoutCancel(ctx), "/bin/sh", args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Env = append(os.Environ(), idVariable(n.id), "FLEETKIT_ZONE="+req.Zone, "FLEETKIT_TYPE="+req.Type,
		"FLEETKIT_TEMPLATE="+req.Template.ID, "FLEETKIT_TEMPLATE_VERSION="+req.Template.Version)
	hold, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return backend.Instance{}, fmt.Errorf("%w: %w", backend.ErrNoCapacity, err)
	}
	r := record{Process: identity{PID: cmd.Process.Pid}, Instance: backend.Instance{
		ID: n.id, State: backend.Running, Address: strconv.Itoa(cmd.Process.Pid),
		Zone: req.Zone, Subnet: req.Subnet, Type: req.Type, Market: req.Market, Tags: req.Tags,
	}}
	if r.Process.Birth, _, err = inspect(r.Process.PID); err == nil {
		err = p.records.write(n, r)
	}
	_ = hold.Close()
	if err != nil {
		_ = cmd.Wait() // The gate exits.
		return backend.Instance{}, err
	}
	// No goroutine waits for it: it is reaped when it is next looked at.
	return r.Instance, cmd.Process.Release()
}

func idVariable(id string) string { return "FLEETKIT_NODE_ID=" + id }

func (p *provider) List(_ context.Context, filter backend.Filter) ([]backend.Instance, error) {
	found, err := p.records.read(filter.IDs)
	if err != nil {
		return nil, err
	}
	var instances []backend.Instance
	for _, r := range found {
		if !r.Instance.HasTags(filter.Tags) {
			continue
		}
		if alive, err := r.Process.alive(); err != nil {
			return nil, err
		} else if !alive {
			r.Instance.State = backend.Stopped
		}
		instances = append(instances, r.Instance)
	}
	return instances, nil
}

func (p *provider) Delete(ctx context.Context, id string) error {
	found, err := p.records.read([]string{id})
	if err != nil || len(found) == 0 {
		return err
	}
	if err := found[0].Process.stop(ctx, p.stopTimeout, idVariable(id)); err != nil {
		return err
	}
	return p.records.remove(found[0].name)
}
