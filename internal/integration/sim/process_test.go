package sim_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/benbjohnson/clock"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/association"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/fleet"
	"github.com/fleetkit/fleetkit/internal/idle"
	"github.com/fleetkit/fleetkit/scaling"
)

var errDead = errors.New("the process has crashed")

// host is a machine that runs one replica, and has a clock of its own.
type host struct {
	name       string
	skew, jump time.Duration
	process    *process // nil while it is down
	upAt       time.Time
	starts     int
}

func (h *host) offset() time.Duration { return h.skew + h.jump }

type hostClock struct {
	clock.Clock
	host *host
}

func (c hostClock) Now() time.Time                  { return time.Now().Add(c.host.offset()) }
func (c hostClock) Since(t time.Time) time.Duration { return c.Now().Sub(t) }
func (c hostClock) Until(t time.Time) time.Duration { return t.Sub(c.Now()) }

// process is one life of a replica. It reaches the world only through wrappers
// that stop at each point, so once it is dead it has no effect.
type process struct {
	sim  *sim
	host *host
	name string
	life context.Context
	kill context.CancelFunc
	// work is the host's own context, which a clean shutdown ends first.
	work context.Context
	stop context.CancelFunc

	fleet           *fleet.Manager
	setup, rollouts *association.Manager
	scaler          *scaling.Scaler

	// resumed is not nil during a pause, and is closed at resumeAt.
	resumed  chan struct{}
	resumeAt time.Time
	// After fuse more points, blow is called.
	fuse int
	blow func(where string)
	// executing counts its plain commands, which may outlast their context.
	executing int
	// cutOff means that its fleet manager last found the store unreachable.
	// inOutage means that it has done so since cutOffAt, and for more than a blip.
	cutOff, inOutage bool
	cutOffAt         time.Time
	// sampled is when it last asked for the queue's metric, and newest is the
	// time of the newest sample that it has had.
	sampled, newest time.Time

	mu     sync.Mutex
	events [4][]fleetkit.Event // by manager, because each has its own goroutine
}

func (s *sim) newProcess(h *host, faultless bool) *process {
	h.starts++
	p := &process{sim: s, host: h, name: fmt.Sprint(h.name, h.starts)}
	p.life, p.kill = context.WithCancel(context.Background())
	p.work, p.stop = context.WithCancel(p.life)
	var (
		clk        = hostClock{s.world.Clock, h}
		log        = slog.New(slog.NewTextHandler(p, &slog.HandlerOptions{Level: slog.LevelError}))
		seed       = s.seed<<16 | uint64(h.name[0])<<8 | uint64(h.starts)
		main, side = p.connect(s.main), p.connect(s.side)
		executors  = []backend.Executor{resumer{executor{p}}, executor{p}}
		errs       [4]error
	)
	if faultless {
		main, side = s.main.Store, s.side.Store
	}
	if s.swapped {
		executors[0], executors[1] = executors[1], executors[0]
	}
	p.fleet, errs[0] = fleet.New(fleet.Config{
		Compute: p.compute(), Store: main, Clock: clk, Logger: log, Seed: seed, OnEvent: p.listener(0), PollInterval: 20 * time.Second,
		Hooks: map[string]fleet.HookFunc{"configure": p.configure, "drain": p.drain},
	})
	p.setup, errs[1] = association.New(association.Config{
		Inventory: p.fleet, Executor: executors[0], Store: main, Clock: clk, Logger: log, Seed: seed, OnEvent: p.listener(1),
	})
	p.rollouts, errs[2] = association.New(association.Config{
		Inventory: p.nodes(), Executor: executors[1], Store: side, Clock: clk, Logger: log, Seed: ^seed, OnEvent: p.listener(2),
		Funcs: map[string]association.Func{"balancer": p.balance}, Files: files,
	})
	p.scaler, errs[3] = scaling.New(scaling.Config{
		Resources: resources{p}, Metrics: metrics{p}, Store: main, Clock: clk, Logger: log, Seed: seed, OnEvent: p.listener(3),
	})
	require.NoError(s.t, errors.Join(errs[:]...))
	return p
}

// configure is the pool's launch hook.
func (p *process) configure(ctx context.Context, in fleet.Instance, hook fleet.Hook) error {
	return p.setup.Apply(ctx, in.ID, hook.Args...)
}

// drain is a terminate hook that takes a while.
func (p *process) drain(ctx context.Context, _ fleet.Instance, _ fleet.Hook) error {
	p.sim.sleep(ctx, 5*time.Second)
	return ctx.Err()
}

func (p *process) managers() []memory.Manager {
	return []memory.Manager{stepper{p, p.fleet}, stepper{p, p.setup}, stepper{p, p.rollouts}, stepper{p, p.scaler}}
}

// stepper steps a manager for as long as its process lives and is not paused.
type stepper struct {
	p       *process
	manager memory.Manager
}

func (m stepper) Reconcile(ctx context.Context) (time.Time, error) {
	s := m.p.sim
	if s.rounds++; s.rounds > maxRounds {
		s.fail(6, "the managers go round without end, while no time passes")
	} else if m.p.resumed == nil {
		_, _ = m.manager.Reconcile(within(m.p.work, ctx)) // Errors are expected, and are logged.
	}
	return time.Time{}, nil
}

// Write receives the managers' error log, where a recovered panic would show.
func (p *process) Write(line []byte) (int, error) {
	if bytes.Contains(line, []byte("panic")) || bytes.Contains(line, []byte(fleetkit.ErrUnreadable.Error())) {
		p.sim.fail(6, "%s logged %s", p.name, line)
	}
	return len(line), nil
}

func (p *process) listener(manager int) func(fleetkit.Event) {
	return func(e fleetkit.Event) {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.events[manager] = append(p.events[manager], e)
	}
}

// readEvents adds the events to the trace. They are evidence only of what was reported.
func (s *sim) readEvents() {
	for _, p := range append(s.processes(), s.fallen...) {
		p.mu.Lock()
		for i, events := range p.events {
			for _, e := range events {
				s.note("%s says of %s: %s", p.name, e.Name, e.Message)
				if stalled, ok := e.Detail.(fleetkit.Stalled); ok && strings.Contains(stalled.Err.Error(), errDenied.Error()) {
					s.denialReported = true
				}
				if unknown, ok := e.Detail.(fleetkit.UnknownInstances); ok {
					for _, id := range unknown.IDs {
						s.machine(id).reported = true
					}
				}
			}
			p.events[i] = nil
		}
		p.mu.Unlock()
	}
	s.fallen = nil
}

func (p *process) dead() bool { return p.life.Err() != nil }

// point marks the moment before or after a write or a call, at which the
// process may crash or be paused.
func (p *process) point(when, kind string) {
	s := p.sim
	if p.dead() || !s.stormy {
		return
	}
	s.stormPoints[kind]++
	if s.points++; s.points == s.crashAt {
		s.crash(p, when+" "+kind)
	}
	if p.fuse--; p.fuse == 0 {
		p.blow(when + " " + kind)
	}
}

// awake waits out a pause, and fails if the process is dead.
func (p *process) awake(ctx context.Context) error {
	for p.resumed != nil && !p.dead() {
		_ = idle.Wait(within(p.life, ctx), nil, p.resumed, time.Time{}) // The loop checks.
	}
	if p.dead() {
		return errDead
	}
	return nil
}

// reach makes one call to a backend, between two points.
func reach[T any](ctx context.Context, p *process, kind string, call func() (T, error)) (none T, err error) {
	p.point("before", kind)
	if err := p.awake(ctx); err != nil {
		return none, err
	}
	result, err := call()
	p.point("after", kind)
	if err := p.awake(ctx); err != nil {
		return none, err
	}
	return result, err
}

// do is reach for a call that returns only an error.
func (p *process) do(ctx context.Context, kind string, call func() error) error {
	_, err := reach(ctx, p, kind, func() (struct{}, error) { return struct{}{}, call() })
	return err
}

// within returns a context that ends with life, and has the values by which
// the world schedules the goroutine of task.
func within(life, task context.Context) context.Context { return joined{life, task} }

type joined struct {
	context.Context
	task context.Context
}

func (j joined) Value(key any) any {
	if value := j.Context.Value(key); value != nil {
		return value
	}
	return j.task.Value(key)
}
