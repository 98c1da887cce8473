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
	"github.com/fleetkit/fleetkit/internal/check"
)

// The limits on input.
const (
	maxSize     = 1_000_000_000
	maxTypes    = 40
	maxWeight   = 999
	maxHooks    = 50
	maxPlaces   = 256
	maxSessions = 10_000
	maxTags     = 100

	// In bytes.
	maxTagValue = 1024
	maxReason   = 1000
	maxTemplate = 1 << 20
	maxHookArgs = 64 << 10
)

// Validate returns a [fleetkit.FieldError] for the first field that is wrong.
// Put also checks the spec against the backend and the [Config].
func (s Spec) Validate() error {
	return cmp.Or(
		check.Name("Name", s.Name),
		check.That(!strings.Contains(s.Name, ":"), "Name", "must not contain a colon"),
		check.That(s.Generation >= 0, "Generation", "must not be negative"),
		check.Range("Min", s.Min, 0, maxSize),
		check.That(s.Max != 0 || s.ZeroMax, "Max", "is required; to allow no capacity at all, set ZeroMax"),
		check.Range("Max", s.Max, s.Min, maxSize),
		check.Range("Desired", cmp.Or(s.Desired, s.Min), s.Min, s.Max),
		validateTemplate("Template", s.Template),
		s.validateTypes(),
		check.Under("Markets", s.Markets.validate()),
		validateTags(s.Tags),
		checkNames("Zones", s.Zones, maxPlaces),
		checkNames("Subnets", s.Subnets, maxPlaces),
		check.OneOf("Balance", s.Balance, "", BalanceBestEffort, BalanceStrict),
		s.Budget.validate(),
		validateHooks(s.Hooks),
		check.That(s.BootTimeout >= 0, "BootTimeout", "must not be negative"),
		check.That(s.HealthGrace >= 0, "HealthGrace", "must not be negative"),
		check.Under("Probe", s.Probe.validate()),
		check.That(s.Warmup >= 0, "Warmup", "must not be negative"),
		eachOneOf("TerminationPolicies", s.TerminationPolicies,
			TerminateDefault, TerminateWorstAllocation, TerminateOldestTemplate, TerminateNewest, TerminateOldest),
		check.OneOf("DeletionProtection", s.DeletionProtection, "", PreventForcedDeletion, PreventDeletion),
		s.Maintenance.validate("Maintenance"),
		check.That(s.MaxLifetime == 0 || s.MaxLifetime >= time.Second, "MaxLifetime", "must be zero or at least 1s"),
		s.validateWarmPool(),
		validateProcesses("Suspended", s.Suspended),
	)
}

// Validate returns a [fleetkit.FieldError] for the first field that is wrong.
func (s PoolSpec) Validate() error {
	return cmp.Or(
		s.Spec.Validate(),
		check.That(!s.weighted(), "Types[0].Weight", "must be zero in a pool, whose instances all count for SessionsPerInstance"),
		check.Range("SessionsPerInstance", s.SessionsPerInstance, 0, maxSessions),
		check.Range("ReplaceAfter", s.ReplaceAfter, 0, maxSize),
	)
}

func (s Spec) weighted() bool { return len(s.Types) > 0 && s.Types[0].Weight != 0 }

func validateTemplate(field string, t backend.Template) error {
	size := len(t.ID) + len(t.Version)
	for key, value := range t.Data {
		size += len(key) + len(value)
	}
	return checkLimit(field, size, maxTemplate, "bytes")
}

func (s Spec) validateTypes() error {
	if err := checkLimit("Types", len(s.Types), maxTypes, "entries"); err != nil {
		return err
	}
	return check.Each("Types", s.Types, func(i int, t InstanceType) error {
		repeated := slices.ContainsFunc(s.Types[:i], func(o InstanceType) bool { return o.Name == t.Name })
		return cmp.Or(
			check.Name("Name", t.Name),
			check.That(!repeated, "Name", "repeats an earlier type"),
			check.Range("Weight", t.Weight, 0, maxWeight),
			check.That((t.Weight != 0) == s.weighted(), "Weight", "must be given for all types or none"),
			validateTemplate("Template", t.Template),
		)
	})
}

func (m Markets) validate() error {
	return cmp.Or(
		check.Range("OnDemandBase", m.OnDemandBase, 0, maxSize),
		check.Range("SpotPercent", m.SpotPercent, 0, 100),
		check.OneOf("OnDemandStrategy", m.OnDemandStrategy, "", backend.Prioritized, backend.LowestPrice),
		check.OneOf("SpotStrategy", m.SpotStrategy, "", backend.LowestPrice, backend.CapacityOptimized,
			backend.CapacityOptimizedPrioritized, backend.PriceCapacityOptimized),
		check.That(!m.SpotFallback || m.SpotPercent > 0, "SpotFallback", "has no effect unless SpotPercent asks for spot capacity"),
		check.Range("SpotPools", m.SpotPools, 0, 20),
		check.That(m.SpotMaxPrice >= 0 && !math.IsInf(m.SpotMaxPrice, 0), "SpotMaxPrice", "must be a finite price, or zero"),
	)
}

func validateTags(tags map[string]string) error {
	if err := checkLimit("Tags", len(tags), maxTags, "entries"); err != nil {
		return err
	}
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		field := fmt.Sprintf("Tags[%.255q]", key)
		if err := cmp.Or(
			check.Name(field, key),
			check.That(!strings.HasPrefix(key, tagPrefix), field, "keys that start with %s are reserved", tagPrefix),
			checkLimit(field, len(tags[key]), maxTagValue, "bytes"),
			check.That(utf8.ValidString(tags[key]), field, "must be UTF-8"),
		); err != nil {
			return err
		}
	}
	return nil
}

func validateHooks(hooks []Hook) error {
	if err := checkLimit("Hooks", len(hooks), maxHooks, "entries"); err != nil {
		return err
	}
	return check.Each("Hooks", hooks, func(i int, h Hook) error {
		repeated := slices.ContainsFunc(hooks[:i], func(o Hook) bool { return o.Name == h.Name })
		size := len(h.Args)
		for _, arg := range h.Args {
			size += len(arg)
		}
		return cmp.Or(
			check.Name("Name", h.Name),
			check.That(!repeated, "Name", "repeats an earlier hook"),
			check.OneOf("On", h.On, "", OnLaunch, OnTerminate),
			checkLimit("Args", size, maxHookArgs, "bytes"),
			check.Range("Timeout", cmp.Or(h.Timeout, time.Hour), time.Millisecond, 2*time.Hour),
			check.OneOf("OnTimeout", h.OnTimeout, "", Abandon, Continue),
		)
	})
}

func (p *Probe) validate() error {
	if p == nil {
		return nil
	}
	return cmp.Or(
		check.Name("Func", p.Func),
		check.Range("Interval", cmp.Or(p.Interval, time.Second), 100*time.Millisecond, time.Hour),
		check.Range("Timeout", cmp.Or(p.Timeout, time.Second), time.Millisecond, time.Hour),
		check.That(p.Tolerance >= 0, "Tolerance", "must not be negative"),
	)
}

func (r *HealthyRange) validate(field string) error {
	if r == nil {
		return nil
	}
	return check.Under(field, cmp.Or(
		check.Range("MinPercent", r.MinPercent, 0, 100),
		check.Range("MaxPercent", cmp.Or(r.MaxPercent, 100), 100, r.MinPercent+100),
	))
}

func (s Spec) validateWarmPool() error {
	if s.WarmPool == nil {
		return nil
	}
	return cmp.Or(
		check.Range("WarmPool.Min", s.WarmPool.Min, 0, maxSize),
		check.Range("WarmPool.MaxPrepared", s.WarmPool.MaxPrepared, 0, maxSize),
		check.That(!s.weighted(), "WarmPool", "cannot be used with weights"),
		check.That(s.Markets.SpotPercent == 0, "WarmPool", "cannot be used with spot capacity"),
	)
}

func validateProcesses(field string, processes []Process) error {
	return eachOneOf(field, processes, ProcessLaunch, ProcessTerminate, ProcessRebalance, ProcessHealthCheck,
		ProcessReplaceUnhealthy, ProcessRefresh, ProcessPolicies, ProcessSchedules)
}

func checkLimit(field string, n, limit int, unit string) error {
	return check.That(n <= limit, field, "%w: has %d %s, but may have %d", fleetkit.ErrLimit, n, unit, limit)
}

func eachOneOf[T ~string](field string, values []T, allowed ...T) error {
	for i, v := range values {
		if err := check.OneOf(fmt.Sprintf("%s[%d]", field, i), v, allowed...); err != nil {
			return err
		}
	}
	return nil
}

func checkNames(field string, names []string, limit int) error {
	if err := checkLimit(field, len(names), limit, "entries"); err != nil {
		return err
	}
	seen := make(map[string]bool, len(names))
	for i, name := range names {
		at := fmt.Sprintf("%s[%d]", field, i)
		if err := cmp.Or(check.Name(at, name), check.That(!seen[name], at, "repeats an earlier entry")); err != nil {
			return err
		}
		seen[name] = true
	}
	return nil
}
