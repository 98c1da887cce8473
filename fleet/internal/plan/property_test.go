package plan

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/backend"
)

// life is a pool under random calls and faults, with what its callers were promised.
type life struct {
	*rig
	dice     *rand.Rand
	sessions []Session
	spared   map[string]bool // in standby, or detached
}

func TestRandomLivesSpareWhatWasPromisedAndThenSettle(t *testing.T) {
	seeds := 15
	if os.Getenv("FLEETKIT_LONG") != "" {
		seeds = 1000
	}
	for seed := range seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			l := newLife(t, uint64(seed))
			for i := range 120 {
				l.act(i)
				l.pass(time.Duration(l.dice.IntN(8))*tick, l.checkPromises)
			}
			l.heal()
			before := l.Totals
			l.restart(0)
			require.Equal(t, before, l.Totals, "the totals follow from what is stored")
			require.True(t, l.Steady(), "%+v\n%+v", l.Totals, l.Head)
			require.GreaterOrEqual(t, l.Serving, l.Head.Desired)
			require.Less(t, l.Serving, l.Head.Desired+l.Rules.Slots)
			require.Len(t, slices.DeleteFunc(l.running(), func(id string) bool { return l.spared[id] }), l.Instances-l.WarmReady/l.Rules.Slots)
		})
	}
}

func newLife(t *testing.T, seed uint64) *life {
	dice := rand.New(rand.NewPCG(seed, 0))
	slots := 1 + dice.IntN(2)
	rules := poolRules(0, 8*slots)
	rules.Slots, rules.Recipe, rules.ReplaceAfter = slots, recipeOf("1", slots), dice.IntN(3)
	rules.Zones, rules.Probe = []Zone{{Name: "a", Provider: "a"}, {Name: "b", Provider: "b"}}, &Probe{Tolerance: 10 * time.Second}
	rules.Warmup, rules.Overshoot = time.Duration(dice.IntN(2))*time.Minute, dice.IntN(3) == 0
	if dice.IntN(2) == 0 {
		rules.Hooks = []Hook{{Name: "out", OnTerminate: true, Timeout: time.Minute, AnsweredByFunction: true}}
	}
	if dice.IntN(4) == 0 {
		rules.WarmPool = &WarmPool{MaxPrepared: 4 * slots, Stopped: true}
	}
	l := &life{rig: newRig(t, rules), dice: dice, spared: map[string]bool{}}
	l.bootTime = 20 * time.Second
	l.must(func(s *Step) error { return s.SetDesired(5 * slots) })
	l.pass(time.Minute)
	return l
}

// act makes one random call, which may be refused, or causes one fault.
func (l *life) act(turn int) {
	running := l.running()
	if len(running) == 0 {
		l.noCapacity = false
		l.must(func(s *Step) error { return s.SetDesired(l.Rules.Max) })
		return
	}
	id, either := running[l.dice.IntN(len(running))], l.dice.IntN(2) == 0
	call := func(fn func(*Step) error) bool { return l.try(fn) == nil }
	switch l.dice.IntN(19) {
	case 0, 1, 2:
		if session := l.acquire(fmt.Sprint(turn), 0); session.Instance != "" {
			require.Equal(l.t, InService, l.Member(session.Instance).State)
			l.sessions = append(l.sessions, session)
		}
	case 3, 4:
		if len(l.sessions) > 0 {
			l.release(l.sessions[0])
			l.sessions = l.sessions[1:]
		}
	case 5:
		call(func(s *Step) error { return s.SetDesired(l.dice.IntN(l.Rules.Max + 1)) })
	case 6:
		l.spared[id] = call(func(s *Step) error { return s.EnterStandby([]string{id}, "a look") }) || l.spared[id]
	case 7:
		l.spared[id] = !call(func(s *Step) error { return s.ExitStandby([]string{id}) }) && l.spared[id]
	case 8:
		l.spared[id] = call(func(s *Step) error { return s.Detach(Detachment{ID: id, Shrink: either}) }) || l.spared[id]
	case 9:
		if call(func(s *Step) error {
			return s.Attach(Attachment{Instance: l.machines[id].Instance, KeepDesired: either})
		}) {
			l.spared[id] = l.Member(id).State == Standby
		}
	case 10:
		call(func(s *Step) error { return s.SetCordoned([]string{id}, either) })
	case 11:
		l.impaired[id] = either
	case 12:
		l.do(func(s *Step) { s.NoteProbe(id, map[bool]error{true: errors.New("refused")}[either]) })
	case 13:
		rules := *l.Rules
		rules.Recipe = recipeOf(fmt.Sprint(turn), rules.Slots)
		l.put(rules)
		refresh := Refresh{MaxErrors: l.dice.IntN(3), Rollback: either, Checkpoints: []Checkpoint{{50, time.Minute}}}
		call(func(s *Step) error { return s.StartRefresh(refresh, nil) })
	case 14, 15:
		for _, m := range l.sorted(set{kind: underway}) {
			for _, w := range m.Waits {
				answer := []error{nil, ErrBusy, errors.New("down")}[l.dice.IntN(3)]
				l.do(func(s *Step) { s.HookReturned(m.ID, w, false, answer) })
			}
		}
	case 16:
		l.machines[id].State = map[bool]backend.InstanceState{true: backend.Stopped, false: backend.Terminated}[either && !l.spared[id]]
		delete(l.spared, id)
		l.sessions = slices.DeleteFunc(l.sessions, func(s Session) bool { return s.Instance == id })
		l.pass(2 * tick)
	case 17:
		l.noCapacity = either
	default:
		l.restart(0)
	}
}

func (l *life) checkPromises() {
	for _, session := range l.sessions {
		require.Equal(l.t, backend.Running, l.machines[session.Instance].State, "it has a session")
	}
	for id, spared := range l.spared {
		require.True(l.t, !spared || l.machines[id].State == backend.Running, "%s is in standby or detached", id)
	}
}

// heal ends every fault and session, and returns whatever is in standby or cordoned.
func (l *life) heal() {
	l.noCapacity = false
	clear(l.impaired)
	for _, session := range l.sessions {
		l.release(session)
	}
	for _, m := range l.AllMembers() {
		l.do(func(s *Step) { s.NoteProbe(m.ID, nil) })
		l.must(func(s *Step) error { return s.SetCordoned([]string{m.ID}, false) })
		if m.State == Standby {
			l.must(func(s *Step) error { return s.ExitStandby([]string{m.ID}) })
			delete(l.spared, m.ID)
		}
	}
	l.pass(time.Hour)
}
