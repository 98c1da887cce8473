//go:build linux || darwin

package main

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/fleetkit/fleetkit/association"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/process"
	"github.com/fleetkit/fleetkit/examples/runners/service"
	"github.com/fleetkit/fleetkit/fleet"
	"github.com/fleetkit/fleetkit/ratecontrol"
	"github.com/fleetkit/fleetkit/target"
)

// actLikeACloud makes a launch take a while, and fail in zone c.
func actLikeACloud(ctx context.Context, zone string) error {
	if zone == "c" {
		return fmt.Errorf("%w in zone c", backend.ErrNoCapacity)
	}
	pause(ctx, 2*time.Second+rand.N(2*time.Second))
	return nil
}

// startDemo adds a group that is patched again and again, and submits jobs.
func startDemo(ctx context.Context, s *service.Service, store backend.Store, dir string) error {
	executor, err := process.NewExecutor(process.ExecutorConfig{Dir: dir})
	if err != nil {
		return err
	}
	if s.Associations, err = association.New(association.Config{Store: store, Inventory: s.Groups, Executor: executor}); err != nil {
		return err
	}
	caches, err := s.Groups.Put(ctx, fleet.Spec{Name: "caches", Min: 24, Max: 24, Zones: []string{"a", "b"}})
	if err != nil {
		return err
	}
	go submitJobs(ctx, s)
	go func() {
		if caches.WaitSteady(ctx) != nil || s.Associations.Put(ctx, patch) != nil {
			return
		}
		for pause(ctx, 2*time.Minute) {
			_, _ = s.Associations.Start(ctx, patch.Name) // One that is queued already will do.
		}
	}()
	return nil
}

var patch = association.Spec{
	Name: "patch", Target: target.Tag(fleet.TagGroup, "caches"),
	Steps: []association.Step{
		{Name: "upgrade", Run: backend.Shell("echo 'Unpacking cached 2.4.1 ...'", "sleep 8", "echo '1 upgraded'")},
		{Name: "verify", Run: backend.Shell(`[ "$(od -An -N1 -tu1 /dev/urandom)" -ge 20 ] || { echo 'cached did not start'; exit 1; }`)},
	},
	Waves:          []association.Wave{{Size: ratecontrol.Count(1), Bake: 5 * time.Second}, {Size: ratecontrol.Percent(25)}},
	MaxConcurrency: ratecontrol.Count(3), MaxErrors: ratecontrol.Count(4),
}

// submitJobs makes traffic that swells and ebbs every three minutes.
func submitJobs(ctx context.Context, s *service.Service) {
	for began := time.Now(); ; {
		perSecond := float64(*budget) / 40 * (1.1 + math.Sin(time.Since(began).Seconds()*2*math.Pi/180))
		if !pause(ctx, time.Duration(rand.ExpFloat64()/perSecond*float64(time.Second))) {
			return
		}
		pool := []string{"small", "small", "small", "large"}[rand.N(4)]
		_, _ = s.Submit(ctx, service.Request{Pool: pool, Seconds: 5 + 25*rand.Float64(), Priority: rand.N(3)}) // A budget of 1 has no large pool.
	}
}

// pause reports whether ctx outlasted it.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
