package scaling

import (
	"cmp"
	"encoding"
	"time"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/internal/check"
	"github.com/fleetkit/fleetkit/scaling/internal/servicelevel"
)

// ServiceLevel holds the least capacity that meets a goal, such as "95% of
// sessions start within 10 seconds". It forecasts demand one boot ahead, and
// holds spare capacity when that is likely to be needed. It measures the boot
// time itself. A session that waits gets a launch at once, as under a [Buffer].
//
// It works from the first minutes, and improves over two weeks as it learns the
// days. What it learned is stored, and is kept when the settings change, unless
// Within is added or removed. Recorded jobs can give it a start, through
// replay.Prime, and without Within so can recorded demand, through [Scaler.Prime].
//
// The goal is a long-run aim, not a guarantee. A burst far larger than any
// before waits for a boot, and the policy does not hold idle capacity for weeks
// to make up for one. Put a [Buffer] or a [ScheduledAction] beside it for those.
// While a bound, another policy, a suspension or a shortage decides the capacity,
// it learns from what its own advice would have served.
//
// With no history it does not scale in for 15 minutes, and it learns nothing
// from a gap in observations. On a holiday, recent demand outweighs the usual
// pattern. After a clock change the first morning may be an hour out, and with
// Within the day's pattern moves over weeks. Without Within, nothing is held
// above a peak that has long not been passed. What it stores takes up to 169
// KiB, and a crash loses at most [Config.SaveInterval] of it.
type ServiceLevel struct {
	// Name defaults to "service-level".
	Name string `json:",omitzero"`
	// Served is the goal, as a percentage from 50 to 99.999. It is required. With
	// Within it counts the sessions that start in time. Without, it counts
	// session-minutes, in which a refused session is demand only for as long as it
	// keeps asking; if refused users leave, many more requests than minutes are missed.
	Served float64
	// Within is the longest acceptable wait from asking for a session until it
	// starts, from a second to 4 hours.
	Within time.Duration `json:",omitzero"`
	// Boot is a hint of the time from asking for an instance until it serves,
	// up to 4 hours. It defaults to 10 minutes. Once boots have been seen, the time
	// within which 70% of them end is used.
	Boot time.Duration `json:",omitzero"`
	// LaunchCost is what a launch costs beyond its boot, as instance time, up
	// to 4 hours: a minimum charge, say, or an image pull. The higher it is, the
	// longer the lulls through which idle instances are kept. By default only
	// the boot is counted.
	LaunchCost time.Duration `json:",omitzero"`
}

// Info implements [Policy].
func (p ServiceLevel) Info() PolicyInfo {
	info := PolicyInfo{Kind: "service-level", Name: p.Name, Sessions: true}
	if p.Within > 0 {
		info.Period, info.OnArrival = servicelevel.WaitPeriod, true
	}
	return info
}

// Validate implements [Policy].
func (p ServiceLevel) Validate() error {
	return cmp.Or(
		check.Range("Served", p.Served, 50, 99.999),
		check.Range("Within", cmp.Or(p.Within, time.Second), time.Second, servicelevel.MaxBoot),
		check.Range("Boot", p.Boot, 0, servicelevel.MaxBoot),
		check.Range("LaunchCost", p.LaunchCost, 0, servicelevel.MaxBoot),
	)
}

// Start implements [Policy].
func (p ServiceLevel) Start(saved []byte) (Decider, error) {
	settings := servicelevel.Settings{
		Allowed: 1 - p.Served/100, Within: p.Within, Boot: cmp.Or(p.Boot, 10*time.Minute), LaunchCost: p.LaunchCost,
	}
	if p.Within > 0 {
		wait, err := servicelevel.NewWait(settings, saved)
		if err != nil {
			return nil, err
		}
		return &goalDecider{goalCore: wait, target: p.Served}, nil
	}
	share, err := servicelevel.NewShare(settings, saved)
	if err != nil {
		return nil, err
	}
	return shareDecider{&goalDecider{goalCore: share, target: p.Served}, share}, nil
}

// goalCore is the arithmetic for one kind of goal.
type goalCore interface {
	encoding.BinaryMarshaler
	Decide(now time.Time, elapsed time.Duration, c *backend.Capacity) backend.DemandRule
	Explain(c *backend.Capacity) string
	Served() (share float64, missing bool)
}

// goalDecider is a [ServiceLevel] at work, and a [GoalReporter].
type goalDecider struct {
	goalCore
	target float64
	// advice is kept while the rule stays the same, because making it allocates.
	advice Advice
}

func (d *goalDecider) Decide(o *Observation) Advice {
	if !o.Sessions {
		return NoData()
	}
	rule := d.goalCore.Decide(o.Time, o.Elapsed, &o.Capacity)
	if last, ok := d.advice.Rule(); !ok || rule != last {
		d.advice = Follow(rule)
	}
	return d.advice
}

func (d *goalDecider) Explain(o *Observation) string {
	if !o.Sessions {
		return "the resource does not measure demand"
	}
	return d.goalCore.Explain(&o.Capacity)
}

func (d *goalDecider) Goal() Goal {
	share, missing := d.Served()
	return Goal{Target: d.target, Achieved: 100 * share, Missed: missing}
}

// shareDecider is also a [Primer].
type shareDecider struct {
	*goalDecider
	share *servicelevel.Share
}

func (d shareDecider) Prime(start time.Time, demand []int) { d.share.Prime(start, demand) }
