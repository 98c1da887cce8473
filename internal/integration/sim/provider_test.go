package sim_test

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/fleet"
)

// compute is one process's way to the provider.
type compute struct{ p *process }

// fullCompute adds the extras that a plain provider lacks.
type fullCompute struct{ compute }

func (p *process) compute() backend.Compute {
	if p.sim.watched {
		return fullCompute{compute{p}}
	}
	return compute{p}
}

func (c fullCompute) Identity(ctx context.Context) (string, error) {
	return c.p.sim.world.Compute.Identity(ctx)
}

func (c fullCompute) WatchInstances(ctx context.Context, changed func(string)) error {
	return c.p.sim.world.Compute.WatchInstances(ctx, func(id string) {
		if c.p.resumed == nil { // A provider may miss announcements.
			changed(id)
		}
	})
}

func (c fullCompute) Retag(ctx context.Context, ids []string, set map[string]string, remove []string) error {
	return c.p.do(ctx, "retag", func() error { return c.p.sim.world.Compute.Retag(ctx, ids, set, remove) })
}

func (c compute) Traits() backend.Traits { return c.p.sim.world.Compute.Traits() }

func (c compute) Launch(ctx context.Context, req backend.LaunchRequest) (backend.LaunchResult, error) {
	s, group := c.p.sim, req.Tags[fleet.TagGroup]
	if _, ok := s.tokenSent[req.Token]; !ok {
		s.tokenSent[req.Token], s.unfilled[req.Token] = time.Now(), req.Capacity
	}
	return reach(ctx, c.p, "launch", func() (backend.LaunchResult, error) {
		if !s.main.stored("fleet/"+group, req.Token) {
			s.fail(1, "%s launches for %s with token %s, which was never stored", c.p.name, group, req.Token)
		}
		if group == doomed {
			return backend.LaunchResult{}, fmt.Errorf("no such image: %w", backend.ErrPermanent)
		}
		s.stirs("launch for", group)
		result, err := s.world.Compute.Launch(ctx, req)
		var ids []string
		for _, in := range result.Instances {
			ids = append(ids, s.machine(in.ID).id)
		}
		s.note("%s launches %d for %s with token %.6s: %v, %v", c.p.name, req.Capacity, group, req.Token, ids, err)
		s.checkBudget()
		return result, err
	})
}

func (c compute) List(ctx context.Context, filter backend.Filter) ([]backend.Instance, error) {
	s := c.p.sim
	return reach(ctx, c.p, "list", func() ([]backend.Instance, error) {
		found, err := s.world.Compute.List(ctx, filter)
		if err != nil {
			return nil, err
		}
		found = slices.DeleteFunc(found, func(in backend.Instance) bool { return time.Now().Before(s.machine(in.ID).hiddenUntil) })
		if token := filter.Tags[tagLaunch]; token != "" {
			s.note("%s searches for token %.6s, and finds %d", c.p.name, token, len(found))
			s.searched[token] = true
			for _, in := range found {
				s.machine(in.ID).found = true
			}
		}
		for _, in := range found {
			if truth, _ := s.world.Compute.Instance(in.ID); in.State != backend.Running && truth.State == backend.Running && time.Now().Before(s.lagEnds) {
				// A listing that lags by more than the provider admits to, and shows a
				// running instance as stopped, is false evidence and not missing evidence.
				s.machine(in.ID).misreported = time.Now()
			}
		}
		s.noteLookup(filter.IDs, found)
		return found, nil
	})
}

func (c compute) order(ctx context.Context, verb string, ids []string, call func(context.Context, []string) error) error {
	s := c.p.sim
	return c.p.do(ctx, verb, func() error {
		s.note("%s: %s %v", c.p.name, verb, ids)
		for _, id := range ids {
			m := s.machine(id)
			if verb == "start" {
				m.started = time.Now()
			} else {
				s.checkOrder(c.p.name, verb, m)
			}
			m.condemned = m.condemned || verb == "terminate"
			s.stirs("call to "+verb, id)
		}
		return call(ctx, ids)
	})
}

func (c compute) Terminate(ctx context.Context, ids []string) error {
	return c.order(ctx, "terminate", ids, c.p.sim.world.Compute.Terminate)
}

func (c compute) Stop(ctx context.Context, ids []string) error {
	return c.order(ctx, "stop", ids, c.p.sim.world.Compute.Stop)
}

func (c compute) Start(ctx context.Context, ids []string) error {
	return c.order(ctx, "start", ids, c.p.sim.world.Compute.Start)
}

func (c compute) Impaired(ctx context.Context, ids []string) ([]string, error) {
	return reach(ctx, c.p, "impaired", func() ([]string, error) { return c.p.sim.world.Compute.Impaired(ctx, ids) })
}

func (c compute) Interruptions(ctx context.Context) ([]backend.Interruption, error) {
	return reach(ctx, c.p, "interruptions", func() ([]backend.Interruption, error) { return c.p.sim.world.Compute.Interruptions(ctx) })
}
