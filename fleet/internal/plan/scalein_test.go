package plan

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func (r *rig) cordon(ids ...string) { r.must(func(s *Step) error { return s.SetCordoned(ids, true) }) }

func TestCordonedSparesAreMadeUpForUntilTheDesiredCapacityFalls(t *testing.T) {
	r := newRig(t, poolRules(0, 10))
	r.must(func(s *Step) error { return s.SetDesired(3) })
	r.pass(time.Minute)
	r.acquire("s", 0)
	r.cordon("i-002", "i-003")
	assert.False(t, r.Steady())
	r.pass(time.Hour)
	assert.Equal(t, []any{2, 5, true}, []any{r.Available, len(r.running()), r.Steady()})

	r.must(func(s *Step) error { return s.SetDesired(2) })
	r.settle()
	assert.Equal(t, []int{1, 0}, []int{r.Available, r.left([]string{"i-002", "i-003"})})
}

func TestACordonedSpareGoesAtTheNextFallHoweverSmallOrLate(t *testing.T) {
	for name, desired := range map[string][]int{"by one slot": {3}, "back to where it was": {12, 4}} {
		rules := poolRules(0, 40)
		rules.Slots, rules.Recipe = 4, recipeOf("1", 4)
		r := newRig(t, rules)
		r.must(func(s *Step) error { return s.SetDesired(4) })
		r.pass(time.Minute)
		r.cordon("i-001")
		for _, n := range desired {
			r.pass(time.Hour)
			assert.Contains(t, r.running(), "i-001", name)
			r.must(func(s *Step) error { return s.SetDesired(n) })
		}
		r.pass(2 * time.Minute)
		assert.Len(t, r.running(), 1, name)
		assert.NotContains(t, r.running(), "i-001", name)
	}
}

func TestAPoolWithNoRoomToMakeUpForCordonsIsNotSteady(t *testing.T) {
	r := newRig(t, poolRules(2, 2))
	r.cordon("i-001")
	r.pass(time.Hour)
	assert.False(t, r.Steady())
}

func TestCordoningAndShrinkingRemovesThatInstanceOnceItIsIdle(t *testing.T) {
	for _, cordonFirst := range []bool{true, false} {
		r := newRig(t, poolRules(0, 10))
		r.must(func(s *Step) error { return s.SetDesired(2) })
		r.pass(time.Minute)
		sessions := []Session{r.acquire("a", 0), r.acquire("b", 0)}
		if cordonFirst {
			r.cordon("i-002")
		}
		r.must(func(s *Step) error { return s.SetDesired(1) })
		r.cordon("i-002")
		r.release(sessions[1])
		r.pass(2 * time.Minute)
		assert.Equal(t, []string{"i-001"}, r.running())
	}
}

func TestScaleInTakesAnInstanceThatFormat1StoredAsCordoned(t *testing.T) {
	r := newRig(t, poolRules(0, 10))
	r.must(func(s *Step) error { return s.SetDesired(4) })
	r.pass(time.Minute)
	r.do(func(s *Step) { s.edit("i-001", func(m *Member) { m.Cordoned = true }) })
	r.pass(5 * time.Minute)
	assert.Len(t, r.running(), 5)
	r.must(func(s *Step) error { return s.SetDesired(3) })
	r.settle()
	assert.NotContains(t, r.running(), "i-001")
}
