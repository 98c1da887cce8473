package sim_test

import (
	"slices"
	"strings"
	"time"

	"github.com/fleetkit/fleetkit/association"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
)

// commandGrace is the default of association.Config.Grace.
const commandGrace = time.Minute

// hold is the time from a cancel until the next call that may start an execution.
type hold struct {
	call span
	// first and last bound the numbers of the world's runs that began during it.
	first, last int
	ended       bool
	// admitted holds the nodes that had been admitted before it.
	admitted []string
}

// checkCommands judges each command that has started since the last step,
// against those before it.
func (s *sim) checkCommands() {
	runs := s.world.Executor.Runs()
	for i, r := range runs {
		*s.onNodes[i] = r
	}
	for ; s.judgedSteps < len(s.started); s.judgedSteps++ {
		s.checkSteps(s.judgedSteps)
	}
	for ; s.judged < len(runs); s.judged++ {
		r, all := runs[s.judged], runs[:s.judged]
		s.checkOnce(r, all)
		if s.keys[r.Key].overtaken {
			continue
		}
		s.checkCanary(r)
		s.checkHolds(r)
		// A restored store knows nothing of what was admitted after its backup.
		if s.undone(s.keys[r.Key].first, r.Start) {
			continue
		}
		known := slices.DeleteFunc(slices.Clone(all), func(earlier memory.Run) bool {
			first := s.keys[earlier.Key].first
			return earlier.Document.Name != r.Document.Name || s.undone(first, first)
		})
		s.checkLimits(r, known)
	}
}

// checkOnce requires that a key starts once, even if its node is re-imaged.
func (s *sim) checkOnce(r memory.Run, earlier []memory.Run) {
	i := slices.IndexFunc(earlier, func(e memory.Run) bool { return e.Key == r.Key })
	// If a restore undid the binding of the key, and the node has lost it, nothing knows of it.
	if i >= 0 && (s.images[r.Node.ID] == 0 || !s.undone(s.keys[r.Key].first, earlier[i].Start)) {
		s.fail(2, "command %s started twice on %s", r.Key, r.Node.ID)
	}
}

func (s *sim) checkCanary(r memory.Run) {
	if e := s.editions[r.Document.Version]; e.canary && r.Node.ID != canaryNode && !s.succeeded(e.version, canaryNode) {
		s.fail(2, "%s started on %s before it had succeeded on its canary", e.version, r.Node.ID)
	}
}

func (s *sim) checkHolds(r memory.Run) {
	for _, h := range s.holds {
		during := s.judged >= h.first && (!h.ended || s.judged < h.last)
		if during && r.Document.Name == patch && s.stands(h.call) && !slices.Contains(h.admitted, r.Node.ID) && s.keys[r.Key].first.After(h.call.to) {
			s.fail(2, "%s started on %s after it was cancelled", r.Document.Version, r.Node.ID)
		}
	}
}

// overlaps reports whether an earlier command was running when r started.
func (s *sim) overlaps(earlier, r memory.Run) bool {
	if !earlier.End.IsZero() && !earlier.End.After(r.Start) || s.onDeadInstance(earlier) || s.onDeadInstance(r) {
		return false
	}
	if s.repeatedAtOnce(earlier.Command) && worker(earlier.Key) != worker(r.Key) {
		return false
	}
	// After a restart on an exclusive store, a clock set forward past an orphan's
	// deadline looks just like a long time down.
	k := s.keys[earlier.Key]
	return !k.orphaned || s.shared || s.keys[r.Key].sentAt.Before(k.dueAt.Add(commandGrace))
}

// worker returns the part of a key that names who issued it.
func worker(key string) string {
	name, _, _ := strings.Cut(key, "-")
	return name
}

// onDeadInstance reports whether a command is on an instance that has ended. The
// world's executor does not know of instances, and would have it run on.
func (s *sim) onDeadInstance(r memory.Run) bool {
	if r.Document.Name != setup {
		return false
	}
	in, ok := s.world.Compute.Instance(r.Node.ID)
	return !ok || in.State == backend.Terminated
}

func (s *sim) checkLimits(r memory.Run, known []memory.Run) {
	e := s.editions[r.Document.Version]
	limit, running, repeats, failures := e.concurrency, 1, 1, 0
	for _, earlier := range known {
		other := s.editions[earlier.Document.Version]
		if s.overlaps(earlier, r) {
			limit, running = max(limit, other.concurrency), running+1
		}
		step := stepOf(earlier.Command)
		if other != e || earlier.Result.ExitCode == association.ExitReboot {
			continue
		}
		if earlier.Node.ID == r.Node.ID && step == stepOf(r.Command) && isScript(step) {
			repeats++
		}
		if earlier.Result.ExitCode > 0 && step != verify && cleanUpSteps[step] == "" {
			failures++
		}
	}
	admission := e.steps == nil || stepOf(r.Command) == prepare
	switch {
	case running > limit:
		s.fail(2, "%s started on %s with %d running, past the limit of %d", e.version, r.Node.ID, running, limit)
	case repeats > e.rounds:
		s.fail(2, "%s ran %s %d times on %s in %d executions", e.version, stepOf(r.Command), repeats, r.Node.ID, e.rounds)
	case e.name == patch && admission && failures >= e.rounds*(e.maxErrors+e.concurrency):
		// When the last failure is recorded, the other slots may be taken.
		s.fail(2, "%s started on %s after %d failures in %d executions that allow %d, at %d at a time",
			e.version, r.Node.ID, failures, e.rounds, e.maxErrors, e.concurrency)
	}
}
