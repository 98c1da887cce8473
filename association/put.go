package association

import (
	"context"
	"fmt"
	"time"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/internal/schedule"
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
	rank := m.inventory.rank(m.runner.Now())
	return m.runner.Update(ctx, spec.Name, func(a *model, tx *state.Tx) error {
		switch d, err := a.findLive(); {
		case version == anyVersion:
		case version == 0 && err == nil:
			return fmt.Errorf("association %q: %w", spec.Name, fleetkit.ErrExists)
		case version != 0 && err != nil:
			return err
		case version != 0 && version != d.Version:
			return fmt.Errorf("association %q is at version %d, not %d: %w", spec.Name, d.Version, version, fleetkit.ErrConflict)
		}
		c := newChange(a, tx, false)
		c.put(spec, rank)
		c.save()
		return nil
	})
}

func (m *Manager) check(spec *Spec) error {
	if err := spec.Validate(); err != nil {
		return err
	}
	if err := m.config.TargetLimits.Check(spec.Target); err != nil {
		return err
	}
	return m.checkGates(spec)
}

func (c *change) put(spec Spec, rank int64) {
	now := c.tx.Now
	old := definition{Created: now, Rank: rank}
	if c.def == nil {
		c.Swept = now
	} else {
		old = *c.def
	}
	trigger := TriggerUpdate
	if c.def == nil || old.Deleting {
		trigger, old.Created, old.Rank, old.Spec.Schedule = TriggerCreate, now, rank, ""
	} else if c.relabel(old, spec) {
		return
	}

	d := definition{Spec: spec, Version: old.Version + 1, Created: old.Created, Updated: now, Rank: old.Rank}
	switch {
	case c.m.holdsSlot(func(n *node) bool { return n.Version == old.Version }):
		d.Previous = &old.Spec.Document
	case c.m.holdsSlot(anyNode):
		d.Previous = old.Previous
	}
	c.define(d)
	c.m.versions.Append(now, Version{Number: d.Version, Created: now, Spec: spec})
	c.stop(CauseSuperseded, fmt.Sprintf("version %d replaced it", d.Version))

	if !spec.OnlyOnSchedule {
		c.Tick = now
		c.enqueue(Execution{Trigger: trigger})
		return
	}
	c.rescheduled(&old.Spec)
}

// relabel deals with a spec that is older than the stored one, or the same but
// for its generation and severity. It reports whether spec was one of those.
func (c *change) relabel(old definition, spec Spec) bool {
	if spec.Generation < old.Spec.Generation {
		return true
	}
	relabelled := spec.Generation > old.Spec.Generation || spec.Severity != old.Spec.Severity
	if old.Spec.Generation, old.Spec.Severity = spec.Generation, spec.Severity; !state.Equal(old.Spec, spec) {
		return false
	}
	if relabelled {
		c.define(old)
	}
	return true
}

// rescheduled follows a put of a spec that runs only on schedule. A run that
// was asked for by hand, or by a schedule that has not changed, stands.
func (c *change) rescheduled(old *Spec) {
	spec, now := &c.def.Spec, c.tx.Now
	same := old.Schedule == spec.Schedule && old.TimeZone == spec.TimeZone && old.OffsetDays == spec.OffsetDays &&
		old.StartTime.Equal(spec.StartTime) && old.EndTime.Equal(spec.EndTime)
	if q := c.Queued; q != nil && (q.Trigger == TriggerManual || q.Trigger == TriggerSchedule && same) {
		c.enqueue(*q)
	} else {
		c.withdraw(ExecutionCancelled, CauseSuperseded, fmt.Sprintf("version %d replaced it", c.def.Version))
		c.Latest, c.Outcome = 0, nil
	}
	if same {
		return
	}
	c.Tick = now
	// A single time that has passed runs at once, unless it has a window.
	if at := c.m.timetable.latest(now); c.Queued == nil && c.m.timetable.is(schedule.At) && !at.IsZero() {
		if spec.Window == 0 {
			at = now
		}
		c.enqueue(Execution{Trigger: TriggerSchedule, Scheduled: at.UTC()})
	}
}

// Version is one version of an association's spec.
type Version struct {
	// Number counts from 1.
	Number  int64
	Created time.Time
	Spec    Spec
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
		c := newChange(a, tx, false)
		const reason = "the association was deleted"
		c.withdraw(ExecutionCancelled, CauseDelete, reason)
		if c.Live.ID == 0 && !a.holdsSlot(anyNode) {
			tx.Drop()
			return nil
		}
		d := *found
		d.Deleting = true
		c.define(d)
		c.stop(CauseDelete, reason)
		for id := range a.requests.Sorted() {
			a.requests.Delete(id)
		}
		c.save()
		return nil
	})
}

// WaitDeleted waits until the association does not exist, which after
// [Manager.Delete] means that none of its commands holds a slot.
func (m *Manager) WaitDeleted(ctx context.Context, name string) error {
	return m.runner.Wait(ctx, name, func(a *model) (bool, error) { return a.definition.Ref() == nil, nil })
}
