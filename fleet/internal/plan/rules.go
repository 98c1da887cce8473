package plan

import (
	"fmt"
	"hash/fnv"
	"slices"
	"time"

	"github.com/fleetkit/fleetkit/backend"
)

// Rules is a spec with every default filled in.
type Rules struct {
	Min, Max int
	Recipe   Recipe
	Legacy   bool
	Tags     map[string]string // for every instance, ours included
	// These keys hold the store's name and a launch's token.
	StoreTag, TokenTag string

	Zones      []Zone // at least one
	Subnets    []string
	StrictZone bool

	OnDemandBase, SpotPercent int
	Strategies                map[backend.Market]backend.Strategy
	SpotPools                 int
	SpotMaxPrice              float64
	SpotFallback              bool

	Probe                            *Probe
	Hooks                            []Hook
	BootTimeout, HealthGrace, Warmup time.Duration

	Policies      []Policy
	CustomVictims bool
	ProtectNew    bool

	Maintenance     *Range
	MaxLifetime     time.Duration
	ReplaceOnNotice bool
	WarmPool        *WarmPool

	Budget BudgetRules
	PoolRules
}

// Zone is one of the places that a group balances across.
type Zone struct {
	// Name is the zone or, where subnets stand in for zones, the subnet.
	Name string
	// Provider is the zone as the provider is told it.
	Provider string   `json:",omitzero"`
	Subnets  []string `json:",omitzero"`
}

// Hook is a lifecycle hook.
type Hook struct {
	Name               string
	OnTerminate        bool
	Timeout            time.Duration
	ContinueOnTimeout  bool
	AnsweredByFunction bool
}

// Probe is a host's check of a member's health.
type Probe struct {
	Interval, Timeout time.Duration
	// Tolerance is how long it may fail before the member is replaced.
	Tolerance time.Duration
}

// Range bounds capacity during replacements, in percent. Max may be zero.
type Range struct{ Min, Max int }

// WarmPool sizes the warm pool.
type WarmPool struct {
	Min, MaxPrepared int
	Stopped          bool
}

// Recipe lists what may be launched, most preferred first. It is never empty.
type Recipe []Choice

// Choice is one type in a [Recipe].
type Choice struct {
	backend.TypeChoice
	Digest string
}

// NewRecipe returns the recipe for the given types.
func NewRecipe(types []backend.TypeChoice) Recipe {
	recipe := make(Recipe, len(types))
	for i, t := range types {
		recipe[i] = Choice{t, templateDigest(t.Template)}
	}
	return recipe
}

// digest fingerprints a text. Digests are stored, so the text names each field
// rather than following a type, which may grow.
func digest(format string, fields ...any) string {
	h := fnv.New64a()
	_, _ = fmt.Fprintf(h, format, fields...) // A hash never fails to write.
	return fmt.Sprintf("%x", h.Sum64())
}

func templateDigest(t backend.Template) string { return digest("%q %q %q", t.ID, t.Version, t.Data) }

// position returns where an instance type stands in the recipe, or -1.
func (r Recipe) position(instanceType string) int {
	return slices.IndexFunc(r, func(c Choice) bool { return c.Type == "" || c.Type == instanceType })
}

// made reports whether the recipe would launch the members of a cohort.
func (r Recipe) made(c cohort) bool {
	i := r.position(c.instanceType)
	return i >= 0 && r[i].Digest == c.digest
}

// sameInstances reports whether two recipes differ only in order and weight.
func (r Recipe) sameInstances(other Recipe) bool {
	return len(r) == len(other) && !slices.ContainsFunc(r, func(c Choice) bool {
		return !slices.ContainsFunc(other, func(o Choice) bool { return c.Type == o.Type && c.Digest == o.Digest })
	})
}

func (r Recipe) weights() (least, most int) {
	least = r[0].Weight
	for _, c := range r {
		least, most = min(least, c.Weight), max(most, c.Weight)
	}
	return least, most
}

// weigh returns the present weight of a type, or was if it is no longer listed.
func (r *Rules) weigh(instanceType string, was int) int {
	if r.Slots > 0 {
		return r.Slots
	}
	if i := r.Recipe.position(instanceType); i >= 0 {
		return r.Recipe[i].Weight
	}
	return was
}

// Quantum returns the size of the steps in which capacity comes.
func (r *Rules) Quantum() int {
	if least, most := r.Recipe.weights(); least == most {
		return least
	}
	return 1
}

func (r *Rules) zone(name string) (Zone, bool) {
	if i := slices.IndexFunc(r.Zones, func(z Zone) bool { return z.Name == name }); i >= 0 {
		return r.Zones[i], true
	}
	return Zone{}, false
}

// instanceCap returns the most instances that the group may have at once.
func (r *Rules) instanceCap() (limit int, capped bool) {
	if r.Slots == 0 || r.Overshoot {
		return 0, false
	}
	return ceilDiv(r.Max, r.Slots), true
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }

// percentOf rounds down, and does not overflow where int has 32 bits.
func percentOf(n, percent int) int { return int(int64(n) * int64(percent) / 100) }

// tenth is the usual size of a batch.
func tenth(n int) int { return max(n/10, 1) }
