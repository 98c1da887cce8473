package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/fleet/internal/plan"
	"github.com/fleetkit/fleetkit/internal/check"
)

// AttachOptions says what is known of a machine, for [Group.Attach].
type AttachOptions struct {
	// Template is what it was made from. The ID and version of the group's own
	// are enough to name that. Otherwise a refresh finds the machine outdated.
	Template backend.Template
	// Sessions names the sessions that a pool's machine is serving. They are
	// stored with it, so it is never idle meanwhile, and [Pool.Session] returns
	// them. TTL is theirs, as in [AcquireOptions].
	Sessions []string
	TTL      time.Duration
	// Protected protects it from the start.
	Protected bool
	// KeepDesired leaves the desired capacity as it is, so scale-in then removes
	// an idle instance, which may be this one. It suits a machine whose place the
	// group has filled already, and may overdraw a budget until then. By default
	// the desired capacity rises by the machine's weight, and Attach fails with
	// [fleetkit.ErrLimit] if that would pass Max or the budget.
	KeepDesired bool
	// Reason goes in the activity.
	Reason string
}

// Attach takes over a running machine that the provider lists in one of the
// group's zones, such as one reported as [fleetkit.UnknownInstances]. It enters
// service at once, without launch hooks, and the group may terminate it from then
// on. Attaching it again only adds sessions.
//
// A [backend.Retagger] gives it the group's tags. With any other backend it is
// looked up by ID at each poll, the provider's health checks miss it, and
// nothing finds it again if the store is lost.
//
// It fails with [fleetkit.ErrConflict] if another group of this store has the
// machine. It cannot know of another store's, nor of a call that is attaching
// the machine to another group at the same moment.
func (g *Group) Attach(ctx context.Context, id string, options AttachOptions) (Instance, error) {
	if err := cmp.Or(check.Name("ID", id), options.validate()); err != nil {
		return Instance{}, err
	}
	found, err := g.findToAttach(ctx, id)
	if err != nil {
		return Instance{}, err
	}
	a := plan.Attachment{
		Instance: found, Template: options.Template, Protected: options.Protected,
		KeepDesired: options.KeepDesired, Retag: g.m.retags(), Reason: options.Reason,
	}
	for _, session := range options.Sessions {
		a.Sessions = append(a.Sessions, plan.Ask{Claim: plan.Claim{ID: session}, TTL: options.TTL})
	}
	grant, err := g.reserveBudget(ctx, func(s *plan.Step) (int, error) {
		if options.KeepDesired || s.Member(id) != nil {
			return 0, nil
		}
		return s.InstanceCost(found.Type), nil
	})
	if err != nil {
		return Instance{}, err
	}
	if err := g.updateLive(ctx, func(s *plan.Step) error {
		s.AcceptGrant(grant)
		return cmp.Or(check.That(len(a.Sessions) == 0 || s.Rules.Slots > 0, "Sessions", "only a pool has sessions"), s.Attach(a))
	}); err != nil {
		return Instance{}, err
	}
	return g.Instance(ctx, id)
}

func (o AttachOptions) validate() error {
	return cmp.Or(
		validateTemplate("Template", o.Template),
		checkNames("Sessions", o.Sessions, maxSessions),
		check.That(o.TTL == 0 || o.TTL >= time.Second, "TTL", "must be zero or at least 1s"),
		check.Text("Reason", o.Reason, maxReason),
	)
}

// findToAttach returns a machine that is running, and is no other group's.
func (g *Group) findToAttach(ctx context.Context, id string) (backend.Instance, error) {
	identity, err := read(ctx, g, func(m *model) (string, error) { return m.index.Head.Provider, nil })
	if err != nil {
		return backend.Instance{}, err
	}
	listed, err := g.m.provider.list(ctx, scope{identity: identity}, backend.Filter{IDs: []string{id}})
	if err != nil {
		return backend.Instance{}, fmt.Errorf("look up instance %q: %w", id, err)
	}
	i := slices.IndexFunc(listed, func(in backend.Instance) bool { return in.ID == id && in.State != backend.Terminated })
	switch {
	case i < 0:
		return backend.Instance{}, fmt.Errorf("instance %q: %w at the provider", id, fleetkit.ErrNotFound)
	case listed[i].State != backend.Running:
		return backend.Instance{}, fmt.Errorf("%w: instance %q is %s, not running", fleetkit.ErrConflict, id, listed[i].State)
	}
	return listed[i], g.checkNoOtherHolds(ctx, listed[i])
}

// checkNoOtherHolds reads every group, since a machine's tags may not say whose it is.
func (g *Group) checkNoOtherHolds(ctx context.Context, in backend.Instance) error {
	names, err := g.m.runner.List(ctx)
	if err != nil {
		return err
	}
	for _, name := range names {
		err := g.m.runner.View(ctx, name, func(other *model) error {
			if name != g.name && other.index.Rules != nil && other.step(g.m.runner.Now(), nil).Holds(in) {
				return fmt.Errorf("%w: instance %q belongs to group %q, or is still being detached from it", fleetkit.ErrConflict, in.ID, name)
			}
			return nil
		})
		if err != nil && (!errors.Is(err, fleetkit.ErrUnreadable) || in.Tags[TagGroup] == groupTag(name)) {
			return err
		}
	}
	return nil
}

// DetachOptions modifies [Group.Detach].
type DetachOptions struct {
	// Shrink lowers the desired capacity by the instance's weight, and is
	// refused if that would pass Min. By default the instance is replaced.
	Shrink bool
	// Force takes an instance that has sessions, which are reported lost.
	Force bool
	// Reason goes in the activity.
	Reason string
}

// Detach lets an instance go without terminating it or running any hook. It must
// be in service, in standby or [Lost]. It fails with [ErrBusy] if the instance
// has sessions, and may be repeated.
//
// A [backend.Retagger] takes fleetkit's own tags off it. With any other backend
// they stay, and after two weeks it is reported as [fleetkit.UnknownInstances].
func (g *Group) Detach(ctx context.Context, id string, options DetachOptions) error {
	if err := check.Text("Reason", options.Reason, maxReason); err != nil {
		return err
	}
	return g.updateLive(ctx, func(s *plan.Step) error {
		return s.Detach(plan.Detachment{ID: id, Shrink: options.Shrink, Force: options.Force, Retag: g.m.retags(), Reason: options.Reason})
	})
}

func (m *Manager) retags() bool {
	_, ok := m.config.Compute.(backend.Retagger)
	return ok
}
