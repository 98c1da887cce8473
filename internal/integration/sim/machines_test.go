package sim_test

import (
	"slices"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/fleet"
	"github.com/fleetkit/fleetkit/internal/times"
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
	fixedSize = 5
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
	// replacedSick counts those that were removed for being impaired.
	replacedSick int
	inBackup     database
}

type machine struct {
	id, group, token string
	seen             time.Time
	started          time.Time // when it was last started from the warm pool
	// foreign means that it is not ours, and attached that a caller made it ours.
	foreign, attached bool
	// ran means that it has been seen running, and asked that a caller gave it up.
	ran, asked bool
	// counted means that the store counts on it, and leaving that it holds a
	// decision to remove it.
	counted, leaving bool
	// trial means that it was launched as an extra, to try a zone that had failed.
	trial bool
	// These are the faults that can excuse its removal, each while it lasts.
	impaired, lateToBoot period
	misreported          time.Time
	// failed means that a fault ever befell it. That excuses nothing, but each
	// such instance may have cost a launch.
	failed bool
	// condemned means that a manager has asked the provider to terminate it.
	condemned bool
	// found means that a search for its launch showed it.
	found bool
	// missed is when look-ups by ID began to leave it out, and is zero while they
	// show it. While that goes on too long it is denied: its provider says that it is gone.
	missed   time.Time
	denied   period
	reported bool
	// protected is the span of the call that protected it, if none has undone that.
	protected span
	// standby is the same for the call that put it in standby.
	standby span
	// hiddenUntil is when listings show it again.
	hiddenUntil time.Time
}

// period is when something held. The zero value is never.
type period struct{ from, to time.Time }

func (p *period) begin() {
	if !p.holds(0) {
		*p = period{from: time.Now()}
	}
}

func (p *period) end() {
	if p.holds(0) {
		p.to = time.Now()
	}
}

// holds reports whether it holds now, or ended less than a margin ago.
func (p period) holds(margin time.Duration) bool {
	return p.ever() && (p.to.IsZero() || time.Since(p.to) < margin)
}

func (p period) ever() bool { return !p.from.IsZero() }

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
		m.foreign = m.token == ""
		s.byID[id], s.all = m, append(s.all, m)
		s.unfilled[m.token]--
	}
	return m
}

// takeCensus finds the new instances, and those that are not going to boot.
func (s *sim) takeCensus() {
	for _, in := range s.world.Compute.Instances() {
		switch m := s.machine(in.ID); {
		case in.State == backend.Booting && time.Since(times.Latest(m.seen, m.started)) > bootTime:
			m.lateToBoot.begin()
			m.failed = true
		case in.State == backend.Running:
			m.lateToBoot.end()
			m.ran = true
		case in.State == backend.Stopped && m.group != web:
			m.ran, m.failed = true, true
		}
	}
}

// down reports whether an instance has really stopped or ended.
func (s *sim) down(m *machine) bool {
	in, _ := s.world.Compute.Instance(m.id)
	return in.State != backend.Running && in.State != backend.Booting
}

// anInstance picks one that exists, and as often as not one that is in use.
func (s *sim) anInstance() *machine {
	var live, busy []*machine
	for _, in := range s.world.Compute.Instances() {
		m := s.machine(in.ID)
		live = append(live, m)
		if s.inUse(m) != "" {
			busy = append(busy, m)
		}
	}
	if len(live) == 0 {
		return s.all[0]
	}
	if len(busy) > 0 && s.oneIn(2) {
		return pick(s.dice, busy...)
	}
	return pick(s.dice, live...)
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
	m, c := s.anInstance(), s.world.Compute
	if m.foreign {
		return
	}
	how := pick(s.dice, "dies", "dies", "powers off", "is impaired", "is impaired", "is reclaimed")
	s.note("FAULT %s %s", m.id, how)
	m.failed = true
	map[string]func(...string){
		"dies": c.Kill, "powers off": c.PowerOff, "is impaired": func(...string) { s.impair(m) },
		"is reclaimed": func(ids ...string) { c.Reclaim(30*time.Second, ids...) },
	}[how](m.id)
}

func (s *sim) impair(m *machine) {
	s.world.Compute.Impair(m.id)
	m.impaired.begin()
	m.failed = true
}

// hideAnInstance has every listing leave out one instance, which runs on.
func (s *sim) hideAnInstance(d time.Duration) {
	m := s.anInstance()
	s.note("FAULT %s is unlisted for %v", m.id, d)
	m.hiddenUntil = time.Now().Add(d)
}

func (s *sim) loseZone(zone string) {
	s.note("FAULT zone %s is lost", zone)
	for _, in := range s.world.Compute.Instances() {
		if in.Zone == zone {
			s.machine(in.ID).failed = true
		}
	}
	s.world.Compute.LoseZone(zone)
}

// noteLookup follows which instances the provider denies.
func (s *sim) noteLookup(ids []string, found []backend.Instance) {
	for _, id := range ids {
		m := s.machine(id)
		switch {
		case slices.ContainsFunc(found, func(in backend.Instance) bool { return in.ID == id }):
			m.missed = time.Time{}
			m.denied.end()
		case m.missed.IsZero():
			m.missed = time.Now()
		case time.Since(m.missed) >= absence-maxSkew || s.jumpedAt.After(m.missed):
			m.denied.begin()
		}
	}
}
