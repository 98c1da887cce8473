package fleet

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/internal/control"
)

// The limits on input.
const (
	maxSize     = 1_000_000_000
	maxTypes    = 40
	maxWeight   = 999
	maxHooks    = 50
	maxPlaces   = 256
	maxSessions = 10_000
)

// Validate returns a [fleetkit.FieldError] for the first field that is wrong.
// Put also checks the spec against the backend and the [Config].
func (s Spec) Validate() error {
	return cmp.Or(
		control.CheckName("Name", s.Name),
		ensure(!strings.Contains(s.Name, ":"), "Name", "must not contain a colon"),
		ensure(s.Generation >= 0, "Generation", "must not be negative"),
		within("Min", s.Min, 0, maxSize),
		ensure(s.Max != 0 || s.ZeroMax, "Max", "is required; to allow no capacity at all, set ZeroMax"),
		within("Max", s.Max, s.Min, maxSize),
		within("Desired", cmp.Or(s.Desired, s.Min), s.Min, s.Max),
		s.validateTypes(),
		s.Markets.validate(),
		validateTags(s.Tags),
		checkNames("Zones", s.Zones, maxPlaces),
		checkNames("Subnets", s.Subnets, maxPlaces),
		oneOf("Balance", s.Balance, "", BalanceBestEffort, BalanceStrict),
		s.Budget.validate(),
		validateHooks(s.Hooks),
		notNegative("BootTimeout", s.BootTimeout),
		notNegative("HealthGrace", s.HealthGrace),
		notNegative("Warmup", s.Warmup),
		eachOneOf("TerminationPolicies", s.TerminationPolicies,
			TerminateDefault, TerminateWorstAllocation, TerminateOldestTemplate, TerminateNewest, TerminateOldest),
		oneOf("DeletionProtection", s.DeletionProtection, "", PreventForcedDeletion, PreventDeletion),
		s.Maintenance.validate("Maintenance"),
		ensure(s.MaxLifetime == 0 || s.MaxLifetime >= 24*time.Hour, "MaxLifetime", "must be zero or at least 24h"),
		s.validateWarmPool(),
		validateProcesses("Suspended", s.Suspended),
	)
}

// Validate returns a [fleetkit.FieldError] for the first field that is wrong.
func (s PoolSpec) Validate() error {
	return cmp.Or(
		s.Spec.Validate(),
		ensure(!s.weighted(), "Types[0].Weight", "must be zero in a pool, whose instances all count for SessionsPerInstance"),
		within("SessionsPerInstance", s.SessionsPerInstance, 0, maxSessions),
		within("ReplaceAfter", s.ReplaceAfter, 0, maxSize),
	)
}

func (s Spec) weighted() bool { return len(s.Types) > 0 && s.Types[0].Weight != 0 }

func (s Spec) validateTypes() error {
	if len(s.Types) > maxTypes {
		return tooMany("Types", len(s.Types), maxTypes)
	}
	for i, t := range s.Types {
		at := fmt.Sprintf("Types[%d].", i)
		repeated := slices.ContainsFunc(s.Types[:i], func(o InstanceType) bool { return o.Name == t.Name })
		if err := cmp.Or(
			control.CheckName(at+"Name", t.Name),
			ensure(!repeated, at+"Name", "repeats an earlier type"),
			within(at+"Weight", t.Weight, 0, maxWeight),
			ensure((t.Weight != 0) == s.weighted(), at+"Weight", "must be given for all types or none"),
		); err != nil {
			return err
		}
	}
	return nil
}

func (m Markets) validate() error {
	return cmp.Or(
		within("Markets.OnDemandBase", m.OnDemandBase, 0, maxSize),
		within("Markets.SpotPercent", m.SpotPercent, 0, 100),
		oneOf("Markets.OnDemandStrategy", m.OnDemandStrategy, "", backend.Prioritized, backend.LowestPrice),
		oneOf("Markets.SpotStrategy", m.SpotStrategy, "", backend.LowestPrice, backend.CapacityOptimized,
			backend.CapacityOptimizedPrioritized, backend.PriceCapacityOptimized),
		ensure(!m.SpotFallback || m.SpotPercent > 0, "Markets.SpotFallback", "has no effect unless SpotPercent asks for spot capacity"),
		within("Markets.SpotPools", m.SpotPools, 0, 20),
		ensure(m.SpotMaxPrice >= 0 && !math.IsInf(m.SpotMaxPrice, 0), "Markets.SpotMaxPrice", "must be a finite price, or zero"),
	)
}

func validateTags(tags map[string]string) error {
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		at := fmt.Sprintf("Tags[%q]", key)
		if err := cmp.Or(
			control.CheckName(at, key),
			ensure(!strings.HasPrefix(key, tagPrefix), at, "keys that start with "+tagPrefix+" are reserved"),
			ensure(utf8.ValidString(tags[key]), at, "must be UTF-8"),
		); err != nil {
			return err
		}
	}
	return nil
}

func validateHooks(hooks []Hook) error {
	if len(hooks) > maxHooks {
		return tooMany("Hooks", len(hooks), maxHooks)
	}
	for i, h := range hooks {
		at := fmt.Sprintf("Hooks[%d].", i)
		repeated := slices.ContainsFunc(hooks[:i], func(o Hook) bool { return o.Name == h.Name })
		if err := cmp.Or(
			control.CheckName(at+"Name", h.Name),
			ensure(!repeated, at+"Name", "repeats an earlier hook"),
			oneOf(at+"On", h.On, "", OnLaunch, OnTerminate),
			within(at+"Timeout", cmp.Or(h.Timeout, time.Hour), 30*time.Second, 2*time.Hour),
			oneOf(at+"OnTimeout", h.OnTimeout, "", Abandon, Continue),
		); err != nil {
			return err
		}
	}
	return nil
}

func (r *HealthyRange) validate(field string) error {
	if r == nil {
		return nil
	}
	return cmp.Or(
		within(field+".MinPercent", r.MinPercent, 0, 100),
		within(field+".MaxPercent", cmp.Or(r.MaxPercent, 100), 100, r.MinPercent+100),
	)
}

func (s Spec) validateWarmPool() error {
	if s.WarmPool == nil {
		return nil
	}
	return cmp.Or(
		within("WarmPool.Min", s.WarmPool.Min, 0, maxSize),
		within("WarmPool.MaxPrepared", s.WarmPool.MaxPrepared, 0, maxSize),
		ensure(!s.weighted(), "WarmPool", "cannot be used with weights"),
		ensure(s.Markets.SpotPercent == 0, "WarmPool", "cannot be used with spot capacity"),
	)
}

func validateProcesses(field string, processes []Process) error {
	return eachOneOf(field, processes, ProcessLaunch, ProcessTerminate, ProcessRebalance, ProcessHealthCheck,
		ProcessReplaceUnhealthy, ProcessRefresh, ProcessPolicies, ProcessSchedules)
}

func ensure(ok bool, field, otherwise string) error {
	if ok {
		return nil
	}
	return fleetkit.Invalid(field, "%s", otherwise)
}

func within[T int | time.Duration](field string, v, low, high T) error {
	if v < low || v > high {
		return fleetkit.Invalid(field, "is %v, but must be from %v to %v", v, low, high)
	}
	return nil
}

func notNegative(field string, d time.Duration) error {
	return ensure(d >= 0, field, "must not be negative")
}

func tooMany(field string, n, limit int) error {
	return fleetkit.Invalid(field, "%w: has %d entries, but may have %d", fleetkit.ErrLimit, n, limit)
}

// oneOf checks an enumeration. The empty value is allowed only if it is listed.
func oneOf[T ~string](field string, v T, allowed ...T) error {
	if slices.Contains(allowed, v) {
		return nil
	}
	return fleetkit.Invalid(field, "is %q, but must be one of %q", v, slices.DeleteFunc(allowed, func(a T) bool { return a == "" }))
}

func eachOneOf[T ~string](field string, values []T, allowed ...T) error {
	for i, v := range values {
		if err := oneOf(fmt.Sprintf("%s[%d]", field, i), v, allowed...); err != nil {
			return err
		}
	}
	return nil
}

func checkNames(field string, names []string, limit int) error {
	if len(names) > limit {
		return tooMany(field, len(names), limit)
	}
	for i, name := range names {
		at := fmt.Sprintf("%s[%d]", field, i)
		if err := cmp.Or(control.CheckName(at, name), ensure(!slices.Contains(names[:i], name), at, "repeats an earlier entry")); err != nil {
			return err
		}
	}
	return nil
}
