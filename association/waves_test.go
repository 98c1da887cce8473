package association_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/association"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/ratecontrol"
	"github.com/fleetkit/fleetkit/target"
)

func TestWavesGoOneAtATime(t *testing.T) {
	simulate(t, 1, func(r *rig) {
		for i, zone := range []string{"a", "b", "c", "a", "b", "c"} {
			n := prod(id(i + 1))
			n.Tags["zone"] = zone
			r.Inventory.Put(n)
		}
		r.put(func(s *association.Spec) { s.WaveTag, s.WaveOrder = "zone", []string{"c", "none"} })
		r.advance(time.Hour)
		require.Equal(r, []string{id(3), id(6), id(1), id(4), id(2), id(5), id(0)}, r.ran())
		const m = time.Minute
		require.Equal(r, []time.Duration{0, 0, m, m, 2 * m, 2 * m, 3 * m}, r.starts())
	})
}

func TestAWaveTagThatNoTargetHasRunsNothing(t *testing.T) {
	simulate(t, 3, func(r *rig) {
		mistyped := func(s *association.Spec) { s.WaveTag = "Env" }
		_, err := r.manager.Preview(r.ctx, spec(mistyped))
		require.ErrorIs(r, err, fleetkit.ErrInvalidTarget)

		r.put(mistyped)
		require.Contains(r, r.requireLatest(association.ExecutionFailed, association.Counts{}).Reason, `no target has the tag "Env"`)
		r.restart()
		r.advance(time.Hour)
		require.Empty(r, r.ran(), "they must not run as joiners either")
		require.Equal(r, association.Failed, r.status().State)

		r.put(func(s *association.Spec) { s.WaveTag = "env" })
		r.advance(time.Hour)
		require.Equal(r, association.Succeeded, r.status().State)
	})
}

func TestAWindowThatIsTooShortStarvesNoNode(t *testing.T) {
	byZone := func(first ...string) func(*association.Spec) {
		return func(s *association.Spec) { s.WaveTag, s.WaveOrder = "zone", first }
	}
	for title, c := range map[string]struct {
		window time.Duration
		order  func(*association.Spec)
		hangs  string
		days   [][]string // the nodes that start on each
	}{
		"a stopped wave goes first": {
			window: 90 * time.Second, order: byZone(),
			days: [][]string{{"a1", "a2", "b1", "b2"}, {"b1", "b2", "c1", "c2"}, {"c1", "c2", "a1", "a2"}},
		},
		"the last wave was only stopped": {
			window: 150 * time.Second, order: byZone(),
			days: [][]string{{"a1", "a2", "b1", "b2", "c1", "c2"}, {"c1", "c2", "a1", "a2", "b1", "b2"}},
		},
		"a chosen order stands": {
			window: 150 * time.Second, order: byZone("b"),
			days: [][]string{{"b1", "b2", "a1", "a2", "c1", "c2"}, {"b1", "b2", "c1", "c2", "a1", "a2"}},
		},
		"a wave is longer than the window": {
			window: 30 * time.Second, order: func(s *association.Spec) { byZone()(s); concurrency(1)(s); s.FinishAfterWindow = true },
			days: [][]string{{"a1"}, {"a2"}, {"b1"}, {"b2"}, {"c1"}, {"c2"}, {"a1"}},
		},
		"without waves": {
			window: 210 * time.Second, order: concurrency(1),
			days: [][]string{{"a1", "a2", "b1", "b2"}, {"b2", "c1", "c2", "a1"}},
		},
		"a node outlasts any window": {
			window: 10 * time.Minute, order: byZone(), hangs: "b1",
			days: [][]string{{"a1", "a2", "b1", "b2"}, {"c1", "c2", "a1", "a2", "b2", "b1"}, {"a1", "a2", "b2", "c1", "c2", "b1"}},
		},
		"the window is long enough": {
			window: time.Hour, order: byZone(),
			days: [][]string{{"a1", "a2", "b1", "b2", "c1", "c2"}, {"a1", "a2", "b1", "b2", "c1", "c2"}},
		},
	} {
		t.Run(title, func(t *testing.T) {
			eachExecutor(t, 0, func(r *rig) {
				for _, id := range []string{"a1", "a2", "b1", "b2", "c1", "c2"} {
					n := prod(id)
					n.Tags["zone"] = id[:1]
					r.Inventory.Put(n)
				}
				if c.hangs != "" {
					r.Inject(memory.HangCommand().On(c.hangs))
				}
				r.put(onlyAt(daily), window(c.window), c.order)
				for i, want := range c.days {
					before := len(r.ran())
					r.advance(day)
					require.Equal(r, want, r.ran()[before:], "day %d", i+1)
					r.restart()
				}
			})
		})
	}
}

func TestAnExecutionThatWaitedItsTurnStartsFromANewListing(t *testing.T) {
	simulate(t, 2, func(r *rig) {
		r.put(func(s *association.Spec) { s.Target = target.IDs(id(1)) })
		r.Inventory.Put(offline(id(0)))
		r.put()
		r.advance(50 * time.Second)
		r.Inventory.Put(prod(id(0)))
		r.advance(5 * time.Minute)
		r.requireLatest(association.ExecutionSucceeded, association.Counts{Succeeded: 2})
	}, polled, func(r *rig) { r.config.PollInterval = time.Hour })
}

func TestTheFirstNodesOfAnEmptyTargetGoThroughTheWaves(t *testing.T) {
	eachInventory(t, 0, func(r *rig) {
		r.put(func(s *association.Spec) { s.Waves = []association.Wave{{Size: ratecontrol.Count(1), Approve: true}} })
		r.requireLatest(association.ExecutionNoTargets, association.Counts{})
		r.Inventory.Put(prod(id(0)), prod(id(1)), prod(id(2)))
		r.advance(time.Hour)
		r.restart()
		r.Inventory.Put(prod(id(3)))
		r.advance(time.Hour)
		require.Equal(r, []string{id(0)}, r.ran())

		require.NoError(r, r.manager.Approve(r.ctx, name, association.Latest, "wave 1"))
		r.advance(time.Hour)
		r.Inventory.Put(prod(id(4)), prod(id(5)))
		r.advance(time.Hour)
		require.Len(r, r.ran(), 6, "later ones need no second approval")
	})
}
