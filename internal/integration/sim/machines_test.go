package sim_test

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/fleet"
)

// The groups.
const (
	pool   = "pool"   // serves sessions, and is scaled
	jobs   = "jobs"   // grows and shrinks by synchronous calls alone
	web    = "web"    // is edited, refreshed and deleted
	fixed  = "fixed"  // is never changed
	doomed = "doomed" // can never launch
)

const (
	tagLaunch = "fleetkit-launch"
	// absence is how long the provider must deny an instance for it to be given up.
	absence = time.Minute
)

// machines is what the simulation knows of the provider's instances.
type machines struct {
	byID map[string]*machine
	all  []*machine
	// searched holds the launches that a manager gave up on and looked for by tag.
	searched map[string]bool
	// unfilled holds what each launch has yet to produce.
	unfilled map[string]int
	// tokenSent holds when each launch was first sent.
	tokenSent map[string]time.Time
	// owed counts the instances of the fixed group that were denied and came
	// back. Each had been replaced, so each lets one go.
	owed     int
	inBackup database
}

type machine struct {
	id, group, token string
	seen             time.Time
	started          time.Time // when it was last started from the warm pool
	foreign          bool
	// harmed means that a fault befell it, and asked that a caller gave it up.
	harmed, asked bool
	// condemned means that a manager has asked the provider to terminate it.
	condemned bool
	// found means that a search for its launch showed it.
	found bool
	// missed is when look-ups by ID began to leave it out, and is zero while they
	// show it. If that went on, it is denied: its provider says that it is gone.
	missed   time.Time
	denied   bool
	reported bool
	// protected is the span of the call that protected it, if none has undone that.
	protected span
	// hiddenUntil is when listings show it again.
	hiddenUntil time.Time
}

// setUpMachines launches instances that look like ours but are another store's.
func (s *sim) setUpMachines() {
	s.byID, s.searched, s.tokenSent = map[string]*machine{}, map[string]bool{}, map[string]time.Time{}
	s.unfilled = map[string]int{}
	for _, group := range []string{pool, web} {
		result, err := s.world.Compute.Launch(s.ctx, backend.LaunchRequest{
			Token: group, Zone: "a", Market: backend.OnDemand, Types: []backend.TypeChoice{{Weight: 1}}, Capacity: 1,
			Tags: map[string]string{fleet.TagGroup: group, "fleetkit-store": "another", tagLaunch: group},
		})
		require.NoError(s.t, err)
		s.machine(result.Instances[0].ID).foreign = true
	}
}

func (s *sim) machine(id string) *machine {
	m := s.byID[id]
	if m == nil {
		in, _ := s.world.Compute.Instance(id)
		m = &machine{id: id, group: in.Tags[fleet.TagGroup], token: in.Tags[tagLaunch], seen: time.Now()}
		s.byID[id], s.all = m, append(s.all, m)
		s.unfilled[m.token]--
	}
	return m
}

// takeCensus finds the new instances, and those that are not going to boot.
func (s *sim) takeCensus() {
	for _, in := range s.world.Compute.Instances() {
		if m := s.machine(in.ID); in.State == backend.Booting && time.Since(m.seen) > bootTime && m.group != web {
			m.harmed = true
		}
	}
}

// stray reports whether an instance turned up after its launch was given up.
func (s *sim) stray(m *machine) bool { return s.searched[m.token] && !m.found }

// fellShort reports whether a launch had not produced everything when it was settled.
func (s *sim) fellShort(token string) bool {
	return s.unfilled[token] > 0 || slices.ContainsFunc(s.all, func(m *machine) bool { return m.token == token && s.stray(m) })
}

// unrecorded reports whether an instance's launch was lost with a restore.
func (s *sim) unrecorded(m *machine) bool {
	return !s.restored.IsZero() && s.tokenSent[m.token].Before(s.restored) && !s.inBackup.stored("fleet/"+m.group, m.token)
}

func (s *sim) harmAnInstance() {
	live := s.world.Compute.Instances()
	if len(live) == 0 {
		return
	}
	id, c := pick(s.dice, live...).ID, s.world.Compute
	how := pick(s.dice, "dies", "dies", "powers off", "is impaired", "is reclaimed")
	s.note("FAULT %s %s", id, how)
	s.machine(id).harmed = true
	map[string]func(...string){
		"dies": c.Kill, "powers off": c.PowerOff, "is impaired": c.Impair,
		"is reclaimed": func(ids ...string) { c.Reclaim(30*time.Second, ids...) },
	}[how](id)
}

// hideAnInstance has every listing leave out one instance, which runs on.
func (s *sim) hideAnInstance() {
	if live := s.world.Compute.Instances(); len(live) > 0 {
		m, d := s.machine(pick(s.dice, live...).ID), s.seconds(20, 180)
		s.note("FAULT %s is unlisted for %v", m.id, d)
		m.hiddenUntil = time.Now().Add(d)
	}
}

func (s *sim) loseZone(zone string) {
	s.note("FAULT zone %s is lost", zone)
	for _, in := range s.world.Compute.Instances() {
		if in.Zone == zone {
			s.machine(in.ID).harmed = true
		}
	}
	s.world.Compute.LoseZone(zone)
}

// checkRemoval judges a request to terminate or stop an instance.
func (s *sim) checkRemoval(verb string, m *machine) {
	s.takeCensus() // the last may be from before this instance was late to boot
	switch {
	case m.foreign:
		s.fail(3, "%s %s, which is not ours", verb, m.id)
	case m.condemned:
	case s.unrecorded(m):
		s.fail(3, "%s %s, which the restored store does not know", verb, m.id)
	case m.harmed || m.asked || s.stray(m):
	case s.inUse(m) != "":
		s.fail(3, "%s %s, which serves session %s", verb, m.id, s.inUse(m))
	case s.stands(m.protected):
		s.fail(3, "%s %s, which is protected", verb, m.id)
	case m.group != fixed:
	case s.owed == 0:
		s.fail(4, "%s %s, with nothing against it but bad listings, if that", verb, m.id)
	default:
		s.owed--
	}
}

// noteLookup follows which instances the provider denies.
func (s *sim) noteLookup(ids []string, found []backend.Instance) {
	for _, id := range ids {
		m := s.machine(id)
		switch {
		case slices.ContainsFunc(found, func(in backend.Instance) bool { return in.ID == id }):
			m.missed = time.Time{}
		case m.missed.IsZero():
			m.missed = time.Now()
		case time.Since(m.missed) >= absence-maxSkew || s.jumped:
			m.denied = true
		}
	}
}

// compute is one process's way to the provider.
type compute struct{ p *process }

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
		found = slices.DeleteFunc(found, func(in backend.Instance) bool { return s.stormy && time.Now().Before(s.machine(in.ID).hiddenUntil) })
		if token := filter.Tags[tagLaunch]; token != "" {
			s.note("%s searches for token %.6s, and finds %d", c.p.name, token, len(found))
			s.searched[token] = true
			for _, in := range found {
				s.machine(in.ID).found = true
			}
		}
		for _, in := range found {
			if in.State == backend.Stopped && s.lagged {
				// A listing that lags by more than the provider admits to, and shows a
				// started instance as stopped, is false evidence and not missing evidence.
				s.machine(in.ID).harmed = true
			}
			if m := s.machine(in.ID); m.group == fixed && m.denied && !m.missed.IsZero() && slices.Contains(filter.IDs, m.id) {
				s.owed++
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
				s.checkRemoval(c.p.name+" asks to "+verb, m)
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
