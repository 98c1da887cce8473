package backend_test

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
)

// servers is a provider that has unique names and nothing more.
type servers map[string]backend.Instance

func (s servers) Create(_ context.Context, req backend.CreateRequest) (backend.Instance, error) {
	if _, taken := s[req.Key]; taken {
		return backend.Instance{}, fleetkit.ErrExists
	}
	s[req.Key] = backend.Instance{ID: req.Key, State: backend.Running, Tags: req.Tags}
	return s[req.Key], nil
}

func (s servers) List(context.Context, backend.Filter) ([]backend.Instance, error) {
	return slices.Collect(maps.Values(s)), nil
}

// Delete keeps the name taken, since it is also the ID.
func (s servers) Delete(_ context.Context, id string) error {
	if server, ok := s[id]; ok {
		server.State = backend.Terminated
		s[id] = server
	}
	return nil
}

func ExampleNewKeyed() {
	provider := servers{}
	compute := backend.NewKeyed(provider, backend.KeyedOptions{Concurrency: 1})

	request := backend.LaunchRequest{Token: "job-7", Capacity: 2, Market: backend.OnDemand, Types: []backend.TypeChoice{{Weight: 1}}}
	for range 2 { // as after a lost reply
		result, err := compute.Launch(context.Background(), request)
		fmt.Println(len(result.Instances), "returned,", len(provider), "exist,", err)
	}
	// Output:
	// 2 returned, 2 exist, <nil>
	// 2 returned, 2 exist, <nil>
}
