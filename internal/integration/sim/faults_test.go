package sim_test

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/internal/times"
)

// weather is the state of the faults that the world does not keep itself.
type weather struct {
	points, crashes int
	// disruptions counts the ends of processes, pauses, outages, restores and clock jumps.
	disruptions int
	stormPoints map[string]int // by kind
	fallen      []*process     // ended in this step

	// The stores are unreachable until outageEnds, from one host or, if it is nil, all.
	outageEnds time.Time
	outageOn   *host
	mishaps    []string
	// lostResults is how many plain commands will end with their reply lost.
	lostResults int
	// jumped means that a clock has been changed, last at jumpedAt.
	jumped   bool
	jumpedAt time.Time
	// Listings lag by more than the provider admits to until lagEnds.
	lagEnds time.Time

	// denialReported means that a manager has said that the provider denies it access.
	denialReported bool

	backedUp, restored time.Time
	restores           []func()
}

var errProvider = errors.New("the provider failed")

type fault struct {
	name   string
	strike func(*sim)
}

var faults = []fault{
	{"crash", func(s *sim) { s.lightFuse(s.crash) }},
	{"pause", func(s *sim) { s.lightFuse(s.pause) }},
	{"shutdown", func(s *sim) { s.lightFuse(s.shutDown) }},
	{"commit", func(s *sim) {
		s.mishaps = append(s.mishaps, pick(s.dice, rerun, dropped, unanswered, unconfirmed, late), rerun)
	}},
	{"outage", func(s *sim) {
		d, where := pick(s.dice, s.seconds(1, 15), s.seconds(20, 90)), "every host"
		if s.outageOn, s.outageEnds = nil, time.Now().Add(d); s.oneIn(3) {
			s.outageOn = pick(s.dice, s.hosts...)
			where = s.outageOn.name
		}
		s.disruptions++
		s.note("FAULT the store is unreachable from %s for %v", where, d)
	}},
	{"restore", (*sim).backUpOrRestore},
	{"clock", (*sim).jumpClock},

	{"lost reply", func(s *sim) {
		op := s.anEffect()
		if op == memory.OpExecute && s.oneIn(2) {
			s.lostResults++
			return
		}
		s.inject("lose replies to", op, memory.LoseReply(op).Times(pick(s.dice, 1, 1, 3, 9)))
	}},
	{"late request", func(s *sim) {
		op := s.anEffect()
		s.inject("land late", op, memory.LandLate(op, pick(s.dice, s.seconds(1, 20), s.seconds(120, 240))).Times(pick(s.dice, 1, 2, 9)))
	}},
	{"slow call", func(s *sim) {
		op := s.aCall()
		s.inject("hold up", op, pick(s.dice, memory.Delay(op, s.seconds(2, 40)), memory.Hang(op).For(s.seconds(30, 150))).Once())
	}},
	{"failed call", func(s *sim) {
		op := s.aCall()
		s.inject("fail", op, memory.Fail(op, pick(s.dice, errProvider, backend.ErrUnreachable)).For(s.seconds(5, 60)))
	}},
	{"throttling", func(s *sim) {
		op := s.aCall()
		s.inject("throttle", op, memory.Throttle(op).For(s.seconds(5, 60)))
	}},
	{"stale listing", func(s *sim) {
		d := s.seconds(10, 90)
		s.lagEnds = times.Latest(s.lagEnds, time.Now().Add(d))
		s.inject("lag", memory.OpList, memory.LateListing(s.seconds(15, 60)).For(d))
	}},
	{"empty listing", func(s *sim) {
		op := pick(s.dice, memory.OpList, memory.OpList, memory.OpInventory)
		s.inject("empty", op, memory.EmptyListing(op).For(s.seconds(5, 90)))
	}},
	{"partial listing", func(s *sim) {
		op := pick(s.dice, memory.OpList, memory.OpList, memory.OpInventory)
		s.inject("cut short", op, memory.PartialListing(op, s.IntN(4)+1).For(s.seconds(5, 60)))
	}},
	{"hidden instance", func(s *sim) { s.hideAnInstance(s.seconds(20, 180)) }},
	{"absent metrics", func(s *sim) {
		s.inject("fail", memory.OpSamples, memory.Fail(memory.OpSamples, errProvider).For(s.seconds(120, 280)))
	}},

	{"no capacity", func(s *sim) {
		s.inject("starve", memory.OpLaunch, pick(s.dice, memory.NoCapacity().In(pick(s.dice, zones...)), memory.PartialLaunch(1)).For(s.seconds(10, 90)))
	}},
	{"lost zone", func(s *sim) {
		if s.oneIn(3) {
			s.loseZone(pick(s.dice, zones...))
		}
	}},
	{"never boots", func(s *sim) { s.inject("never boot", memory.OpLaunch, memory.NeverBoot().Times(s.IntN(3)+1)) }},
	{"death", (*sim).harmAnInstance},
	{"node trouble", (*sim).troubleANode},
}

// strike may start one of the plan's faults.
func (s *sim) strike() {
	if len(s.faults) > 0 && s.Float64() < s.chance {
		name := pick(s.dice, s.faults...)
		faults[slices.IndexFunc(faults, func(f fault) bool { return f.name == name })].strike(s)
	}
}

// heal ends the faults. Clocks stay wrong, and late requests still land.
func (s *sim) heal() {
	s.note("the faults stop")
	s.outageEnds, s.lagEnds, s.mishaps, s.lostResults = time.Time{}, time.Time{}, nil, 0
	for _, m := range s.all {
		m.impaired.end()
		m.hiddenUntil = time.Time{}
	}
	s.stirs("change of", "weather")
	s.world.Heal()
	s.reviveNodes()
}

func (s *sim) anEffect() memory.Op {
	return pick(s.dice, memory.OpLaunch, memory.OpLaunch, memory.OpExecute, memory.OpExecute, memory.OpTerminate,
		pick(s.dice, memory.OpSetCapacity, memory.OpInterrupt, memory.OpForget, memory.OpStop, memory.OpStart))
}

func (s *sim) aCall() memory.Op {
	return pick(s.dice, s.anEffect(), s.anEffect(), memory.OpList,
		pick(s.dice, memory.OpInventory, memory.OpWatch, memory.OpSamples, memory.OpCapacity, memory.OpImpaired))
}

func (s *sim) inject(what string, op memory.Op, f memory.Fault) {
	s.note("FAULT %s %s", what, op)
	s.world.Inject(f)
}

// lightFuse has something befall a process at one of its next points.
func (s *sim) lightFuse(befall func(*process, string)) {
	if p := pick(s.dice, s.hosts...).process; p != nil {
		p.fuse, p.blow = 1+s.IntN(40), func(where string) { befall(p, where) }
	}
}

// jumpClock sets one host's clock wrong by a multiple of ten minutes. A manager
// that is stepped by Reconcile takes a jump forward of up to five for a late call.
func (s *sim) jumpClock() {
	if h, jump := pick(s.dice, s.hosts...), time.Duration(s.IntN(5)-2)*10*time.Minute; s.undeclared == 0 && jump != h.jump {
		s.disruptions++
		if jump > h.jump {
			s.endSpentGraces()
		}
		h.jump, s.jumped, s.jumpedAt = jump, true, time.Now()
		s.note("FAULT the clock of %s is off by %v", h.name, h.jump)
	}
}

// backUpOrRestore takes a backup, or restores it once, under running managers
// or stopped ones. It waits for paused ones, whose next act is already decided.
func (s *sim) backUpOrRestore() {
	switch {
	case s.undeclared > 0 || !s.restored.IsZero():
	case s.backedUp.IsZero():
		s.note("a backup is taken")
		s.backedUp, s.restores = time.Now(), []func(){s.main.Backup(), s.side.Backup()}
		s.inBackup = database{written: maps.Clone(s.main.written)}
	case !slices.ContainsFunc(s.processes(), func(p *process) bool { return p.resumed != nil }):
		if s.running { // Calls have been answered at this very time, and must be seen to come first.
			_ = s.world.Advance(s.ctx, time.Millisecond)
		}
		if s.oneIn(2) {
			for _, p := range s.processes() {
				s.crash(p, "for a restore")
			}
		}
		s.note("FAULT the backup is restored")
		s.restored = time.Now()
		s.disruptions++
		for _, restore := range s.restores {
			restore()
		}
		s.readMembers()
	}
}

// undone reports whether a restore may have undone what was stored between two times.
func (s *sim) undone(from, to time.Time) bool {
	return !s.restored.IsZero() && from.Before(s.restored) && !to.Before(s.backedUp)
}
