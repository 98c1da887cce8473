package fleet

import (
	"context"
	"fmt"
	"slices"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/fleet/internal/plan"
	"github.com/fleetkit/fleetkit/internal/check"
	"github.com/fleetkit/fleetkit/internal/state"
)

// Group is a handle to a group or pool. It holds only the name, and is safe for
// concurrent use. Its methods fail with [fleetkit.ErrNotFound] once the group
// is gone, and most changes fail with [fleetkit.ErrConflict] while it is being
// deleted. A change is stored when its call returns; instances follow later.
type Group struct {
	m    *Manager
	name string
}

var (
	_ backend.Scalable         = (*Group)(nil)
	_ backend.InventoryWatcher = (*Group)(nil)
)

// Name returns the group's name.
func (g *Group) Name() string { return g.name }

// SetDesired sets the desired capacity, which must lie within the bounds. A
// scaler may change it again at its next decision; [Group.OverrideBounds] lasts.
func (g *Group) SetDesired(ctx context.Context, desired int) error {
	return g.updateLive(ctx, func(s *plan.Step) error {
		err := s.SetDesired(desired)
		s.NoteByActor(fmt.Sprint("Setting the desired capacity to ", desired), "")
		return err
	})
}

// SetCapacity is [Group.SetDesired], but fails with [fleetkit.ErrConflict] if
// the desired capacity is no longer from. It is the call that a scaler makes.
func (g *Group) SetCapacity(ctx context.Context, from, to int) error {
	return g.updateLive(ctx, func(s *plan.Step) error {
		if s.Head.Desired != from {
			return fmt.Errorf("%w: the desired capacity of %q is %d, not %d", fleetkit.ErrConflict, g.name, s.Head.Desired, from)
		}
		return s.SetDesired(to)
	})
}

// WithdrawUnfilled lowers the desired capacity to what exists or is being
// launched, though not below Min, and returns by how much. Unlike reading the
// status and then setting the capacity, it can never terminate anything.
func (g *Group) WithdrawUnfilled(ctx context.Context) (int, error) {
	var withdrawn int
	if err := g.updateLive(ctx, func(s *plan.Step) error {
		withdrawn = s.Withdraw()
		return nil
	}); err != nil {
		return 0, err
	}
	return withdrawn, nil
}

// Suspend switches processes off until they are resumed.
func (g *Group) Suspend(ctx context.Context, processes ...Process) error {
	return g.switchProcesses(ctx, processes, func(off, named []Process) []Process { return append(off, named...) })
}

// Resume switches processes on again.
func (g *Group) Resume(ctx context.Context, processes ...Process) error {
	return g.switchProcesses(ctx, processes, func(off, named []Process) []Process {
		return slices.DeleteFunc(off, func(p Process) bool { return slices.Contains(named, p) })
	})
}

func (g *Group) switchProcesses(ctx context.Context, processes []Process, edit func(off, named []Process) []Process) error {
	if err := validateProcesses("processes", processes); err != nil {
		return err
	}
	return g.updateLive(ctx, func(s *plan.Step) error {
		s.Suspend(edit(slices.Clone(s.Head.Suspended), processes))
		return nil
	})
}

// WaitSteady waits until [Status.Steady]. It goes on waiting while launches
// fail, so give ctx a deadline.
func (g *Group) WaitSteady(ctx context.Context) error {
	return g.wait(ctx, func(m *model) (bool, error) { return m.index.Steady(), m.checkLive() })
}

func (g *Group) view(ctx context.Context, fn func(*model) error) error {
	return g.m.runner.View(ctx, g.name, func(m *model) error {
		if err := m.checkExists(); err != nil {
			return err
		}
		return fn(m)
	})
}

// read returns something from the present state.
func read[T any](ctx context.Context, g *Group, fn func(*model) (T, error)) (T, error) {
	var result, none T
	if err := g.view(ctx, func(m *model) (err error) {
		result, err = fn(m)
		return err
	}); err != nil {
		return none, err
	}
	return result, nil
}

func (g *Group) wait(ctx context.Context, check func(*model) (done bool, err error)) error {
	// An association that is put next must find the instances.
	defer g.m.watchers.catchUp(ctx)
	return g.m.runner.Wait(ctx, g.name, func(m *model) (bool, error) {
		if err := m.checkExists(); err != nil {
			return false, err
		}
		return check(m)
	})
}

func (g *Group) update(ctx context.Context, fn func(*plan.Step) error) error {
	actor := fleetkit.ActorOf(ctx)
	if err := check.Text("Actor", actor, 1000); err != nil {
		return err
	}
	return g.m.runner.Update(ctx, g.name, func(m *model, tx *state.Tx) error {
		return m.change(tx, func(s *plan.Step) error {
			s.Actor = actor
			return fn(s)
		})
	})
}

// updateLive is update for a change that a group being deleted refuses.
func (g *Group) updateLive(ctx context.Context, fn func(*plan.Step) error) error {
	return g.update(ctx, func(s *plan.Step) error {
		if s.Head.Deletion != "" {
			return fmt.Errorf("%w: group %q is being deleted", fleetkit.ErrConflict, g.name)
		}
		return fn(s)
	})
}
