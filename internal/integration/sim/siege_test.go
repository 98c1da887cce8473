package sim_test

import (
	"fmt"
	"slices"
	"time"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
)

const (
	// siegeSlowness multiplies the callers' pauses while faults last.
	siegeSlowness = 10
	siegeStep     = 30 * time.Second
	badZone       = "a"
)

var errDenied = fmt.Errorf("access denied: %w", backend.ErrPermanent)

// lastingFault goes on for hours.
type lastingFault struct {
	name  string
	begin func(*sim)
	// blocking means that the fixed group may be short while it lasts.
	blocking bool
}

func injecting(f memory.Fault) func(*sim) { return func(s *sim) { s.world.Inject(f) } }

var lastingFaults = []lastingFault{
	{name: "a zone has no capacity", begin: func(s *sim) { s.loseZone(badZone) }},
	{name: "a zone's instances never boot", begin: injecting(memory.NeverBoot().In(badZone))},
	{name: "a zone's instances die young", begin: injecting(memory.PowerOffAfter(20 * time.Second).In(badZone))},
	{name: "a busy instance is unlisted", begin: func(s *sim) { s.hideAnInstance(s.siege / 2) }},
	{name: "two instances are impaired", begin: func(s *sim) { s.impairSome(fixed, 2) }},
	{name: "every instance is impaired", begin: func(s *sim) { s.impairSome(fixed, fixedSize); s.impairSome(pool, 6) }},
	{name: noReplacements, blocking: true, begin: func(s *sim) {
		s.impairSome(fixed, 2)
		s.world.Inject(pick(s.dice, memory.NoCapacity(), memory.NeverBoot()))
	}},
	{name: "terminating is denied", begin: injecting(memory.Fail(memory.OpTerminate, errDenied))},
	{name: listingDenied, blocking: true, begin: injecting(memory.Fail(memory.OpList, errDenied))},
	{name: restartLoop, blocking: true, begin: func(*sim) {}},
}

const (
	listingDenied  = "listing is denied"
	noReplacements = "two instances are impaired, and launches fail"
	restartLoop    = "the host restarts again and again"
)

func (s *sim) impairSome(group string, n int) {
	for _, in := range s.world.Compute.Instances(backend.Running) {
		if m := s.machine(in.ID); m.group == group && !m.foreign && n > 0 {
			s.impair(m)
			n--
		}
	}
}

// runSiege keeps two faults in force for hours, while the callers carry on. What
// they leave healthy must serve, and what they block must be reported.
func (s *sim) runSiege() {
	if s.siege == 0 || s.failure != "" {
		return
	}
	s.heal()
	s.besieged = true
	defer func() { s.besieged = false }()
	lasting := []lastingFault{pick(s.dice, lastingFaults...), pick(s.dice, lastingFaults...)}
	if i := slices.IndexFunc(lastingFaults, func(f lastingFault) bool { return f.name == *onlyLasting }); i >= 0 {
		lasting[0] = lastingFaults[i]
	}
	has := func(name string) bool {
		return slices.ContainsFunc(lasting, func(f lastingFault) bool { return f.name == name })
	}
	for _, f := range lasting {
		s.note("FAULT for %v, %s", s.siege, f.name)
		f.begin(s)
	}
	var steps, short int
	for began := time.Now(); s.failure == "" && time.Since(began) < s.siege; {
		if p := s.hosts[0].process; has(restartLoop) && p != nil && time.Since(began) < 15*time.Minute {
			s.crash(p, "again")
			s.hosts[0].upAt = time.Now()
		}
		s.step(siegeStep)
		if time.Since(began) > s.siege/2 {
			steps++
			if s.countRunning(fixed) < fixedSize {
				short++
			}
		}
	}
	status, err := s.auditor.fleet.Get(s.ctx, fixed)
	switch {
	case s.failure != "":
	case has(listingDenied) && !s.denialReported:
		s.fail(7, "listing has been denied for %v, and nothing said so", s.siege)
	case short > steps/10 && !lasting[0].blocking && !lasting[1].blocking:
		s.fail(7, "the fixed group was short in %d of the last %d steps, though a zone is healthy: %+v, %v", short, steps, status, err)
	}
}

// countRunning counts the instances of a group that really run.
func (s *sim) countRunning(group string) (n int) {
	for _, in := range s.world.Compute.Instances(backend.Running) {
		if m := s.machine(in.ID); m.group == group && !m.foreign && !s.unrecorded(m) {
			n++
		}
	}
	return n
}
