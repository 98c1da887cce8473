package plan

import (
	"errors"
	"fmt"
	"slices"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
)

// Request is a synchronous launch as its caller put it.
type Request struct {
	Capacity          int
	Token             string
	Zone, Subnet      string
	FallbackZones     []string
	RetryInBackground bool
	AllOrNothing      bool
	Unprotected       bool
}

func (r Request) digest() string {
	return digest("%d %q %q %q %t %t %t",
		r.Capacity, r.Zone, r.Subnet, r.FallbackZones, r.RetryInBackground, r.AllOrNothing, r.Unprotected)
}

// admit returns where to try a request, or why the group cannot take it.
func (s *Step) admit(req Request) ([]Target, error) {
	r := s.Rules
	_, most := s.recipe().weights()
	promised := s.Head.Desired
	for _, c := range s.openCalls {
		promised += max(c.Capacity-c.Got, 0)
	}
	switch {
	case r.WarmPool != nil:
		return nil, plainError{"a group with a warm pool cannot launch synchronously", errors.ErrUnsupported}
	case s.Head.Deletion != "":
		return nil, fleetkit.Invalid("Name", "%w: the group is being deleted", fleetkit.ErrConflict)
	case r.Legacy:
		return nil, fleetkit.Invalid("LegacyTemplate", "a synchronous launch needs a launch template, not a launch configuration")
	case r.SpotPercent > 0 && (r.SpotPercent < 100 || r.OnDemandBase > 0):
		return nil, fleetkit.Invalid("Markets", "a synchronous launch needs a group that is all on-demand or all spot, and this one mixes them")
	case !s.Head.Allows(ProcessLaunch):
		return nil, fleetkit.Invalid("Suspended", "launching is suspended")
	}
	targets, err := r.targets(req)
	targets = slices.DeleteFunc(targets, func(t Target) bool { return s.drained(t.Zone.Name) })
	switch {
	case err != nil:
		return nil, err
	case len(targets) == 0:
		return nil, fleetkit.Invalid("Zone", "%w: it is drained", fleetkit.ErrConflict)
	case req.Capacity > r.Max-promised:
		return nil, fleetkit.Invalid("Capacity", "%w: %d more than the %d desired or being launched would pass the maximum of %d",
			fleetkit.ErrLimit, req.Capacity, promised, r.Max)
	case req.Capacity > s.instanceRoom():
		return nil, fleetkit.Invalid("Capacity", "%w: the pool would have more instances than its maximum of %d sessions needs",
			fleetkit.ErrLimit, r.Max)
	case req.AllOrNothing && req.Capacity > maxCallInstances*most:
		return nil, fleetkit.Invalid("Capacity", "%w: all of it would take more than %d instances", fleetkit.ErrLimit, maxCallInstances)
	}
	return targets, nil
}

func (r *Rules) targets(req Request) ([]Target, error) {
	first, err := r.requestedZone(req)
	if err != nil {
		return nil, err
	}
	zones := []Zone{first}
	for i, name := range req.FallbackZones {
		zone, ok := r.zone(name)
		if !ok {
			return nil, r.foreignZone(fmt.Sprintf("FallbackZones[%d]", i), name)
		}
		zones = append(zones, zone)
	}
	markets := []backend.Market{backend.OnDemand}
	if r.SpotPercent > 0 {
		markets = []backend.Market{backend.Spot}
		if r.SpotFallback {
			markets = append(markets, backend.OnDemand)
		}
	}
	var targets []Target
	for _, market := range markets {
		for _, zone := range zones {
			targets = append(targets, Target{zone, market})
		}
	}
	return targets, nil
}

// requestedZone returns the zone that a request names or implies, narrowed to
// its subnet.
func (r *Rules) requestedZone(req Request) (Zone, error) {
	name := req.Zone
	if req.Subnet != "" {
		if !slices.Contains(r.Subnets, req.Subnet) {
			return Zone{}, fleetkit.Invalid("Subnet", "%q is not one of the group's subnets %q", req.Subnet, r.Subnets)
		}
		if i := slices.IndexFunc(r.Zones, func(z Zone) bool { return slices.Contains(z.Subnets, req.Subnet) }); i >= 0 {
			if name != "" && name != r.Zones[i].Name {
				return Zone{}, fleetkit.Invalid("Subnet", "%q is not in zone %q", req.Subnet, name)
			}
			name = r.Zones[i].Name
		}
	}
	if name == "" {
		if len(r.Zones) > 1 {
			return Zone{}, fleetkit.Invalid("Zone", "is required, because the group has several zones: %q", r.zoneNames())
		}
		name = r.Zones[0].Name
	}
	zone, ok := r.zone(name)
	if !ok {
		return Zone{}, r.foreignZone("Zone", name)
	}
	if req.Subnet != "" {
		zone.Subnets = []string{req.Subnet}
	}
	return zone, nil
}

func (r *Rules) foreignZone(field, name string) error {
	return fleetkit.Invalid(field, "%q is not one of the group's zones %q", name, r.zoneNames())
}

func (r *Rules) zoneNames() (names []string) {
	for _, z := range r.Zones {
		if z.Name != "" {
			names = append(names, z.Name)
		}
	}
	return names
}
