package plan

import (
	"fmt"
	"slices"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/ratecontrol"
)

// Start queues an execution over all targets, or returns the one that is queued.
func (c *Change) Start() ExecutionID {
	if c.Queued == nil || c.Queued.Trigger == TriggerSchedule || c.Queued.Trigger == TriggerRetry {
		c.enqueue(Execution{Trigger: TriggerManual})
	}
	return c.Queued.ID
}

// Retry queues an execution over the given nodes or, without any, over the
// targets that are not compliant.
func (c *Change) Retry(ids []string) (ExecutionID, error) {
	switch {
	case c.Queued != nil:
		return 0, conflict("execution %d is queued", c.Queued.ID)
	case c.Live.ID != 0 && c.Live.Trigger != TriggerJoin:
		return 0, conflict("execution %d is still running", c.Live.ID)
	case c.Round.Version != c.def.Version:
		return 0, conflict("version %d has had no execution to retry", c.def.Version)
	}
	c.enqueue(Execution{Trigger: TriggerRetry})
	if len(ids) > 0 {
		c.RetryNodes = new(slices.Compact(slices.Sorted(slices.Values(ids))))
	}
	return c.Queued.ID, nil
}

// Cancel cuts an execution short, and holds the round.
func (c *Change) Cancel(id ExecutionID) (ExecutionID, error) {
	id, err := c.Identify(id)
	const reason = "it was cancelled"
	retryQueued := c.Queued != nil && c.Queued.Trigger == TriggerRetry
	unfinished := c.Outcome == nil || c.Outcome.State != ExecutionSucceeded || retryQueued || c.Live.Trigger == TriggerRetry
	switch {
	case err != nil:
		return 0, err
	case id == c.Live.ID:
		c.interrupt(CauseCancel, reason)
	case c.Queued != nil && id == c.Queued.ID:
		c.withdraw(ExecutionCancelled, CauseCancel, reason)
	case (id == c.Round.ID || id == c.Latest) && unfinished:
		// It has ended, but joins and retries carry on its work.
		c.interrupt(CauseCancel, reason)
		if retryQueued {
			c.withdraw(ExecutionCancelled, CauseCancel, reason)
		}
	default:
		return id, nil
	}
	c.hold(CauseCancel, fmt.Sprintf("execution %d was cancelled", id))
	return id, nil
}

// running checks that an ID is that of the live execution. [Latest] also stands
// for a join or a retry that follows it.
func (c *Change) running(id ExecutionID) error {
	if id == Latest && c.Live.ID != 0 {
		return nil
	}
	id, err := c.Identify(id)
	if err == nil && id != c.Live.ID {
		return conflict("execution %d is not running", id)
	}
	return err
}

// SetPaused pauses or resumes an execution that is queued or running.
func (c *Change) SetPaused(id ExecutionID, paused bool) (ExecutionID, error) {
	if c.Queued != nil && (id == Latest || id == c.Queued.ID) {
		e := *c.Queued
		e.Paused, c.Queued = paused, &e
		if id != Latest || c.Live.ID == 0 {
			return e.ID, nil
		}
	}
	if err := c.running(id); err != nil {
		return 0, err
	}
	c.Live.Paused = paused
	return c.Live.ID, nil
}

// SetConcurrency replaces the spec's concurrency for the rest of the round.
func (c *Change) SetConcurrency(id ExecutionID, limit ratecontrol.Limit) (ExecutionID, error) {
	if err := c.running(id); err != nil {
		return 0, err
	}
	n := max(1, limit.Of(c.Live.Limits.Targets))
	c.Round.Concurrency, c.Admission.Cap, c.Live.Limits.MaxConcurrency = n, n, n
	return c.Live.ID, nil
}

// Approve lets the live execution go on from the named wave.
func (c *Change) Approve(id ExecutionID, wave string) (ExecutionID, error) {
	switch err := c.running(id); {
	case err != nil:
		return 0, err
	case !c.Live.AwaitingApproval || c.Live.Stop != "":
		return 0, conflict("execution %d is not waiting for approval", c.Live.ID)
	case wave != c.Live.Wave:
		return 0, conflict("execution %d is waiting for approval of wave %q, not %q", c.Live.ID, c.Live.Wave, wave)
	}
	c.Live.AwaitingApproval = false
	return c.Live.ID, nil
}

func conflict(format string, args ...any) error {
	return fmt.Errorf("%s: %w", fmt.Sprintf(format, args...), fleetkit.ErrConflict)
}
