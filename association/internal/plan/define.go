package plan

import (
	"fmt"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/internal/schedule"
)

// Redefine follows the storing of a new version, whose trigger is TriggerCreate
// or TriggerUpdate.
func (c *Change) Redefine(trigger Trigger, sameSchedule bool) {
	if c.Swept.IsZero() {
		c.Swept = c.now
	}
	reason := fmt.Sprintf("version %d replaced it", c.def.Version)
	c.stop(CauseSuperseded, reason)
	if !c.def.OnlyOnSchedule {
		c.Tick = c.now
		c.enqueue(Execution{Trigger: trigger})
		return
	}

	// A run that was asked for by hand, or by a schedule that has not changed, stands.
	if q := c.Queued; q != nil && (q.Trigger == TriggerManual || q.Trigger == TriggerSchedule && sameSchedule) {
		c.enqueue(*q)
	} else {
		c.withdraw(ExecutionCancelled, CauseSuperseded, reason)
		c.Latest, c.Outcome = 0, nil
	}
	if sameSchedule {
		return
	}
	c.Tick = c.now
	// A single time that has passed runs at once, unless it has a window.
	if at := c.def.Timetable.latest(c.now); c.Queued == nil && c.def.Timetable.Is(schedule.At) && !at.IsZero() {
		if c.def.Window == 0 {
			at = c.now
		}
		c.enqueue(Execution{Trigger: TriggerSchedule, Scheduled: at.UTC()})
	}
}

// Delete follows the marking of the definition as deleting.
func (c *Change) Delete() {
	const reason = "the association was deleted"
	c.withdraw(ExecutionCancelled, CauseDelete, reason)
	c.stop(CauseDelete, reason)
	for id := range c.records.Requests.Sorted() {
		c.records.Requests.Delete(id)
	}
	c.deleteIfIdle()
}

func (c *Change) deleteIfIdle() {
	if c.Live.ID == 0 && !c.records.Busy() {
		c.Deleted = true
		c.emit("the association is deleted", fleetkit.AssociationDeleted{})
	}
}
