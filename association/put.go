package association

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/association/internal/plan"
	"github.com/fleetkit/fleetkit/internal/state"
)

// anyVersion makes a put unconditional.
const anyVersion = -1

// Put creates an association or replaces its spec, and returns once that is
// stored. Putting an unchanged spec does nothing, so a host can declare its
// associations at every start.
//
// A new or changed spec makes a new version, which runs on all targets at once
// unless it is OnlyOnSchedule. If an execution is running, its running nodes
// finish first and its other nodes are cancelled; under OnlyOnSchedule those
// wait for the next scheduled time.
//
// It fails with [fleetkit.ErrConflict] while the association is being deleted.
func (m *Manager) Put(ctx context.Context, spec Spec) error { return m.put(ctx, spec, anyVersion) }

// PutIfVersion is [Manager.Put] under an optimistic lock. It fails with
// [fleetkit.ErrConflict] unless the stored version is the given one. Version 0
// creates the association, and fails with [fleetkit.ErrExists] if it is there.
func (m *Manager) PutIfVersion(ctx context.Context, spec Spec, version int64) error {
	if version < 0 {
		return fleetkit.Invalid("version", "must not be negative")
	}
	return m.put(ctx, spec, version)
}

func (m *Manager) put(ctx context.Context, spec Spec, version int64) error {
	if err := m.check(&spec); err != nil {
		return err
	}
	spec.StartTime, spec.EndTime = spec.StartTime.UTC(), spec.EndTime.UTC() // or a replica in another zone would see a change
	spec, err := state.Clone(spec)
	if err != nil {
		return fleetkit.Invalid("Spec", "cannot be stored: %w", err)
	}
	rank := m.inventory.Rank(m.runner.Now())
	return m.runner.Update(ctx, spec.Name, func(a *model, tx *state.Tx) error {
		switch d, err := a.findLive(); {
		case errors.Is(err, fleetkit.ErrConflict):
			return err
		case version == anyVersion:
		case version == 0 && err == nil:
			return fmt.Errorf("association %q: %w", spec.Name, fleetkit.ErrExists)
		case version != 0 && err != nil:
			return err
		case version != 0 && version != d.Version:
			return fmt.Errorf("association %q is at version %d, not %d: %w", spec.Name, d.Version, version, fleetkit.ErrConflict)
		}
		old, exists := a.definition.Get()
		if exists && a.relabel(old, spec) {
			return nil
		}
		trigger := TriggerUpdate
		if !exists {
			trigger, old.Created, old.Rank = TriggerCreate, tx.Now, rank
		}
		d := definition{Spec: spec, Version: old.Version + 1, Created: old.Created, Updated: tx.Now, Rank: old.Rank}
		switch {
		case a.Runs(old.Version):
			d.PreviousSpec = &old.Spec
		case a.Busy():
			d.PreviousSpec = old.previous()
		}
		a.definition.Put(d)
		a.versions.Append(tx.Now, Version{Number: d.Version, Created: tx.Now, Actor: fleetkit.ActorOf(ctx), Spec: spec})
		return a.change(tx, func(c *plan.Change) error {
			c.Redefine(trigger, sameSchedule(&old.Spec, &spec))
			return nil
		})
	})
}

// relabel deals with a spec that is older than the stored one, or the same but
// for its generation and severity. It reports whether spec was one of those.
func (m *model) relabel(old definition, spec Spec) bool {
	if spec.Generation < old.Spec.Generation {
		return true
	}
	relabelled := spec.Generation > old.Spec.Generation || spec.Severity != old.Spec.Severity
	old.Spec.Generation, old.Spec.Severity = spec.Generation, spec.Severity
	if !state.Equal(old.Spec, spec) {
		return false
	}
	if relabelled {
		m.definition.Put(old)
	}
	return true
}

func sameSchedule(a, b *Spec) bool {
	return a.Schedule == b.Schedule && a.TimeZone == b.TimeZone && a.OffsetDays == b.OffsetDays &&
		a.StartTime.Equal(b.StartTime) && a.EndTime.Equal(b.EndTime)
}

// Version is one version of an association's spec.
type Version struct {
	// Number counts from 1.
	Number  int64
	Created time.Time
	// Actor is who put it, if [fleetkit.WithActor] said.
	Actor string `json:",omitzero"`
	Spec  Spec
}

// Delete removes an association and its history, and undoes nothing on the
// nodes. Unstarted nodes are cancelled. If commands are running it returns
// without waiting, and the association is listed as deleting until they end.
func (m *Manager) Delete(ctx context.Context, name string) error {
	return m.runner.Update(ctx, name, func(a *model, tx *state.Tx) error {
		found, err := a.find()
		if err != nil || found.Deleting {
			return err
		}
		d := *found
		d.Deleting = true
		a.definition.Put(d)
		return a.change(tx, func(c *plan.Change) error {
			c.Delete()
			return nil
		})
	})
}

// WaitDeleted waits until the association does not exist, which after
// [Manager.Delete] means that none of its commands holds a slot.
func (m *Manager) WaitDeleted(ctx context.Context, name string) error {
	return m.runner.Wait(ctx, name, func(a *model) (bool, error) { return a.definition.Ref() == nil, nil })
}
