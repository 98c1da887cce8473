package memory

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/fleetkit/fleetkit/backend"
)

// Compute is a simulated provider: a [backend.Compute] with every extra. To
// test without the extras, wrap it as struct{ backend.Compute }.
//
// IDs count up from i-000001, and instances are listed in that order. A
// terminated one is listed for an hour. The instances of one launch share a
// Tags map, which callers must not modify.
type Compute struct {
	w         *World
	types     map[typeInZone]Type
	tokens    map[string]*launch
	all       bucket
	byID      map[string]*instance
	byTag     map[tag]*bucket
	inUse     map[typeInZone]int // booting or running
	active    int                // the sum of inUse
	live      int                // not terminated
	peak      int
	launched  int
	impaired  map[string]bool
	notices   []backend.Interruption
	identity  string
	watches   []*instanceWatch
	scheduled timeline // when instances will change
}

var (
	_ backend.Compute            = (*Compute)(nil)
	_ backend.Pricer             = (*Compute)(nil)
	_ backend.Stopper            = (*Compute)(nil)
	_ backend.HealthChecker      = (*Compute)(nil)
	_ backend.InterruptionSource = (*Compute)(nil)
	_ backend.SubnetMapper       = (*Compute)(nil)
	_ backend.Identifier         = (*Compute)(nil)
	_ backend.InstanceWatcher    = (*Compute)(nil)
	_ backend.Retagger           = (*Compute)(nil)
)

func newCompute(w *World) *Compute {
	c := &Compute{
		w:        w,
		identity: "memory",
		types:    map[typeInZone]Type{},
		tokens:   map[string]*launch{},
		byID:     map[string]*instance{},
		byTag:    map[tag]*bucket{},
		inUse:    map[typeInZone]int{},
		impaired: map[string]bool{},
	}
	for _, t := range w.cfg.Types {
		c.types[typeInZone{t.Name, t.Zone}] = t
	}
	return c
}

// Traits returns [Config.Staleness] and [Config.TokenLifetime].
func (c *Compute) Traits() backend.Traits {
	return backend.Traits{Staleness: c.w.cfg.Staleness, TokenLifetime: c.w.cfg.TokenLifetime}
}

// List implements [backend.Compute].
func (c *Compute) List(ctx context.Context, filter backend.Filter) ([]backend.Instance, error) {
	call := &Call{Op: OpList, Subjects: slices.Clone(filter.IDs)}
	tags := maps.Clone(filter.Tags)
	return serve(ctx, c.w, call, func() ([]backend.Instance, error) {
		lag := c.w.cfg.Staleness
		if f := c.w.strike(lateListing, call); f != nil {
			lag = f.span
		}
		then := c.w.now.Add(-lag)
		candidates := c.candidates(tags, call.Subjects)
		found := make([]backend.Instance, 0, len(candidates))
		for _, in := range candidates {
			if seen, ok := in.asOf(then); ok && in.identity == c.identity && in.HasTags(tags) {
				found = append(found, seen)
			}
		}
		return truncate(c.w, call, found), nil
	})
}

// Terminate implements [backend.Compute]. It takes no time.
func (c *Compute) Terminate(ctx context.Context, ids []string) error {
	return c.change(ctx, OpTerminate, ids, func(instances []*instance) error {
		c.moveAll(instances, backend.Terminated)
		return nil
	})
}

// Stop implements [backend.Stopper]. It takes no time, and frees capacity.
func (c *Compute) Stop(ctx context.Context, ids []string) error {
	return c.change(ctx, OpStop, ids, func(instances []*instance) error {
		c.moveAll(instances, backend.Stopped)
		return nil
	})
}

// Start implements [backend.Stopper]. It starts all of the instances or none.
func (c *Compute) Start(ctx context.Context, ids []string) error {
	return c.change(ctx, OpStart, ids, func(instances []*instance) error {
		stopped := slices.DeleteFunc(instances, func(in *instance) bool { return in.State != backend.Stopped })
		wanted := map[typeInZone]int{}
		for _, in := range stopped {
			wanted[in.place()]++
			if wanted[in.place()] > c.room(in.place()) || c.w.strike(noCapacity, in.subject()) != nil {
				return errNoRoom(in.place())
			}
		}
		if len(stopped) > c.quotaLeft() {
			return errQuota
		}
		for _, in := range stopped {
			c.boot(in)
		}
		return nil
	})
}

func (c *Compute) change(ctx context.Context, op Op, ids []string, apply func([]*instance) error) error {
	call := &Call{Op: op, Subjects: slices.Clone(ids)}
	return perform(ctx, c.w, call, func() error { return apply(c.lookupOwn(call.Subjects)) })
}

// Instances returns the truth about the instances that are in one of the given
// states or, if none is given, that are not terminated. No fault affects it.
func (c *Compute) Instances(states ...backend.InstanceState) []backend.Instance {
	defer c.w.lock()()
	var found []backend.Instance
	for _, in := range c.all.instances {
		if !in.expired && (slices.Contains(states, in.State) || len(states) == 0 && in.State != backend.Terminated) {
			found = append(found, in.Instance)
		}
	}
	return found
}

// Instance returns the truth about one instance, if it is still listed.
func (c *Compute) Instance(id string) (backend.Instance, bool) {
	defer c.w.lock()()
	if in := c.byID[id]; in != nil {
		return in.Instance, true
	}
	return backend.Instance{}, false
}

// Launched returns how many instances were ever launched.
func (c *Compute) Launched() int {
	defer c.w.lock()()
	return c.launched
}

// Peak returns the most instances that existed at once, stopped ones included.
func (c *Compute) Peak() int {
	defer c.w.lock()()
	return c.peak
}

// Kill terminates instances behind their owner's back.
func (c *Compute) Kill(ids ...string) {
	defer c.w.lock()()
	c.moveAll(c.lookup(ids), backend.Terminated)
}

// PowerOff stops instances, as if they had shut themselves down.
func (c *Compute) PowerOff(ids ...string) {
	defer c.w.lock()()
	c.moveAll(c.lookup(ids), backend.Stopped)
}

// LoseZone kills every instance in a zone, and leaves it without capacity
// until [World.Heal].
func (c *Compute) LoseZone(zone string) {
	defer c.w.lock()()
	c.w.inject(NoCapacity().In(zone))
	for _, in := range c.all.instances {
		if in.Zone == zone {
			c.move(in, backend.Terminated)
		}
	}
}

// Impair makes instances fail their health checks until [World.Heal].
func (c *Compute) Impair(ids ...string) {
	defer c.w.lock()()
	for _, in := range c.lookup(ids) {
		c.impaired[in.ID] = true
	}
}

// Impaired implements [backend.HealthChecker].
func (c *Compute) Impaired(ctx context.Context, ids []string) ([]string, error) {
	call := &Call{Op: OpImpaired, Subjects: slices.Clone(ids)}
	return serve(ctx, c.w, call, func() (impaired []string, _ error) {
		for _, id := range call.Subjects {
			if c.impaired[id] && c.byID[id].State == backend.Running {
				impaired = append(impaired, id)
			}
		}
		return impaired, nil
	})
}

// Reclaim issues interruption notices, and kills the instances once the notice
// period has passed.
func (c *Compute) Reclaim(notice time.Duration, ids ...string) {
	defer c.w.lock()()
	for _, in := range c.lookup(ids) {
		c.reclaim(in, notice)
	}
}

// Interruptions implements [backend.InterruptionSource].
func (c *Compute) Interruptions(ctx context.Context) ([]backend.Interruption, error) {
	return serve(ctx, c.w, &Call{Op: OpInterruptions}, func() ([]backend.Interruption, error) {
		return slices.Clone(c.notices), nil
	})
}
