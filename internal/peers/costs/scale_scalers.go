package main

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/benbjohnson/clock"

	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/fleet"
	"github.com/fleetkit/fleetkit/scaling"
)

// idleScalers times Acquire for a little over the minute in which each scaler
// reads its pool once.
func idleScalers(b *bench) {
	n, world := 1000/b.shrink, memory.New(memory.Config{Clock: clock.New()})
	putPools(b, world, n)
	store, seen := b.openThrough(b.network(5*time.Millisecond), 4), newTally()
	groups := must(fleet.New(fleet.Config{Store: store, Compute: world.Compute}))
	scaler := must(scaling.New(scaling.Config{Store: store, Resources: groups, OnTiming: seen.timing}))
	b.start(groups.Run)
	b.start(scaler.Run)
	eachTeam(n, func(name string) {
		spec := trackingSpec(name, 0)
		spec.Max = 5
		check(scaler.Put(b.ctx, spec))
	})
	b.await(seen.owns(n))

	var (
		pool     = must(groups.Pool(b.ctx, probePool))
		acquires []time.Duration
	)
	for start := time.Now(); time.Since(start) < 65*time.Second/time.Duration(b.shrink); b.sleep(10 * time.Millisecond) {
		acquire, _ := timeSession(b, pool, "user")
		acquires = append(acquires, acquire)
	}
	details := fmt.Sprintf("%d calls beside %d scalers, 5 ms, 4 connections", len(acquires), n)
	b.report("p99", milliseconds(percentile(acquires, 99)), "ms", atMost(50), details)
	b.report("slowest", milliseconds(acquires[len(acquires)-1]), "ms", bound{}, details)
}

// cleanStop stops a replica whose scalers have all learned something new, and
// counts those that resume with it on another.
func cleanStop(b *bench) {
	n, world := 2000/b.shrink, memory.New(memory.Config{Clock: clock.New()})
	proxy := b.network(5 * time.Millisecond)
	policy := learner{}
	replica := func() (*scaling.Scaler, *tally) {
		seen := newTally()
		return must(scaling.New(scaling.Config{
			Store: b.openThrough(proxy, 4), Resources: world.Resources, Policies: []scaling.Policy{policy}, OnTiming: seen.timing,
		})), seen
	}
	learn()
	first, seen := replica()
	stop := b.startStoppable(first.Run)
	eachTeam(n, func(name string) {
		world.Resources.Put(name, 1)
		check(first.Put(b.ctx, scaling.Spec{Resource: name, Min: 1, Max: 5, Policies: []scaling.Policy{policy}}))
		check(first.WaitSteady(b.ctx, name))
	})
	b.await(seen.owns(n))
	second, seen := replica()

	learn()
	start := time.Now()
	stop()
	stopped := time.Now()
	resumed.Store(0)
	b.start(second.Run)
	b.await(seen.owns(n))

	details := fmt.Sprintf("%d scalers with %d KB each, 5 ms, 4 connections", n, lessonSize/1000)
	b.report("saved", 100*float64(resumed.Load())/float64(n), "%", atLeast(100), details)
	b.report("stop", stopped.Sub(start).Seconds(), "s", bound{}, details)
	b.report("handed-over", time.Since(stopped).Seconds(), "s", atMost(11), "waiting for a dead replica takes 12 s")
}

const lessonSize = 32_000

// A policy is stored as its settings, so what all learners share is here.
var (
	latestLesson atomic.Pointer[[]byte] // random, so that it cannot be compressed
	resumed      atomic.Int64           // how many were started with it
)

func learn() {
	lesson := make([]byte, lessonSize)
	must(rand.Read(lesson))
	latestLesson.Store(&lesson)
}

// learner is a policy whose state is the latest lesson.
type learner struct{}

func (learner) Info() scaling.PolicyInfo                   { return scaling.PolicyInfo{Kind: "learner"} }
func (learner) Validate() error                            { return nil }
func (learner) Decide(*scaling.Observation) scaling.Advice { return scaling.Want(1) }
func (learner) Explain(*scaling.Observation) string        { return "one is enough" }
func (learner) MarshalBinary() ([]byte, error)             { return *latestLesson.Load(), nil }

func (l learner) Start(saved []byte) (scaling.Decider, error) {
	if bytes.Equal(saved, *latestLesson.Load()) {
		resumed.Add(1)
	}
	return l, nil
}
