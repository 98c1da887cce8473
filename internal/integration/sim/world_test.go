package sim_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/benbjohnson/clock"

	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/internal/idle"
)

const (
	bootTime = 12 * time.Second
	// maxSkew bounds how far apart the clocks are that have not jumped.
	maxSkew = 2 * time.Second
	// The calm must bring quietSpan without a write or an effect, within calmLimit.
	quietSpan = 8 * time.Minute
	calmLimit = 4 * time.Hour
	// maxRounds is far more calls of Reconcile than any step needs.
	maxRounds = 4000
)

var zones = []string{"a", "b"}

// sim is one run. Only one goroutine runs at a time, so it needs no lock.
type sim struct {
	plan
	dice
	t     *testing.T
	ctx   context.Context
	world *memory.World
	began time.Time
	// stormy is true until the faults stop.
	stormy bool
	// besieged is true while faults that last are in force.
	besieged bool
	rounds   int
	lastStep time.Duration

	// main holds the fleet, the scaler and the pool's association. A manager
	// has one executor and one inventory, so the other associations have a
	// manager and a store of their own.
	main, side *database
	hosts      []*host
	// auditor reads the stores without faults, and does no background work.
	auditor *process

	weather
	callers
	ledger
	machines
	commands
	counters

	// stirred is the time of the last write or effect, and stir says what it was.
	stirred time.Time
	stir    string
	notes   []note
	failure string
}

// simulate runs a plan to its end, or to its first broken promise.
func simulate(t *testing.T, p plan) (s *sim) {
	t.Run("run", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			s = newSim(t, p)
			defer s.close()
			s.runStorm()
			s.runSiege()
			s.runCalm()
		})
	})
	if s == nil {
		t.FailNow()
	}
	return s
}

func newSim(t *testing.T, p plan) *sim {
	s := &sim{plan: p, dice: dice{rand.New(rand.NewPCG(p.seed, 1))}, t: t, ctx: t.Context(), began: time.Now(), stormy: true}
	s.world = memory.New(memory.Config{Clock: clock.New(), Zones: zones, BootTime: bootTime, Staleness: p.staleness})
	s.main, s.side = newDatabase(p.shared), newDatabase(p.shared)
	s.stormPoints, s.facts, s.sessions = map[string]int{}, map[string]fact{}, map[string]*holding{}
	s.commits = map[string]int{}
	s.setUpMachines()
	s.setUpCommands()
	s.setUpCounters()
	for i := range p.replicas {
		s.hosts = append(s.hosts, &host{name: string(rune('A' + i)), skew: time.Duration(i) * 700 * time.Millisecond})
	}
	s.auditor = s.newProcess(&host{name: "auditor"}, true)
	s.startCallers()
	return s
}

func (s *sim) runStorm() {
	for s.failure == "" && time.Since(s.began) < s.storm {
		s.strike()
		s.step(pick(s.dice, time.Second, 2*time.Second, 4*time.Second, 7*time.Second, 11*time.Second))
	}
}

func (s *sim) runCalm() {
	if s.failure != "" {
		return
	}
	s.stormy = false
	s.heal()
	for end := time.Now().Add(calmLimit); s.failure == ""; {
		// Steps lengthen as less happens.
		quiet := time.Since(s.stirred)
		s.step(min(10*time.Second+2*quiet, 3*time.Minute))
		if quiet = time.Since(s.stirred); quiet < quietSpan && time.Now().Before(end) {
			continue
		}
		promise, problem := s.unconverged()
		if problem != "" {
			s.clearStuck()
		}
		switch {
		case problem == "" && quiet >= quietSpan:
			s.checkAtRest()
			return
		case time.Now().Before(end):
		case problem != "":
			s.fail(promise, "%v after the faults stopped, %s", calmLimit, problem)
			return
		default:
			s.fail(6, "%v after the faults stopped, there is still a %s", calmLimit, s.stir)
			return
		}
	}
}

// step runs everything that can run, checks the promises, and lets time pass.
func (s *sim) step(d time.Duration) {
	var running []memory.Manager
	for _, h := range s.hosts {
		s.tend(h)
		if h.process != nil && h.process.resumed == nil && !s.running {
			running = append(running, h.process.managers()...)
		}
	}
	s.rounds = 0
	if s.stormy && !s.besieged { // After long steps, one that went out of turn would find the others dead.
		s.Shuffle(len(running), func(i, j int) { running[i], running[j] = running[j], running[i] })
	}
	began := time.Now()
	if err := s.world.Settle(s.ctx, running...); errors.Is(err, idle.ErrUnsettled) || time.Since(began) > 0 {
		s.fail(6, "something went on without end, or blocked out of sight for %v: %v", time.Since(began), err)
	}
	synctest.Wait()
	s.readEvents()
	s.takeCensus()
	s.checkBudget()
	s.checkCommands()
	s.checkSessions()
	s.checkFacts(false)
	s.lastStep = d
	if s.running {
		_ = s.world.Advance(s.ctx, d) // The next Settle reports what does not settle.
	} else {
		time.Sleep(d)
	}
	synctest.Wait()
}

// close ends every goroutine while they still run one at a time.
func (s *sim) close() {
	failure, notes, crashes := s.failure, s.notes, s.crashes
	s.stopCallers()
	for _, p := range s.processes() {
		s.crash(p, "at the end")
	}
	s.endCommands()
	_ = s.world.Settle(s.ctx) // The verdict is in.
	s.auditor.kill()
	s.failure, s.notes, s.crashes = failure, notes, crashes
}

// sleep is for goroutines of the simulation. It reports false if ctx ended.
func (s *sim) sleep(ctx context.Context, d time.Duration) bool {
	return idle.Wait(ctx, s.world.Clock, nil, time.Now().Add(d)) == nil && ctx.Err() == nil
}

// fail records the first broken promise.
func (s *sim) fail(promise int, format string, args ...any) {
	if s.failure == "" && (*onlyPromise == 0 || *onlyPromise == promise) {
		s.failure = fmt.Sprintf("promise %d is broken: %s", promise, fmt.Sprintf(format, args...))
		s.note("%s", s.failure)
	}
}

// note is a line of the trace, which is worded only if it is read.
type note struct {
	at     time.Duration
	format string
	args   []any
}

func (s *sim) note(format string, args ...any) {
	s.notes = append(s.notes, note{time.Since(s.began), format, args})
}

func (s *sim) trace() []string {
	lines := make([]string, len(s.notes))
	for i, n := range s.notes {
		lines[i] = fmt.Sprintf("%8v %s", n.at, fmt.Sprintf(n.format, n.args...))
	}
	return lines
}
