// Package service is an ephemeral-runner service on any backend.Compute. Jobs
// arrive over HTTP, wait by priority, and each runs on a fresh runner. Two pools
// share a budget, and scale from zero.
package service

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/admin"
	"github.com/fleetkit/fleetkit/association"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/fleet"
	"github.com/fleetkit/fleetkit/scaling"
)

// costs says how much of the budget a runner of each pool takes.
var costs = map[string]int{"small": 1, "large": 2}

// Service runs jobs.
type Service struct {
	Groups *fleet.Manager
	Scaler *scaling.Scaler
	// Associations, if set before Serve, is run too, and shown on the operator's page.
	Associations *association.Manager

	pools map[string]*fleet.Pool
	jobs  sync.Map // of Job, by ID
}

// New declares the pools. Runners that an earlier run left in the store are
// found again.
func New(ctx context.Context, store backend.Store, compute backend.Compute, budget int, zones ...string) (s *Service, err error) {
	s = &Service{pools: map[string]*fleet.Pool{}}
	if s.Groups, err = fleet.New(fleet.Config{Store: store, Compute: compute}); err != nil {
		return nil, err
	}
	if s.Scaler, err = scaling.New(scaling.Config{Store: store, Resources: s.Groups}); err != nil {
		return nil, err
	}
	if err = s.declare(ctx, budget, zones); errors.Is(err, fleetkit.ErrConflict) {
		// An earlier run was killed while it removed its runners.
		stop := s.runManagers(ctx)
		err = s.removeRunners(ctx)
		stop()
		if err == nil {
			err = s.declare(ctx, budget, zones)
		}
	}
	return s, err
}

// declare fails with [fleetkit.ErrConflict] while anything is being deleted.
func (s *Service) declare(ctx context.Context, budget int, zones []string) error {
	groups, err := s.Groups.Summaries(ctx)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(groups, func(g fleet.Summary) bool { return g.Deleting }) {
		return fleetkit.ErrConflict
	}
	if err := s.Groups.PutBudget(ctx, fleet.Budget{Name: "runners", Limit: budget}); err != nil {
		return err
	}
	for name, cost := range costs {
		if cost > budget {
			continue
		}
		if s.pools[name], err = s.Groups.PutPool(ctx, fleet.PoolSpec{
			Spec:     fleet.Spec{Name: name, Max: budget / cost, Zones: zones, Budget: fleet.BudgetShare{Name: "runners", Cost: cost}},
			Sessions: fleet.Sessions{ReplaceAfter: 1},
		}); err != nil {
			return err
		}
		// With no spare, a runner is launched the moment that a job waits for it.
		if err := s.Scaler.Put(ctx, scaling.Spec{Resource: name, Max: budget / cost, Policies: []scaling.Policy{scaling.Buffer{}}}); err != nil {
			return err
		}
	}
	return nil
}

// runManagers runs them until stop is called. They outlast ctx, so that they can clean up.
func (s *Service) runManagers(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var managers sync.WaitGroup
	managers.Go(func() { _ = s.Groups.Run(ctx) })
	managers.Go(func() { _ = s.Scaler.Run(ctx) })
	if s.Associations != nil {
		managers.Go(func() { _ = s.Associations.Run(ctx) })
	}
	return func() {
		cancel()
		managers.Wait()
	}
}

// Serve takes jobs until ctx ends, and then removes every runner.
func (s *Service) Serve(ctx context.Context, address string) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	stop := s.runManagers(ctx)
	defer stop()

	mux := http.NewServeMux()
	mux.HandleFunc("POST /jobs", func(w http.ResponseWriter, r *http.Request) { s.postJob(ctx, w, r) })
	mux.HandleFunc("GET /jobs/{id}", s.getJob)
	mux.Handle("/fleet/", admin.Handler{Groups: s.Groups, Scaler: s.Scaler, Associations: s.Associations, Authorize: admin.Loopback})
	server := &http.Server{Handler: http.NewCrossOriginProtection().Handler(mux), ReadTimeout: 10 * time.Second}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	fmt.Printf("listening on http://%s\n", listener.Addr())
	if err = server.Serve(listener); errors.Is(err, http.ErrServerClosed) {
		err = nil
	}
	return errors.Join(err, s.removeRunners(ctx))
}

func (s *Service) removeRunners(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	names, err := s.Groups.List(ctx)
	for _, name := range names {
		for _, failure := range []error{s.Scaler.Delete(ctx, name), s.Groups.Delete(ctx, name, fleet.DeleteOptions{Force: true})} {
			if !errors.Is(failure, fleetkit.ErrNotFound) {
				err = errors.Join(err, failure)
			}
		}
	}
	for _, name := range names {
		err = errors.Join(err, s.Groups.WaitDeleted(ctx, name))
	}
	return err
}
