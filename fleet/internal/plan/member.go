package plan

import (
	"cmp"
	"time"

	"github.com/fleetkit/fleetkit/backend"
)

// Member is one instance of the group. Each embedded part belongs to one concern,
// and is stored flat.
type Member struct {
	ID        string
	Weight    int
	Address   string `json:",omitzero"`
	Protected bool   `json:",omitzero"`
	// Retag means that its tags at the provider have yet to follow an attach or
	// a detach.
	Retag bool `json:",omitzero"`
	// Untagged means that it was attached where they never will, so that no
	// listing by tag shows it.
	Untagged bool `json:",omitzero"`

	Origin
	Lifecycle
	WarmState
	HealthState
	RemovalState
	Use
	LaunchState
}

// Origin says where, when and from what a member was made.
type Origin struct {
	// Zone is the group's name for the zone, and ProviderZone the provider's
	// where it differs.
	Zone         string `json:",omitzero"`
	ProviderZone string `json:",omitzero"`
	Subnet       string `json:",omitzero"`
	Type         string `json:",omitzero"`
	Market       backend.Market
	Template     TemplateRef
	Launched     time.Time
	// RefreshGeneration is the group's when its launch began.
	RefreshGeneration int `json:"Era,omitzero"`
	// Call is the token of the synchronous launch that made it.
	Call string `json:",omitzero"`
	// Pinned means that the caller chose its zone.
	Pinned bool `json:",omitzero"`
}

// TemplateRef identifies the template that a member was made from.
type TemplateRef struct {
	ID      string `json:",omitzero"`
	Version string `json:",omitzero"`
	Digest  string
}

// memberFrom returns a member for an instance that joins the group now, in one
// of the group's zones. It has no state yet.
func (s *Step) memberFrom(in backend.Instance, zone string, refreshGeneration int) Member {
	m := Member{
		ID: in.ID, Weight: 1, Address: in.Address,
		Origin:    Origin{Zone: zone, Subnet: in.Subnet, Type: in.Type, Market: in.Market, Launched: s.Now, RefreshGeneration: refreshGeneration},
		Lifecycle: Lifecycle{Acted: s.Now},
		Use:       Use{Quota: s.Rules.ReplaceAfter},
	}
	if in.Zone != zone {
		m.ProviderZone = in.Zone
	}
	return m
}

// Location returns the zone to show for the member.
func (m *Member) Location() string { return cmp.Or(m.ProviderZone, m.Zone) }

// Draining reports whether the member takes no more sessions, whatever room it has.
func (m *Member) Draining() bool {
	return m.Cordoned || m.Surplus || m.Noticed || m.spent() || m.refusedRemoval() ||
		m.Retiring != "" && !m.StillServing ||
		m.Unhealthy || m.Failed != "" || m.failsChecks() && !m.Excused
}

// Reachable reports whether the member is running, as far as we know.
func (m *Member) Reachable() bool {
	_, booted := m.State.traits()
	return booted && !m.Parked
}

// Leaving reports whether the member's removal has begun.
func (m *Member) Leaving() bool { return m.State.phase() == leaving }

// Present reports whether the member is neither lost nor detached.
func (m *Member) Present() bool { return m.State.phase() != absent }

func (m *Member) arriving() bool { return m.State.phase() == arriving }
func (m *Member) staying() bool  { return m.arriving() || m.State.phase() == settled }

// kept reports whether the member counts towards the desired capacity.
func (m *Member) kept() bool {
	return (m.State == InService || m.arriving()) && !m.Warm && m.Retiring == ""
}

func (m *Member) warming() bool { return m.State == InService && !m.Timer.IsZero() }
func (m *Member) busy() bool    { return m.Sessions > 0 || m.refusedRemoval() }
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

// stranded returns the free slots of a kept member that no session can have, and
// that no replacement is making up for.
func (m *Member) stranded() int {
	if m.State != InService || !m.kept() || !m.Cordoned && !m.spent() && !m.refusedRemoval() {
		return 0
	}
	return max(m.Weight-m.Sessions, 0)
}
