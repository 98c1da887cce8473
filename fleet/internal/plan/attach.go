package plan

import (
	"cmp"
	"fmt"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
)

// detachedRetention outlasts the record of the launch that made a detached
// member, which would otherwise take it for a stray.
const detachedRetention = 2 * retention

// Attachment is a running machine that a caller gives to the group.
type Attachment struct {
	Instance backend.Instance
	Template backend.Template
	// Sessions are the ones that it is serving.
	Sessions    []Ask
	Protected   bool
	KeepDesired bool
	// Retag means that the provider can change its tags.
	Retag  bool
	Reason string
}

// Attach puts a machine in service with its sessions. For one that is a member
// already it only records the sessions. After an error the step must be undone.
func (s *Step) Attach(a Attachment) error {
	id := a.Instance.ID
	switch m := s.members[id]; {
	case m == nil || m.State == Detached:
		if err := s.join(a); err != nil {
			return err
		}
	case m.State == Lost:
		s.observeLost(*m, a.Instance)
	case m.Leaving():
		return m.tooLate()
	}
	for _, ask := range a.Sessions {
		ask.Instance, ask.Assigned = id, true
		if _, err := s.Acquire(ask); err != nil {
			return err
		}
	}
	return nil
}

func (s *Step) join(a Attachment) error {
	in := a.Instance
	zone, ok := s.Rules.zoneOf(in)
	switch {
	case !ok:
		return fleetkit.Invalid("ID", "instance %q is in zone %q, which is not one of the group's", in.ID, in.Zone)
	case s.open[in.Tags[s.Rules.TokenTag]] != nil && s.members[in.ID] == nil:
		return fmt.Errorf("%w: the group is still launching instance %q", fleetkit.ErrConflict, in.ID)
	}
	m := s.memberFrom(in, zone, s.refreshGeneration())
	m.Market, m.Weight = cmp.Or(in.Market, backend.OnDemand), s.Rules.weigh(in.Type, 1)
	m.Template, m.Protected, m.Retag = s.recipe().refTo(in.Type, a.Template), a.Protected || s.Rules.ProtectNew, a.Retag
	m.Untagged = !a.Retag
	if !a.KeepDesired {
		if m.Weight > s.Rules.Max-s.Head.Desired {
			return fmt.Errorf("%w: instance %q would take the desired capacity past the maximum of %d; raise that, or set KeepDesired",
				fleetkit.ErrLimit, in.ID, s.Rules.Max)
		}
		if !s.affordsInstance(in.Type) {
			return fmt.Errorf("%w: budget %q has no room for instance %q", fleetkit.ErrLimit, s.Rules.Budget.Name, in.ID)
		}
		s.resize(s.Head.Desired+m.Weight, "attaching "+in.ID)
	}
	cause := cmp.Or(a.Reason, "a caller attached it")
	s.enter(&m, InService, cause, false)
	s.beginActivity(&m, cause)
	s.save(m)
	s.Note("Attaching instance "+in.ID, cause, in.ID)
	return nil
}

// zoneOf returns the group's name for the place that an instance is in.
func (r *Rules) zoneOf(in backend.Instance) (name string, ok bool) {
	for _, name := range []string{in.Zone, in.Subnet, ""} {
		if _, ok := r.zone(name); ok {
			return name, true
		}
	}
	return "", false
}

// refTo returns the reference for a machine that a caller says was made from a
// template. A name without data stands for the recipe's template of that name.
func (r Recipe) refTo(instanceType string, t backend.Template) TemplateRef {
	if i := r.position(instanceType); i >= 0 && len(t.Data) == 0 && t.ID+t.Version != "" {
		if own := r[i].Template; own.ID == t.ID && own.Version == t.Version {
			t = own
		}
	}
	return TemplateRef{t.ID, t.Version, templateDigest(t)}
}

// Holds reports whether the group has an instance, or may yet act on it.
func (s *Step) Holds(in backend.Instance) bool {
	if m := s.members[in.ID]; m != nil {
		return m.State != Detached || m.Retag
	}
	_, launched := s.Launches.Get(in.Tags[s.Rules.TokenTag])
	return launched
}

// Detachment is a caller's request to let a member go without terminating it.
type Detachment struct {
	ID            string
	Shrink, Force bool
	// Retag means that the provider can change its tags.
	Retag  bool
	Reason string
}

// Detach lets a member go. Its record stays for a while, so that a listing which
// still shows our tags on it leads to nothing. Repeating it changes nothing.
func (s *Step) Detach(d Detachment) error {
	if m := s.members[d.ID]; m != nil && m.State == Detached {
		return nil
	}
	m, err := s.findEvenIfLost(d.ID)
	if err != nil {
		return err
	}
	if !m.State.canBecome(Detached) {
		return m.tooLate()
	}
	if err := s.giveUp(&m, d.Shrink, d.Force, "detaching "+m.ID); err != nil {
		return err
	}
	cause := cmp.Or(d.Reason, "a caller detached it")
	s.loseSessions(&m, cause)
	s.enter(&m, Detached, cause, false)
	s.beginActivity(&m, cause)
	m.Timer, m.Retag, m.LostFrom = s.after(detachedRetention), d.Retag, ""
	s.save(m)
	s.Note("Detaching instance "+m.ID, cause, m.ID)
	return nil
}

// ToRetag returns the members that need the group's tags, and those that need
// them taken off.
func (x *Index) ToRetag() (attached, detached []string) {
	for _, m := range x.sorted(set{kind: toRetag}) {
		if m.State == Detached {
			detached = append(detached, m.ID)
		} else {
			attached = append(attached, m.ID)
		}
	}
	return attached, detached
}

// Retagged takes in that the provider has given members the group's tags, or
// taken them off.
func (s *Step) Retagged(ids []string, attached bool) {
	for _, id := range ids {
		if m := s.members[id]; m != nil && m.Retag && attached == (m.State != Detached) {
			s.edit(id, func(m *Member) { m.Retag = false })
		}
	}
}
