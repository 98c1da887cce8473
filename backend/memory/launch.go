package memory

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/fleetkit/fleetkit/backend"
)

// launch is what a token achieved.
type launch struct {
	req       *backend.LaunchRequest
	instances []*instance
	failures  []backend.LaunchFailure
}

// Launch implements [backend.Compute]. It takes the types in order, each until
// it runs out. Repeating a token gives the same instances and failures, and
// changing the request under a token is an error.
func (c *Compute) Launch(ctx context.Context, req backend.LaunchRequest) (backend.LaunchResult, error) {
	req.Tags, req.Types = maps.Clone(req.Tags), slices.Clone(req.Types)
	call := &Call{Op: OpLaunch, Zone: req.Zone, Market: req.Market, Launch: &req}
	for _, t := range req.Types {
		call.Subjects = append(call.Subjects, t.Type)
	}
	return serve(ctx, c.w, call, func() (backend.LaunchResult, error) {
		l := c.tokens[req.Token]
		if l == nil {
			zone, err := c.check(&req)
			if err != nil {
				return backend.LaunchResult{}, err
			}
			l = c.fulfil(call, zone)
			c.tokens[req.Token] = l
			c.w.at(c.w.now.Add(c.w.cfg.TokenLifetime), func() { delete(c.tokens, req.Token) })
		} else if !sameRequest(l.req, &req) {
			return backend.LaunchResult{}, refuse("token %q was used for a different request", req.Token)
		}
		result := backend.LaunchResult{Failures: slices.Clone(l.failures)}
		for _, in := range l.instances {
			result.Instances = append(result.Instances, in.Instance)
		}
		return result, nil
	})
}

// check refuses a malformed request, and returns the zone of a good one.
func (c *Compute) check(req *backend.LaunchRequest) (zone string, err error) {
	if err := req.Validate(); err != nil {
		return "", err
	}
	cfg := &c.w.cfg
	zone = req.Zone
	if req.Subnet != "" {
		home, ok := cfg.Subnets[req.Subnet]
		if !ok || zone != "" && zone != home {
			return "", refuse("no subnet %q in zone %q", req.Subnet, zone)
		}
		zone = home
	}
	switch {
	case len(cfg.Zones) == 0:
	case zone == "":
		zone = cfg.Zones[0]
	case !slices.Contains(cfg.Zones, zone):
		return "", refuse("no zone %q", zone)
	}
	return zone, nil
}

func (c *Compute) fulfil(call *Call, zone string) *launch {
	req := call.Launch
	l := &launch{req: req}
	limit := math.MaxInt
	if f := c.w.strike(partialLaunch, call); f != nil {
		limit = f.n
	}
	missing := req.Capacity
	for _, choice := range req.Types {
		if missing <= 0 {
			break
		}
		place := typeInZone{choice.Type, zone}
		err := c.refusal(req, choice, place)
		for err == nil && missing > 0 {
			switch {
			case c.quotaLeft() <= 0:
				err = errQuota
			case c.room(place) <= 0 || len(l.instances) >= limit:
				err = errNoRoom(place)
			default:
				l.instances = append(l.instances, c.create(req, zone, choice.Type))
				missing -= choice.Weight
			}
		}
		if err != nil {
			l.failures = append(l.failures, backend.LaunchFailure{Type: choice.Type, Err: err})
		}
	}
	return l
}

// refusal says why a request can have none of a type, if that is so.
func (c *Compute) refusal(req *backend.LaunchRequest, choice backend.TypeChoice, place typeInZone) error {
	t, known := c.describe(place)
	switch {
	case !known && len(c.types) > 0 && choice.Type != "":
		return refuse("no type %q in zone %q", place.name, place.zone)
	case req.Market == backend.Spot && req.MaxPrice > 0 && t.price(req.Market) > req.MaxPrice*float64(choice.Weight):
		return fmt.Errorf("memory: the spot price of %q is above the cap: %w", place.name, backend.ErrNoCapacity)
	case c.w.strike(noCapacity, &Call{Subjects: []string{place.name}, Zone: place.zone, Market: req.Market}) != nil:
		return errNoRoom(place)
	}
	return nil
}

func sameRequest(a, b *backend.LaunchRequest) bool {
	return a.Zone == b.Zone && a.Subnet == b.Subnet && a.Market == b.Market && a.Capacity == b.Capacity &&
		a.Strategy == b.Strategy && a.SpotPools == b.SpotPools && a.MaxPrice == b.MaxPrice && maps.Equal(a.Tags, b.Tags) &&
		slices.EqualFunc(a.Types, b.Types, func(a, b backend.TypeChoice) bool {
			return a.Type == b.Type && a.Weight == b.Weight && a.Template.ID == b.Template.ID &&
				a.Template.Version == b.Template.Version && maps.Equal(a.Template.Data, b.Template.Data)
		})
}

func refuse(format string, args ...any) error {
	return fmt.Errorf("memory: %s: %w", fmt.Sprintf(format, args...), backend.ErrPermanent)
}
