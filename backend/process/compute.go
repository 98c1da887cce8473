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
	"time"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/internal/check"
)

// ComputeConfig configures [NewCompute].
type ComputeConfig struct {
	// Dir is required. Instances are recorded in its subdirectory "instances". Give
	// the same one after a restart, or they are not found again. Programs on one
	// machine and PID namespace may share it.
	Dir string
	// Command is required. It is the program that each instance runs, and its
	// arguments; it must stay in the foreground. It has the host program's
	// environment, that of Env, and FLEETKIT_NODE_ID, FLEETKIT_ZONE,
	// FLEETKIT_TYPE, FLEETKIT_TEMPLATE and FLEETKIT_TEMPLATE_VERSION.
	Command []string
	// Env, if set, returns more variables for the instance that will have the
	// given ID. It is the place for secrets: they are never stored, nor put on
	// a command line. It is called concurrently, and now and then for an
	// instance that does not start after all. After an error the launch is
	// tried again, unless the error wraps [backend.ErrPermanent].
	Env func(ctx context.Context, id string, req backend.CreateRequest) (map[string]string, error)
	// MaxInstances is how many instances Dir may hold. Past it, launches fail
	// with [backend.ErrQuota]. The default is 1000.
	MaxInstances int
	// MaxLog is the most bytes of output and errors kept for each instance. The
	// latest are in Dir/instance-logs/ID.log, and those before them in ID.log.1.
	// The last 100 instances to be terminated keep their logs. The default is
	// 1 MiB, and the least is 64 KiB.
	MaxLog int
	// StopTimeout is how long an instance has between SIGTERM and SIGKILL. The
	// default is 5 seconds. The signals go to its process group. If the program
	// exited earlier, the rest of the group is killed only if one of them still
	// shows the instance's FLEETKIT_NODE_ID, which macOS hides for system programs
	// such as /bin/sh.
	StopTimeout time.Duration
}

// NewCompute returns a Compute whose instances are processes. Any zone, type
// and market is accepted, as a label. An instance's Address is its process ID.
// One whose program has exited is [backend.Stopped] until it is terminated,
// with the exit status as its Reason. Terminate returns once the process is
// gone, and kills its group with it.
//
// The result is also a [backend.InstanceWatcher], a [backend.Retagger] and a
// [backend.Identifier], whose identity lasts as long as Dir does.
func NewCompute(cfg ComputeConfig) (backend.Compute, error) {
	cfg.Command = slices.Clone(cfg.Command)
	cfg.MaxInstances = cmp.Or(cfg.MaxInstances, 1000)
	cfg.MaxLog = cmp.Or(cfg.MaxLog, 1<<20)
	cfg.StopTimeout = cmp.Or(cfg.StopTimeout, 5*time.Second)
	if err := cmp.Or(
		check.That(len(cfg.Command) > 0, "Command", "is required"),
		check.That(cfg.MaxInstances > 0, "MaxInstances", "must not be negative"),
		check.Range("MaxLog", cfg.MaxLog, 64<<10, 1<<30),
		check.That(cfg.StopTimeout > 0, "StopTimeout", "must not be negative"),
	); err != nil {
		return nil, err
	}
	if _, err := exec.LookPath(cfg.Command[0]); err != nil {
		return nil, check.Under("Command", err)
	}
	recordDir, err := privateDir(cfg.Dir, "instances")
	if err != nil {
		return nil, err
	}
	logDir, err := privateDir(cfg.Dir, "instance-logs")
	if err != nil {
		return nil, err
	}
	p := &provider{cfg: cfg, records: newRecords(recordDir), logs: logs(logDir)}
	return compute{backend.NewKeyed(p, backend.KeyedOptions{}), p.records}, nil
}

type provider struct {
	cfg     ComputeConfig
	records *records
	logs    logs
}

func (p *provider) Create(ctx context.Context, req backend.CreateRequest) (backend.Instance, error) {
	// Checking before the lock, too, saves making secrets that cannot be used.
	if err := p.checkRoom(req.Key); err != nil {
		return backend.Instance{}, err
	}
	n := name{key: req.Key, id: "p-" + strings.ToLower(rand.Text()[:13])}
	env, err := p.environment(ctx, n.id, req)
	if err != nil {
		return backend.Instance{}, err
	}
	pending, err := p.prepare(ctx, n, env)
	if err != nil {
		return backend.Instance{}, err
	}
	r := record{name: n, Process: pending.program, Supervisor: pending.supervisor, Instance: backend.Instance{
		ID: n.id, State: backend.Running, Address: strconv.Itoa(pending.program.PID),
		Zone: req.Zone, Subnet: req.Subnet, Type: req.Type, Market: req.Market, Tags: req.Tags,
	}}
	err = p.records.locked(ctx, func() error {
		if err := p.checkRoom(req.Key); err != nil {
			return err
		}
		return p.records.write(r)
	})
	if err != nil {
		pending.abort()
		_ = os.Remove(p.logs.path(n.id))
		return backend.Instance{}, err
	}
	return r.Instance, pending.start()
}

// checkRoom returns the reason why no instance can be created under key, or nil.
func (p *provider) checkRoom(key string) error {
	names, err := p.records.names()
	switch {
	case err != nil:
		return err
	case slices.ContainsFunc(names, func(n name) bool { return n.key == key }):
		return fleetkit.ErrExists
	case len(names) >= p.cfg.MaxInstances:
		return fmt.Errorf("%w: MaxInstances is %d", backend.ErrQuota, p.cfg.MaxInstances)
	}
	return nil
}

func (p *provider) List(ctx context.Context, filter backend.Filter) ([]backend.Instance, error) {
	found, err := p.records.read(filter.IDs)
	if err != nil {
		return nil, err
	}
	var instances []backend.Instance
	for _, r := range found {
		if !r.Instance.HasTags(filter.Tags) {
			continue
		}
		alive, err := r.Process.alive()
		if err == nil && !alive {
			r.Instance.State = backend.Stopped
			r.Instance.Reason, err = p.exitReason(ctx, r)
		}
		if err != nil {
			return nil, err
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
	if err := found[0].Process.stop(ctx, p.cfg.StopTimeout, idVariable(id)); err != nil {
		return err
	}
	if err := stopSupervisor(ctx, found[0].Supervisor); err != nil {
		return err
	}
	now := time.Now()
	_ = os.Chtimes(p.logs.path(id), now, now) // logs are pruned in the order of these times
	if err := p.records.locked(ctx, func() error { return p.records.remove(found[0].name) }); err != nil {
		return err
	}
	names, err := p.records.names()
	if err == nil {
		p.logs.prune(names)
	}
	return err
}
