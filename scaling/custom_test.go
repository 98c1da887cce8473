package scaling_test

import (
	"context"
	"encoding/binary"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/benbjohnson/clock"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/scaling"
)

// ramp is a host's policy that counts minutes, and wants one unit for each
// Every of them. Padding makes its state large.
type ramp struct{ Every, Padding, PanicAt int }

func (ramp) Info() scaling.PolicyInfo { return scaling.PolicyInfo{Kind: "ramp"} }
func (ramp) Validate() error          { return nil }

func (p ramp) Start(saved []byte) (scaling.Decider, error) {
	d := &ramper{ramp: p}
	if len(saved) == 1 {
		return nil, errors.New("an older format")
	} else if saved != nil {
		d.minutes = int(binary.BigEndian.Uint32(saved))
	}
	return d, nil
}

type ramper struct {
	ramp
	minutes int
}

func (d *ramper) Decide(*scaling.Observation) scaling.Advice {
	if d.minutes++; d.minutes == d.PanicAt {
		panic("bug")
	}
	return scaling.Want(d.minutes / d.Every)
}
func (d *ramper) Explain(*scaling.Observation) string { return "minute " + itoa(d.minutes) }
func (d *ramper) Prime(_ time.Time, demand []int)     { d.minutes = len(demand) }
func (d *ramper) MarshalBinary() ([]byte, error) {
	return append(binary.BigEndian.AppendUint32(nil, uint32(d.minutes)), make([]byte, max(d.Padding, 0))...)[:4+d.Padding], nil
}

func TestSmallStateIsStoredWithEachChange(t *testing.T) {
	l := newLive(t, 0, ramp{})
	l.put(specOf(ramp{Every: 1}))
	l.advance(2 * time.Minute)
	l.restart()
	l.advance(0)
	assert.Equal(t, "minute 4: 3 → 4", l.get().Latest.Reason)
	assert.Equal(t, []scaling.Policy{ramp{Every: 1}}, l.get().Spec.Policies)
}

func TestLargeStateIsStoredOnlyNowAndThen(t *testing.T) {
	l := newLive(t, 0, ramp{})
	l.put(specOf(ramp{Every: 1000, Padding: 200 << 10}))
	commits := l.store.commits.Load()
	l.advance(140 * time.Minute)
	assert.EqualValues(t, 5, l.store.commits.Load()-commits, "after 5, 15, 35, 75 and 135 minutes")
	l.restart()
	l.advance(0)
	assert.Equal(t, "minute 137: stays at 0", l.get().Latest.Reason)
}

func TestStateIsStoredAtShutdown(t *testing.T) {
	l := newLive(t, 0, ramp{})
	synctest.Test(t, func(t *testing.T) {
		l.config.Clock = clock.New()
		l.restart()
		require.NoError(t, l.Put(t.Context(), specOf(ramp{Every: 1000})))
		for _, want := range []string{"minute 3", "minute 6"} {
			ctx, stop := context.WithTimeout(t.Context(), 150*time.Second)
			require.NoError(t, l.Run(ctx))
			stop()
			l.restart()
			assert.Contains(t, l.get().Latest.Reason, want)
		}
	})
}

func TestLearningOutlivesNewSettingsButNotItsPolicy(t *testing.T) {
	l := newLive(t, 0, ramp{})
	l.put(specOf(ramp{Every: 1000}))
	l.advance(8 * time.Minute)
	l.put(specOf(ramp{Every: 2}))
	l.advance(time.Minute)
	assert.Equal(t, 5, l.counter.Desired())

	l.put(specOf())
	l.put(specOf(ramp{Every: 1}))
	l.advance(time.Minute)
	assert.Equal(t, 1, l.counter.Desired())
}

func TestRefusedStateStartsAfresh(t *testing.T) {
	l := newLive(t, 0, ramp{})
	l.put(specOf(ramp{Every: 1, Padding: -3}))
	l.advance(3 * time.Minute)
	l.restart()
	l.advance(0)
	assert.Equal(t, 1, l.counter.Desired())
}

func TestOversizedStateIsReportedAndScalingGoesOn(t *testing.T) {
	l := newLive(t, 0, ramp{})
	l.put(specOf(ramp{Every: 1, Padding: scaling.MaxStateSize}))
	l.advance(9 * time.Minute)
	assert.Equal(t, 10, l.counter.Desired())
	if stalls := details[fleetkit.Stalled](l); assert.Len(t, stalls, 1) {
		assert.ErrorIs(t, stalls[0].Err, fleetkit.ErrLimit)
	}
}

func TestPrimingReachesTheRunningPolicy(t *testing.T) {
	l := newLive(t, 0, ramp{})
	l.put(specOf(ramp{Every: 1}))
	require.NoError(t, l.Prime(t.Context(), "r", start, make([]int, 99)))
	l.advance(time.Minute)
	assert.Equal(t, 100, l.counter.Desired())

	l.put(specOf(trackLoad))
	assertInvalid(t, l.Prime(t.Context(), "r", start, []int{1}), "Policies", "learns")
}

func TestReplicaWithoutThePolicySaysWhyAndKeepsTheSpec(t *testing.T) {
	l := newLive(t, 0, ramp{})
	l.put(specOf(ramp{Every: 1}))
	l.config.Policies = nil
	l.restart()
	assert.ErrorContains(t, l.Advance(t.Context(), time.Minute, l.Scaler), `policy kind "ramp" is not in Config.Policies`)
	assert.Equal(t, 1, l.counter.Desired())
	spec := l.get().Spec

	l.config.Policies = []scaling.Policy{&ramp{}}
	l.restart()
	l.put(spec)
	assert.Equal(t, 2, l.counter.Desired())
}
