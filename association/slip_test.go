package association_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/association"
)

func TestAWaveTagThatNoTargetHasRunsNothing(t *testing.T) {
	simulate(t, 3, func(r *rig) {
		mistyped := func(s *association.Spec) { s.WaveTag = "Env" }
		_, err := r.manager.Preview(r.ctx, spec(mistyped))
		require.ErrorIs(r, err, fleetkit.ErrInvalidTarget)

		r.put(mistyped)
		assert.Contains(r, r.requireLatest(association.ExecutionFailed, association.Counts{}).Reason, `no target has the tag "Env"`)
		r.restart()
		r.advance(time.Hour)
		assert.Empty(r, r.ran(), "they must not run as joiners either")
		assert.Equal(r, association.Failed, r.status().State)

		r.put(func(s *association.Spec) { s.WaveTag = "env" })
		r.advance(time.Hour)
		assert.Equal(r, association.Succeeded, r.status().State)
	})
}

func TestAMissedWindowDoesNotLookHealthy(t *testing.T) {
	simulate(t, 1, func(r *rig) {
		r.put(func(s *association.Spec) { s.Schedule, s.OnlyOnSchedule = "cron(0 2 * * ? *)", true })
		r.advance(3 * time.Hour)
		require.Equal(r, association.Succeeded, r.status().State)

		r.restart()
		time.Sleep(3 * day)
		r.advance(time.Minute)
		assert.Equal(r, association.Pending, r.status().State)
		r.advance(day)
		assert.Equal(r, association.Succeeded, r.status().State)
	})
}

func TestANewSeverityRunsNothing(t *testing.T) {
	simulate(t, 1, func(r *rig) {
		r.put()
		r.advance(time.Hour)
		r.put(func(s *association.Spec) { s.Severity = association.SeverityHigh })
		r.advance(time.Hour)
		assert.Len(r, r.ran(), 1)
		assert.Equal(r, association.SeverityHigh, r.status().Spec.Severity)
	})
}

func TestADurationWithoutItsUnitIsRefused(t *testing.T) {
	require.ErrorContains(t, spec(func(s *association.Spec) { s.Timeout = 600 }).Validate(), "Timeout: is 600ns")
	require.ErrorContains(t, spec(func(s *association.Spec) {
		s.Schedule, s.OnlyOnSchedule, s.Window = "cron(0 2 * * ? *)", true, 2
	}).Validate(), "Window")
}
