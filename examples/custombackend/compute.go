package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
)

// newCompute returns a complete backend for the cloud. NewKeyed adds tokens,
// batches, weights and fallback among types.
func newCompute(c *cloud) backend.Compute {
	return backend.NewKeyed(provider{c}, backend.KeyedOptions{})
}

type provider struct{ cloud *cloud }

func (p provider) Create(_ context.Context, req backend.CreateRequest) (backend.Instance, error) {
	if req.Market == backend.Spot {
		return backend.Instance{}, fmt.Errorf("this cloud has no spot market: %w", backend.ErrPermanent)
	}
	s, err := p.cloud.createServer(server{
		Name: req.Key, Region: req.Zone, Plan: req.Type, Labels: req.Tags,
		UserData: "AGENT_SECRET=" + rand.Text(), // made here, so fleetkit never stores it
	})
	if err != nil {
		return backend.Instance{}, translate(err)
	}
	return instance(s), nil
}

// List may ignore the filter, which NewKeyed applies again.
func (p provider) List(context.Context, backend.Filter) ([]backend.Instance, error) {
	var instances []backend.Instance
	for _, s := range p.cloud.listServers() {
		instances = append(instances, instance(s))
	}
	return instances, nil
}

func (p provider) Delete(_ context.Context, id string) error {
	n, err := strconv.Atoi(id)
	if err != nil {
		return backend.ErrNotFound
	}
	return translate(p.cloud.deleteServer(n))
}

func instance(s server) backend.Instance {
	return backend.Instance{
		ID: strconv.Itoa(s.ID), State: backend.Running, Zone: s.Region, Type: s.Plan, Market: backend.OnDemand,
		Address: fmt.Sprintf("server-%d.example", s.ID), Tags: s.Labels,
	}
}

// translate names the errors after which it is certain that nothing happened.
// Any other says that the outcome is unknown, and fleetkit finds it out.
func translate(err error) error {
	switch {
	case errors.Is(err, errNameTaken):
		return fmt.Errorf("%w: %w", fleetkit.ErrExists, err)
	case errors.Is(err, errSoldOut):
		return fmt.Errorf("%w: %w", backend.ErrNoCapacity, err)
	case errors.Is(err, errNoServer):
		return fmt.Errorf("%w: %w", backend.ErrNotFound, err)
	}
	return err
}
