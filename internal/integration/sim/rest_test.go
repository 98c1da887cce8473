package sim_test

import (
	"errors"
	"fmt"
	"slices"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/association"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/fleet"
)

// goal is something that the world must come to in the calm.
type goal struct {
	promise int
	amiss   func() string
}

// unconverged returns a goal that has not been reached, if there is one.
func (s *sim) unconverged() (promise int, problem string) {
	if s.busy > 0 {
		return 6, fmt.Sprintf("%d callers are still waiting", s.busy)
	}
	for _, g := range slices.Concat([]goal{{1, s.leak}, {6, s.unfinished}}, s.goals) {
		if problem := g.amiss(); problem != "" && (*onlyPromise == 0 || *onlyPromise == g.promise) {
			return g.promise, problem
		}
	}
	return 0, ""
}

// leak looks for an instance that exists and is in no group. One whose launch
// a restore lost must have been reported.
func (s *sim) leak() string {
	for _, in := range s.world.Compute.Instances() {
		m := s.machine(in.ID)
		if m.foreign {
			continue
		}
		switch {
		case s.recordOf(m).ID != "":
		case !s.unrecorded(m):
			return fmt.Sprintf("%s of %s is leaked", m.id, m.group)
		case !m.reported:
			return fmt.Sprintf("%s of %s was lost with the restore, and never reported", m.id, m.group)
		}
	}
	return ""
}

// recordOf returns what its group says of an instance, or nothing.
func (s *sim) recordOf(m *machine) (in fleet.Instance) {
	if g, err := s.auditor.fleet.Group(s.ctx, m.group); err == nil {
		in, _ = g.Instance(s.ctx, m.id)
	}
	return in
}

// misfit compares what a group really has running with what it should have.
func (s *sim) misfit(group string, low, high int) string {
	count := map[backend.InstanceState]int{}
	for _, in := range s.world.Compute.Instances() {
		if m := s.machine(in.ID); m.group == group && !m.foreign && !s.unrecorded(m) {
			if s.undone(m.started, m.started) && s.recordOf(m).Warm { // The restored store never heard that it was started.
				in.State = backend.Stopped
			}
			count[in.State]++
		}
	}
	status, err := s.auditor.fleet.Get(s.ctx, group)
	perInstance, stopped := 1, 0
	if group == pool {
		perInstance = slots
	}
	if group == web && s.warmPool {
		stopped = 1
	}
	n := count[backend.Running]
	if err != nil || n < low || n > high || n*perInstance != status.Desired || count[backend.Booting] > 0 || count[backend.Stopped] != stopped ||
		!status.Steady || status.Pool != nil && status.Pool.InUse > 0 || status.Refresh != nil && status.Refresh.Finished.IsZero() {
		return fmt.Sprintf("%s should have %d to %d running, and has %v; its status is %d desired, steady %v, pool %+v, refresh %+v, error %v",
			group, low, high, count, status.Desired, status.Steady, status.Pool, status.Refresh, err)
	}
	return ""
}

// unfinished looks for a command or an execution that has not ended.
func (s *sim) unfinished() string {
	if n := s.world.Executor.Running(); n > 0 {
		return fmt.Sprintf("%d commands are running", n)
	}
	for _, name := range []string{setup, patch, nightly} {
		status, err := s.auditor.managerOf(name).Get(s.ctx, name)
		if err == nil && (status.Running != nil || status.Nodes.Running > 0 || status.Latest != nil && !status.Latest.State.Final()) {
			return fmt.Sprintf("%s has not finished: %+v, %+v", name, status.Nodes, status.Latest)
		}
	}
	return ""
}

// checkAtRest has a process with nothing cached read the ledger's facts, and
// checks that each success on record really happened.
func (s *sim) checkAtRest() {
	s.auditor.kill()
	s.auditor = s.newProcess(s.auditor.host, true)
	s.checkFacts(true)
	for _, name := range []string{patch, nightly} {
		for i := range nodeCount {
			id := fmt.Sprint("n", i)
			result, err := s.auditor.rollouts.LastResult(s.ctx, name, id)
			if err != nil && !errors.Is(err, fleetkit.ErrNotFound) || result.State == association.NodeSucceeded && !s.succeeded(name, id) {
				s.fail(5, "the result of %s on %s is untrue: %+v, %v", name, id, result, err)
			}
		}
	}
}
