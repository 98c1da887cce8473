package plan

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
)

// rig runs a group against a toy provider, with no store, clock or goroutine.
type rig struct {
	*Index
	t       *testing.T
	now     time.Time
	random  rand.Source
	records Records
	stored  map[string]map[string][]byte // by table and key
	writes  int

	events     []fleetkit.Detail
	activities []Activity
	ended      []EndedSession

	// The provider.
	machines   map[string]*machine
	impaired   map[string]bool
	bootTime   time.Duration
	noCapacity bool
}

type machine struct {
	backend.Instance
	runsAt time.Time
}

const tick = 5 * time.Second

// groupRules returns the rules of a group of one type, in one zone.
func groupRules(least, most int) Rules {
	return Rules{
		Min: least, Max: most, Recipe: recipeOf("1", 1), Zones: []Zone{{}}, BootTimeout: 15 * time.Minute,
		Tags: map[string]string{}, StoreTag: "store", TokenTag: "launch", Policies: []Policy{PolicyDefault},
	}
}

// poolRules returns the rules of a pool with one slot on each instance.
func poolRules(least, most int) Rules {
	rules := groupRules(least, most)
	rules.Slots = 1
	return rules
}

func recipeOf(version string, weight int) Recipe {
	return NewRecipe([]backend.TypeChoice{{Weight: weight, Template: backend.Template{ID: "image", Version: version}}})
}

// newRig declares a group whose instances take a minute to boot, and lets them.
func newRig(t *testing.T, rules Rules) *rig {
	r := &rig{
		t: t, now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), random: rand.NewPCG(1, 2), stored: map[string]map[string][]byte{},
		machines: map[string]*machine{}, impaired: map[string]bool{}, bootTime: time.Minute,
	}
	r.load()
	r.put(rules)
	r.pass(r.bootTime + rules.Warmup + 2*tick)
	return r
}

// load builds a new index from what is stored.
func (r *rig) load() {
	x := NewIndex()
	r.Index = x
	r.records = Records{
		Heads: tableOf(r, "head", x.OnHead), Previous: tableOf(r, "previous", x.OnPrevious), Members: tableOf(r, "member", x.OnMember),
		Disturbances: tableOf(r, "disturbances", x.OnDisturbances), Terminations: tableOf(r, "termination", x.OnTermination),
		LaunchRecords: LaunchRecords{
			Launches: tableOf(r, "launch", x.OnLaunch), Calls: tableOf(r, "call", x.OnCall),
			Backoffs: tableOf(r, "backoff", x.OnBackoff), BudgetAccounts: tableOf(r, "account", x.OnAccount),
		},
		SessionRecords: SessionRecords{
			Sessions: tableOf(r, "session", x.OnSession), Wants: tableOf(r, "want", x.OnWant), Callers: tableOf(r, "caller", x.OnCaller),
			Expectations: tableOf(r, "expectation", x.OnExpectation), Sizings: tableOf(r, "sizing", x.OnSizing), Ended: r,
		},
	}
}

// restart has a new owner take over after some time in which nobody ran.
func (r *rig) restart(down time.Duration) {
	rules := r.declared
	r.now = r.now.Add(down)
	r.load()
	r.SetRules(rules)
	r.do((*Step).Rearm)
	r.settle()
}

func (r *rig) put(rules Rules) {
	was := r.Rules
	r.SetRules(&rules)
	r.do(func(s *Step) { s.Declare(was, 0) })
}

// do runs one step.
func (r *rig) do(fn func(*Step)) {
	s := &Step{Env: Env{Now: r.now, Random: r.random, Process: "rig", Exclusive: true}, Records: r.records, Journal: r, Index: r.Index}
	fn(s)
	s.Serve()
	r.StepEnded()
}

// try runs a caller's step. Unlike a store, the rig does not undo one that fails.
func (r *rig) try(fn func(*Step) error) (err error) {
	r.do(func(s *Step) { err = fn(s) })
	return err
}

func (r *rig) must(fn func(*Step) error) { r.t.Helper(); require.NoError(r.t, r.try(fn)) }

// acquire returns a session, which has no instance if there was no slot.
func (r *rig) acquire(id string, ttl time.Duration) Session {
	r.t.Helper()
	var grant Grant
	r.must(func(s *Step) (err error) {
		grant, err = s.Acquire(Ask{Claim: Claim{ID: id}, TTL: ttl})
		return err
	})
	return grant.Session
}

func (r *rig) release(session Session) {
	r.do(func(s *Step) { s.Release(session.ID, session.Generation, false) })
}

// pass lets time pass, and calls each check after every tick.
func (r *rig) pass(d time.Duration, checks ...func()) {
	r.t.Helper()
	r.settle()
	for end := r.now.Add(d); r.now.Before(end); {
		r.now = r.now.Add(min(tick, end.Sub(r.now)))
		r.settle()
		for _, check := range checks {
			check()
		}
	}
}

// settle does the background work until nothing more changes.
func (r *rig) settle() {
	r.t.Helper()
	for rounds, writes := 0, -1; writes != r.writes; rounds++ {
		require.Less(r.t, rounds, 100, "the group does not settle")
		writes = r.writes
		var work Work
		r.do(func(s *Step) {
			listing, found := map[string]*backend.Instance{}, map[string]backend.Instance{}
			for id, m := range r.machines {
				if m.State == backend.Booting && !r.now.Before(m.runsAt) {
					m.State = backend.Running
				}
				listing[id], found[id] = &m.Instance, m.Instance
			}
			findings := s.Compare(Survey{Instances: listing, Impaired: r.impaired})
			s.Act(findings)
			ids := slices.Compact(slices.Sorted(slices.Values(append(findings.Suspects, s.Watched()...))))
			s.Observe(Lookup{At: r.now, IDs: ids, Found: found})
			work = s.Reconcile(func(*Launch) bool { return false })
		})
		r.carryOut(work)
	}
}

func (r *rig) carryOut(work Work) {
	becomes := map[Action]backend.InstanceState{Terminate: backend.Terminated, Stop: backend.Stopped, Start: backend.Running}
	for _, action := range slices.Sorted(maps.Keys(work.Orders)) {
		for _, id := range work.Orders[action] {
			r.machines[id].State = becomes[action]
		}
		r.do(func(s *Step) { s.Ordered(action, work.Orders[action], r.now, nil) })
	}
	for _, l := range work.Send {
		var result backend.LaunchResult
		req := l.Request
		for units := 0; units < req.Capacity && !r.noCapacity; units += req.Types[0].Weight {
			in := backend.Instance{
				ID: fmt.Sprintf("i-%03d", len(r.machines)+1), State: backend.Booting, Zone: req.Zone, Type: req.Types[0].Type, Tags: req.Tags,
			}
			r.machines[in.ID] = &machine{in, r.now.Add(r.bootTime)}
			result.Instances = append(result.Instances, in)
		}
		r.do(func(s *Step) { s.Answer(req.Token, result, nil) })
	}
}

// running returns the IDs of the machines that run, in the order of their launch.
func (r *rig) running() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(r.machines)), func(id string) bool { return r.machines[id].State != backend.Running })
}

// left counts those of some machines that still run.
func (r *rig) left(ids []string) int {
	return len(slices.DeleteFunc(r.running(), func(id string) bool { return !slices.Contains(ids, id) }))
}

func (r *rig) impair(ids ...string) {
	for _, id := range ids {
		r.impaired[id] = true
	}
}

func (r *rig) Emit(_ string, detail fleetkit.Detail) { r.events = append(r.events, detail) }
func (r *rig) Record(a Activity)                     { r.activities = append(r.activities, a) }

func (r *rig) Append(_ time.Time, ended ...EndedSession) int64 {
	r.ended = append(r.ended, ended...)
	return int64(len(r.ended))
}

// rigTable keeps each row as JSON too, so that a restart sees only what is stored.
type rigTable[T any] struct {
	rig    *rig
	stored map[string][]byte
	rows   map[string]*T
	watch  func(key string, was, now *T)
}

func tableOf[T any](r *rig, name string, watch func(string, *T, *T)) Table[T] {
	if r.stored[name] == nil {
		r.stored[name] = map[string][]byte{}
	}
	t := rigTable[T]{r, r.stored[name], map[string]*T{}, watch}
	for _, key := range slices.Sorted(maps.Keys(t.stored)) {
		row := new(T)
		require.NoError(r.t, json.Unmarshal(t.stored[key], row))
		t.set(key, row)
	}
	return t
}

func (t rigTable[T]) Get(key string) (T, bool) { return orZero(t.rows[key]), t.rows[key] != nil }

func (t rigTable[T]) Put(key string, value T) {
	data, err := json.Marshal(value)
	require.NoError(t.rig.t, err)
	t.stored[key] = data
	t.set(key, &value)
}

func (t rigTable[T]) Delete(key string) {
	if t.rows[key] != nil {
		delete(t.stored, key)
		t.set(key, nil)
	}
}

func (t rigTable[T]) set(key string, now *T) {
	was := t.rows[key]
	track(t.rows, key, now)
	t.rig.writes++
	t.rig.SetTime(t.rig.now)
	t.watch(key, was, now)
}
