package sim_test

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/association"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
)

// maxReboots is how many one step may ask for.
const maxReboots = 5

// attempt is one node's way through the steps of an edition, as it really went.
type attempt struct {
	*edition
	node string
	// first and last are the places of its first and latest steps in commands.started.
	first, last int
	// at is the step that it has reached. A reboot that install asked for leaves it there.
	at string
	// askedReboots counts those reboots.
	askedReboots int
}

// checkSteps judges the step at one place in commands.started against the one
// before it on its node.
func (s *sim) checkSteps(place int) {
	r := *s.started[place]
	e, step := s.editions[r.Document.Version], stepOf(r.Command)
	if e.steps == nil {
		return
	}
	if s.keys[r.Key].overtaken = s.overtaken(r, s.started[:place]); s.keys[r.Key].overtaken {
		return
	}
	a := s.attemptOn(r.Node.ID, e)
	// A restored store takes a node back to where the backup had it.
	restored := s.undone(s.keys[r.Key].first, r.Start) || a != nil && s.undone(s.started[a.last].Start, r.Start)
	switch {
	case restored, step == e.steps[0] && (a == nil || a.at != drain), s.beginsByCleaningUp(r, e):
		s.attempts = append(s.attempts, &attempt{edition: e, node: r.Node.ID, first: place, last: place, at: step})
		return
	case a == nil:
		s.fail(2, "%s began on %s at %s", e.version, r.Node.ID, step)
		return
	}
	before := *s.started[a.last]
	asked := step == reboot && before.Result.ExitCode == association.ExitReboot
	if !s.mayFollow(a, before, r) {
		s.fail(2, "%s went on to %s on %s after %s, which gave %+v", e.version, step, a.node, stepOf(before.Command), before.Result)
	}
	if asked {
		a.askedReboots++
	} else {
		a.at = step
	}
	if a.askedReboots > maxReboots {
		s.fail(2, "%s rebooted %s %d times for one step", e.version, a.node, a.askedReboots)
	}
	from := a.last
	a.last = place
	s.checkSlotWasKept(a, from)
}

// beginsByCleaningUp reports whether a step that cleans up can only be the first of
// a new attempt, and one is owed. That happens when the step before it never started,
// but the manager could not know.
func (s *sim) beginsByCleaningUp(r memory.Run, e *edition) bool {
	step, made := stepOf(r.Command), 0
	for _, a := range s.attempts {
		if a.node == r.Node.ID && a.edition == e {
			made++
		}
	}
	a := s.attemptOn(r.Node.ID, e)
	return cleanUpSteps[step] != "" && made < e.rounds && (a == nil || !isCall(step) && slices.Index(e.steps, step) <= slices.Index(e.steps, a.at))
}

// repeatedAtOnce reports whether a step is safe to repeat and cannot be asked about,
// so that a new owner repeats it and does not wait for the first to end.
func (s *sim) repeatedAtOnce(cmd backend.Command) bool {
	step := stepOf(cmd)
	return isCall(step) || !s.swapped && (step == copyFile || step == verify)
}

// overtaken reports whether such a step was held up, by a pause or on its way,
// until another process had gone on with its node.
func (s *sim) overtaken(r memory.Run, earlier []*memory.Run) bool {
	k := s.keys[r.Key]
	return s.repeatedAtOnce(r.Command) && slices.ContainsFunc(earlier, func(e *memory.Run) bool {
		return e.Node.ID == r.Node.ID && e.Document.Name == patch && s.keys[e.Key].sender != k.sender && s.decided(e.Key).After(s.decided(r.Key))
	})
}

// decided returns the last time at which a step's sender knew that it was due.
func (s *sim) decided(key string) time.Time {
	if called := s.keys[key].called; !called.IsZero() {
		return called
	}
	return s.side.firstStored("association/"+patch, storedKey(key))
}

// attemptOn returns the latest attempt of an edition on a node, or nil.
func (s *sim) attemptOn(node string, e *edition) *attempt {
	for _, a := range slices.Backward(s.attempts) {
		if a.node == node && a.edition == e {
			return a
		}
	}
	return nil
}

// mayFollow reports whether r is a right step to start after the one before it.
// A reboot has passed only if the node is back from a new boot.
func (s *sim) mayFollow(a *attempt, before, r memory.Run) bool {
	step, last := stepOf(r.Command), stepOf(before.Command)
	ahead := slices.Index(a.steps, step) - slices.Index(a.steps, a.at)
	done := passed(before) && !before.End.After(r.Start)
	switch {
	case s.overlaps(before, r):
		return false
	case step == last:
		return !isScript(step) && step != reboot
	case cleanUpSteps[step] != "":
		return ahead > 0
	case last == install && before.Result.ExitCode == association.ExitReboot:
		return step == reboot
	case last != a.at, a.first == a.last && last == reboot && step == install: // After a restore, the first step seen may be that reboot.
		return step == install && done
	}
	return ahead == 1 && done
}

// checkSlotWasKept requires that, since the given place, no more nodes have been
// part way through their steps than the limit allows.
func (s *sim) checkSlotWasKept(a *attempt, from int) {
	for place := from + 1; place < a.last; place++ {
		var begun []string
		for _, other := range s.attempts {
			if other.edition == a.edition && other.first <= place && place <= other.last {
				begun = append(begun, other.node)
			}
		}
		if len(begun) > a.concurrency {
			s.fail(2, "%s had begun and not finished on %v, past the limit of %d", a.version, begun, a.concurrency)
		}
	}
}

// leftDrained looks for a node that was drained, and not undrained afterwards.
func (s *sim) leftDrained() string {
	for _, a := range s.attempts {
		first, last := s.started[a.first], s.started[a.last]
		if stepOf(first.Command) == drain && a.at != undrain && !s.undone(first.Start, last.Start) && !s.undone(last.Start, s.restored) {
			return fmt.Sprintf("%s left %s drained at %v, after %s", a.version, a.node, last.Start.Sub(s.began), a.at)
		}
	}
	return ""
}

// untrueSteps looks in the patch's history for a success that did not happen, and
// for a step that cleans up and was wrongly run or left out.
func (s *sim) untrueSteps() string {
	history := func(cursor fleetkit.Cursor) (fleetkit.Page[association.NodeResult], error) {
		return s.auditor.rollouts.History(s.ctx, patch, cursor)
	}
	for result, err := range fleetkit.All(history) {
		if err != nil {
			return err.Error()
		}
		begun, failed := false, false
		for _, recorded := range result.Steps {
			step, version, _ := strings.Cut(recorded.Name, " ")
			ran, due := recorded.State != association.NodeSkipped, step != rollBack || failed
			if recorded.State == association.NodeSucceeded && !s.stepPassed(version, step, result.Node) {
				return fmt.Sprintf("%s never passed on %s: %+v", step, result.Node, result)
			}
			if cleanUpSteps[step] != "" && begun && ran != due && (isCall(step) || !s.terminated[result.Node]) {
				return fmt.Sprintf("%s on %s was due: %v, and ran: %v: %+v", step, result.Node, due, ran, result)
			}
			begun = begun || recorded.State == association.NodeSucceeded || recorded.ExitCode > 0
			failed = failed || slices.Contains([]association.NodeState{association.NodeFailed, association.NodeTimedOut, association.NodeUnknown}, recorded.State)
		}
	}
	return ""
}

func (s *sim) stepPassed(version, step, node string) bool {
	return slices.ContainsFunc(s.started, func(r *memory.Run) bool {
		return r.Node.ID == node && r.Document.Version == version && stepOf(r.Command) == step && passed(*r)
	})
}
