package plan

import (
	"encoding/json"
	"iter"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/ratecontrol"
	"github.com/fleetkit/fleetkit/target"
)

func TestAFailureIsCountedBeforeItsSlotIsRefilled(t *testing.T) {
	s := newScene(t, "a", "b", "c", "d")
	s.def.Limits = ratecontrol.Limits{MaxConcurrency: ratecontrol.Count(2), MaxErrors: ratecontrol.Count(0)}
	s.start()
	s.expect("a active", "b active")
	s.ends("a", NodeSucceeded)
	s.expect("a succeeded", "b active", "c active")
	s.ends("b", NodeFailed)
	s.expect("a succeeded", "b failed", "c active", "d dropped")
}

func TestEachStepIsANewCommandUnderTheSameSlot(t *testing.T) {
	s := newScene(t, "a", "b")
	s.def.Steps = []Step{newStep("patch", Script), newStep("healthy", Check)}
	s.start()
	first := s.command("a").CommandID
	s.ends("a", NodeSucceeded)
	require.NotEqual(t, first, s.command("a").CommandID)
	s.ends("a", NodeFailed)
	s.expect("a waiting")
	s.after(5 * time.Second)
	s.expect("a active")
	s.ends("a", NodeSucceeded)
	s.expect("a succeeded", "b active")
}

func TestACheckThatNeverPassesTimesOut(t *testing.T) {
	s := newScene(t, "a")
	s.def.Steps = []Step{newStep("healthy", Check)}
	s.start()
	s.after(time.Hour - time.Second)
	s.ends("a", NodeFailed)
	s.expect("a timed-out")
}

func TestACheckGetsOneMoreTryAfterDowntime(t *testing.T) {
	s := newScene(t, "a")
	s.def.Steps = []Step{newStep("healthy", Check)}
	s.start()
	for _, want := range []string{"a active", "a timed-out"} {
		s.facts.Now = s.facts.Now.Add(2 * time.Hour)
		s.facts.Since = s.facts.Now
		s.ends("a", NodeFailed)
		s.expect(want)
	}
}

func TestAnOrphanKeepsItsSlotUntilItsDeadline(t *testing.T) {
	s := newScene(t, "a", "b")
	s.facts.Resumable = false
	s.start()
	s.takeOver("second")
	s.expect("a unknown orphaned")
	s.after(time.Hour)
	s.expect("a unknown orphaned")
	s.after(time.Minute)
	s.expect("a unknown", "b active")
}

func TestTakeoversExtendADeadlineOnlySoFar(t *testing.T) {
	s := newScene(t, "a")
	s.start()
	for i := range maxExtensions + 1 {
		s.expect("a active")
		s.facts.Now = s.facts.Now.Add(2 * time.Hour)
		s.takeOver(string(rune('p' + i)))
	}
	s.expect("a unknown overdue")
}

func TestACancelStopsACommandButNotAReboot(t *testing.T) {
	for kind, want := range map[StepKind]string{Script: "a stopping", Reboot: "a active"} {
		s := newScene(t, "a", "b")
		s.def.Steps = []Step{newStep("step", kind)}
		s.start()
		s.call(func(c *Change) { _, _ = c.Cancel(Latest) })
		s.expect(want, "b cancelled")
	}
}

func TestATerminatedNodeIsAnErrorOnlyIfItDied(t *testing.T) {
	for planned, want := range map[bool][]string{true: {"a skipped", "b active"}, false: {"a failed", "b dropped"}} {
		s := newScene(t, "a", "b")
		s.def.Limits.MaxErrors = ratecontrol.Count(0)
		s.start()
		s.nodes.ended["a"] = backend.Termination{ID: "a", Planned: planned}
		s.after(0)
		s.expect(want...)
	}
}

func TestAWaveMustPassAndBake(t *testing.T) {
	for result, want := range map[NodeState]string{NodeSucceeded: "b active", NodeFailed: "b dropped"} {
		s := newScene(t, "a", "b")
		s.def.Waves = []Wave{{Size: ratecontrol.Count(1), Bake: time.Minute}}
		s.start()
		s.ends("a", result)
		require.Nil(t, s.records.commands["b"])
		s.after(time.Minute)
		s.expect("a "+string(result), want)
	}
}

func TestEveryPhaseCanEnd(t *testing.T) {
	for phase, next := range transitions {
		require.True(t, phase == ended || next[terminated] == ended, phase)
		for _, to := range next {
			require.Contains(t, transitions, to)
		}
	}
}

func TestFormat1CommandsGetAPhase(t *testing.T) {
	for flags, want := range map[string]Phase{
		``: Active, `,"requested":true,"exempt":true`: Active, `,"exempt":true`: Orphaned, `,"exempt":true,"overdue":true`: Overdue,
	} {
		var cmd Command
		require.NoError(t, json.Unmarshal([]byte(`{"w":"x","n":7,"d":9`+flags+`}`), &cmd))
		require.Equal(t, want, cmd.Phase, flags)
		require.Equal(t, "x-7", cmd.Key())
		require.Equal(t, unknownMachine, cmd.Machine)
	}
}

// scene is one association, which runs one node at a time unless a test says so.
type scene struct {
	*testing.T
	def     *Definition
	records *Records
	nodes   fixedInventory
	facts   Facts
}

func newScene(t *testing.T, ids ...string) *scene {
	r := NewRecords()
	r.Definition = &Definition{Version: 1, Steps: []Step{newStep("", Script)}, Limits: ratecontrol.Limits{MaxConcurrency: ratecontrol.Count(1)}}
	r.Progress, r.Results, r.Executions, r.Redials = &cell[Progress]{}, &log[Result]{}, &log[PastExecution]{}, &log[PastExecution]{}
	r.Nodes, r.Queue = newTable(r.IndexNode), newTable(r.IndexBatch)
	r.Requests, r.Receipts = newTable(func(string, *Request, *Request) {}), newTable(func(string, *Receipt, *Receipt) {})
	s := &scene{T: t, def: r.Definition, records: &r, nodes: fixedInventory{ids, map[string]backend.Termination{}}}
	s.facts = Facts{
		Now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), Inventory: s.nodes, Listed: true, ListedFor: 1, ReviewAll: true,
		Sent: CommandID{Worker: "first"}, Settings: Settings{Resumable: true, Grace: time.Minute, ForgetAfter: 1000 * time.Hour},
	}
	s.facts.Awaits = func(id CommandID) bool { return id.Worker == s.facts.Sent.Worker }
	return s
}

func newStep(name string, kind StepKind) Step {
	return Step{Name: name, Kind: kind, Timeout: time.Hour, Interval: 5 * time.Second, OnFailure: Then{Fail: true, SkipRest: true}}
}

func (s *scene) decide(outcomes ...Outcome) {
	f := s.facts
	f.Outcomes = outcomes
	Decide(s.records, &f)
}

func (s *scene) call(change func(*Change)) {
	c := NewChange(s.records, s.facts.Now)
	change(c)
	c.Save()
	s.decide()
}

func (s *scene) start() { s.call(func(c *Change) { c.Redefine(TriggerCreate, false) }) }

func (s *scene) after(d time.Duration) {
	s.facts.Now = s.facts.Now.Add(d)
	s.decide()
}

func (s *scene) takeOver(worker string) {
	s.facts.Sent, s.facts.Since = CommandID{Worker: worker}, s.facts.Now
	s.decide()
}

func (s *scene) command(id string) *Command { return s.records.commands[id].Command }

func (s *scene) ends(id string, state NodeState) {
	s.decide(Outcome{ID: s.command(id).CommandID, Result: Result{Node: id, State: state}})
}

// expect lists each node that has had a turn, with its final state and the phase
// of its command, whichever it has.
func (s *scene) expect(want ...string) {
	s.Helper()
	var got []string
	for line, n := range s.records.Nodes.Sorted() {
		if n.State != NodeRunning {
			line += " " + string(n.State)
		}
		if n.Command != nil {
			line += " " + string(n.Command.Phase)
		}
		got = append(got, line)
	}
	require.Equal(s, want, got)
}

type fixedInventory struct {
	ids   []string
	ended map[string]backend.Termination
}

func (v fixedInventory) LookUp(id string) (target.Node, Availability) {
	return target.Node{ID: id}, Ready
}
func (v fixedInventory) Check(id string) (target.Node, Availability) { return v.LookUp(id) }
func (v fixedInventory) Credible() bool                              { return true }
func (v fixedInventory) Count(target.Selector) int                   { return len(v.ids) }

func (v fixedInventory) Select(target.Selector) (target.Selection, error) {
	return target.Selection{IDs: slices.Clone(v.ids)}, nil
}

func (v fixedInventory) Termination(id string) (backend.Termination, bool) {
	t, ok := v.ended[id]
	return t, ok
}

type table[V any] struct {
	rows  map[string]*V
	watch func(key string, before, after *V)
}

func newTable[V any](watch func(string, *V, *V)) table[V] { return table[V]{map[string]*V{}, watch} }

func (t table[V]) Ref(key string) *V          { return t.rows[key] }
func (t table[V]) Len() int                   { return len(t.rows) }
func (t table[V]) All() iter.Seq2[string, *V] { return t.Sorted() }

func (t table[V]) Get(key string) (value V, ok bool) {
	if p := t.rows[key]; p != nil {
		return *p, true
	}
	return value, false
}

func (t table[V]) Put(key string, value V) {
	t.watch(key, t.rows[key], &value)
	t.rows[key] = &value
}

func (t table[V]) Delete(key string) {
	t.watch(key, t.rows[key], nil)
	delete(t.rows, key)
}

func (t table[V]) Sorted() iter.Seq2[string, *V] {
	return func(yield func(string, *V) bool) {
		for _, key := range slices.Sorted(maps.Keys(t.rows)) {
			if !yield(key, t.rows[key]) {
				return
			}
		}
	}
}

type cell[V any] struct{ value V }

func (c *cell[V]) Get() (V, bool) { return c.value, true }
func (c *cell[V]) Put(value V)    { c.value = value }

type log[V any] struct{ last int64 }

func (l *log[V]) Last() int64 { return l.last }

func (l *log[V]) Append(_ time.Time, values ...V) int64 {
	l.last += int64(len(values))
	return l.last
}
