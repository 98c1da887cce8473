package memory

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/fleetkit/fleetkit/backend"
)

// Type is a kind of instance that a [Compute] sells.
type Type struct {
	Name string
	// Zone, if set, makes this the entry for one zone. It overrides any entry
	// of the same name without a zone.
	Zone string
	// Price is for an instance for an hour, on demand.
	Price float64
	// SpotPrice defaults to Price.
	SpotPrice float64
	// Capacity is how many can be booting or running in each zone. Zero is no
	// limit; use [NoCapacity] for none.
	Capacity int
}

func (t Type) price(m backend.Market) float64 {
	if m == backend.Spot {
		return cmp.Or(t.SpotPrice, t.Price)
	}
	return t.Price
}

type typeInZone struct{ name, zone string }

var errQuota = fmt.Errorf("memory: %w", backend.ErrQuota)

func errNoRoom(place typeInZone) error {
	return fmt.Errorf("memory: no room for type %q in zone %q: %w", place.name, place.zone, backend.ErrNoCapacity)
}

// PutType adds a type, or changes its price or capacity. Running instances
// are not affected.
func (c *Compute) PutType(t Type) {
	defer c.w.lock()()
	c.types[typeInZone{t.Name, t.Zone}] = t
}

// SetQuota changes [Config.Quota]. Running instances are not affected.
func (c *Compute) SetQuota(quota int) {
	defer c.w.lock()()
	c.w.cfg.Quota = quota
}

func (c *Compute) describe(place typeInZone) (Type, bool) {
	t, ok := c.types[place]
	if !ok {
		t, ok = c.types[typeInZone{name: place.name}]
	}
	return t, ok
}

// room returns how many more instances of a type a zone can run.
func (c *Compute) room(place typeInZone) int {
	t, _ := c.describe(place)
	return left(t.Capacity, c.inUse[place])
}

func (c *Compute) quotaLeft() int { return left(c.w.cfg.Quota, c.active) }

func left(limit, used int) int {
	if limit == 0 {
		return math.MaxInt32
	}
	return max(limit-used, 0)
}

// Offers implements [backend.Pricer]. Depth is the number of instances for
// which there is room. It does not foresee [NoCapacity].
func (c *Compute) Offers(ctx context.Context, zone string, market backend.Market, types []string) ([]backend.Offer, error) {
	call := &Call{Op: OpOffers, Subjects: slices.Clone(types), Zone: zone, Market: market}
	return serve(ctx, c.w, call, func() (offers []backend.Offer, _ error) {
		for _, name := range call.Subjects {
			place := typeInZone{name, zone}
			if t, ok := c.describe(place); ok {
				offers = append(offers, backend.Offer{Type: name, Price: t.price(market), Depth: float64(c.room(place))})
			}
		}
		return offers, nil
	})
}

// SubnetZones implements [backend.SubnetMapper], from [Config.Subnets].
func (c *Compute) SubnetZones(ctx context.Context, subnets []string) (map[string]string, error) {
	call := &Call{Op: OpSubnetZones, Subjects: slices.Clone(subnets)}
	return serve(ctx, c.w, call, func() (map[string]string, error) {
		zones := make(map[string]string, len(call.Subjects))
		for _, subnet := range call.Subjects {
			zone, ok := c.w.cfg.Subnets[subnet]
			if !ok {
				return nil, fmt.Errorf("memory: subnet %q: %w", subnet, backend.ErrNotFound)
			}
			zones[subnet] = zone
		}
		return zones, nil
	})
}
