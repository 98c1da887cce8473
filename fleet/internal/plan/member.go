package plan

import (
	"cmp"
	"time"

	"github.com/fleetkit/fleetkit/backend"
)

// State is where a member is in its life.
type State string

// The states. Terminated is never stored.
const (
	Pending        = "pending"
	LaunchHooks    = "awaiting-launch-hooks"
	Warmed         = "warmed"
	InService      = "in-service"
	TerminateHooks = "awaiting-terminate-hooks"
	Terminating    = "terminating"
	Terminated     = "terminated"
	Lost           = "lost"
)

// Member is one instance of the group.
type Member struct {
	ID string
	// Zone is the group's name for the zone, and ProviderZone the provider's
	// where it differs.
	Zone         string `json:",omitzero"`
	ProviderZone string `json:",omitzero"`
	Subnet       string `json:",omitzero"`
	Type         string `json:",omitzero"`
	Market       backend.Market
	Template     TemplateRef
	Weight       int
	Address      string `json:",omitzero"`
	Launched     time.Time
	// Era is the group's when its launch began.
	Era int `json:",omitzero"`
	// Call is the token of the synchronous launch that made it.
	Call string `json:",omitzero"`
	// Pinned means that the caller chose its zone.
	Pinned bool `json:",omitzero"`

	State State
	Since time.Time
	// Began and Cause describe the activity that is under way, or the last.
	Began time.Time
	Cause string `json:",omitzero"`
	// Timer limits a boot or a stop, ends the warm-up of a member in service,
	// and says when to forget a lost one. Overdue means that a limit passed.
	Timer   Timer  `json:",omitzero"`
	Overdue bool   `json:",omitzero"`
	Waits   []Wait `json:",omitzero"`
	Order   Order  `json:",omitzero"`
	// Acted is when we last asked the provider to change it, or found it overdue.
	Acted time.Time

	// Warm means that it is in or bound for the warm pool, and Parked that we
	// stopped it there.
	Warm   bool `json:",omitzero"`
	Parked bool `json:",omitzero"`

	Protected bool `json:",omitzero"`
	Use
	LaunchState

	// Doubted and Impaired are when it was first seen so, if it still is.
	Doubted  time.Time `json:",omitzero"`
	Impaired time.Time `json:",omitzero"`
	// Withdrawn is when its notice was first seen to have gone.
	Withdrawn time.Time `json:",omitzero"`
	// LostFrom is the state that a lost member was in.
	LostFrom State `json:",omitzero"`
	// Failed says why it must go at once.
	Failed string `json:",omitzero"`

	// These, and a refresh, are the reasons to replace it when its turn comes.
	Unhealthy bool `json:",omitzero"`
	Noticed   bool `json:",omitzero"`
	Expired   bool `json:",omitzero"`
	// Retiring is set once its turn has come.
	Retiring Reason `json:",omitzero"`
	// Surplus means that scale-in is waiting for its sessions to end.
	Surplus bool `json:",omitzero"`
}

// TemplateRef identifies the template that a member was made from.
type TemplateRef struct {
	ID      string `json:",omitzero"`
	Version string `json:",omitzero"`
	Digest  string
}

// Location returns the zone to show for the member.
func (m *Member) Location() string { return cmp.Or(m.ProviderZone, m.Zone) }

// Draining reports whether the member takes no more sessions, whatever room it has.
func (m *Member) Draining() bool {
	return m.Cordoned || m.Surplus || m.Noticed || m.Unhealthy || m.Retiring != "" || m.Failed != "" || m.spent()
}

// Reachable reports whether the member is running, as far as we know.
func (m *Member) Reachable() bool {
	switch m.State {
	case LaunchHooks, InService, Warmed, TerminateHooks:
		return !m.Parked
	default:
		return false
	}
}

// Leaving reports whether the member's removal has begun.
func (m *Member) Leaving() bool { return m.State == TerminateHooks || m.State == Terminating }

func (m *Member) staying() bool  { return !m.Leaving() && m.State != Lost }
func (m *Member) arriving() bool { return m.State == Pending || m.State == LaunchHooks }

// kept reports whether the member counts towards the desired capacity.
func (m *Member) kept() bool {
	return (m.arriving() || m.State == InService) && !m.Warm && m.Retiring == ""
}

func (m *Member) warming() bool { return m.State == InService && !m.Timer.IsZero() }
func (m *Member) busy() bool    { return m.Sessions > 0 }
func (m *Member) spent() bool   { return m.Discarded || m.Quota > 0 && m.Served >= m.Quota }

// room returns how many more sessions the member can take now.
func (m *Member) room() int {
	if m.State != InService || m.Draining() {
		return 0
	}
	room := max(m.Weight-m.Sessions, 0)
	if m.Quota > 0 {
		room = min(room, m.Quota-m.Served)
	}
	return room
}

// stranded returns the free slots of a kept member that only an Uncordon, or its
// replacement, could make usable again.
func (m *Member) stranded() int {
	if m.State != InService || !m.kept() || !m.Cordoned && !m.spent() {
		return 0
	}
	return max(m.Weight-m.Sessions, 0)
}

// memberFrom returns a member for an instance that joins the group now, in one
// of the group's zones. It has no state yet.
func (s *Step) memberFrom(in backend.Instance, zone string, refreshGeneration int) Member {
	m := Member{
		ID: in.ID, Zone: zone, Subnet: in.Subnet, Type: in.Type, Market: in.Market, Weight: 1, Address: in.Address,
		Launched: s.Now, Acted: s.Now, Era: refreshGeneration, Use: Use{Quota: s.Rules.ReplaceAfter},
	}
	if in.Zone != zone {
		m.ProviderZone = in.Zone
	}
	return m
}

// refreshGeneration counts the refreshes that set out to replace every member.
func (x *Index) refreshGeneration() int { return x.Head.Era }

// remove begins a member's removal, whatever it is doing.
func (s *Step) remove(m Member, cause string, fault bool) { s.expel(m, cause, fault) }

// removeByChoice removes a member unless it is busy or protected.
func (s *Step) removeByChoice(m *Member, why Reason, cause string) bool {
	return s.reclaim(m, why, cause)
}

// removeForDeletion removes a member of a group that is being deleted.
func (s *Step) removeForDeletion(m Member) { s.dismiss(m) }
