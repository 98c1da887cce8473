package plan

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestChecksThatFailMostOfAGroupAreDoubted(t *testing.T) {
	r := newRig(t, poolRules(10, 10))
	all := r.running()
	r.impair(all[:6]...)
	r.pass(time.Hour)
	require.ErrorContains(t, r.HealthDoubt(), "6 of the 10")
	assert.Equal(t, []int{10, 10}, []int{r.left(all), r.Available})
	assert.Equal(t, all[6], r.acquire("s", 0).Instance, "those that pass are used first")

	delete(r.impaired, all[0])
	r.pass(impairedFor - tick)
	require.NoError(t, r.HealthDoubt())
	assert.Equal(t, []int{10, 4}, []int{r.left(all), r.Available}, "the rest get the whole limit again")
	r.pass(10 * time.Minute)
	assert.Zero(t, r.left(all[1:6]))
}

func TestAVerdictIsLiftedWhenTheFailureSpreads(t *testing.T) {
	r := newRig(t, groupRules(20, 20))
	all := r.running()
	r.impair(all[:8]...)
	r.pass(impairedFor + 2*tick)
	require.Equal(t, 18, r.left(all))
	r.impair(all...)
	r.pass(time.Hour)
	assert.Equal(t, 18, r.left(all))
}

func TestAnImpairedInstanceTakesNoSessionEvenInItsGracePeriod(t *testing.T) {
	rules := poolRules(2, 2)
	rules.HealthGrace = time.Hour
	r := newRig(t, rules)
	r.impair("i-001")
	r.pass(30 * time.Minute)
	assert.Equal(t, "i-002", r.acquire("a", 0).Instance)
	assert.Empty(t, r.acquire("b", 0).Instance)
	clear(r.impaired)
	r.settle()
	assert.Equal(t, "i-001", r.acquire("b", 0).Instance)
}

func TestPassingOneCheckDoesNotLiftTheVerdictOfAnother(t *testing.T) {
	rules := poolRules(1, 1)
	rules.Probe = &Probe{Tolerance: time.Minute}
	r := newRig(t, rules)
	r.acquire("s", 0)
	probe := func(err error) { r.do(func(s *Step) { s.NoteProbe("i-001", err) }) }
	r.impair("i-001")
	probe(errors.New("refused"))
	r.pass(time.Minute)
	probe(errors.New("refused"))
	clear(r.impaired)
	r.settle()
	assert.True(t, r.Member("i-001").Unhealthy)
	rules.Probe = nil
	r.put(rules)
	assert.False(t, r.Member("i-001").Draining(), "a probe that leaves the spec takes its verdict along")
}

func TestAPoolMakesUpForAFailingInstanceOnlyWhileASessionWantsIt(t *testing.T) {
	r := newRig(t, poolRules(1, 5))
	r.impair("i-001")
	r.pass(time.Minute)
	assert.Len(t, r.machines, 1)
	require.Empty(t, r.acquire("s", 0).Instance)
	r.pass(time.Minute - tick)
	require.Empty(t, r.acquire("s", 0).Instance)
	r.pass(tick)
	assert.Equal(t, "i-002", r.acquire("s", 0).Instance)
	r.pass(10 * time.Minute)
	assert.Equal(t, []string{"i-002"}, r.running())
}
