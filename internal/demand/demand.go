// Package demand applies a [backend.DemandRule]. Pools and replay share it, so
// that a replay sizes a pool exactly as the pool would.
package demand

import (
	"math"
	"slices"
	"time"

	"github.com/fleetkit/fleetkit/backend"
)

// Target returns the demand plus the rule's spare capacity, within its bounds.
func Target(rule backend.DemandRule, demand int) int {
	// The small allowance keeps a product such as 30 × 10% from rounding up to 4.
	share := math.Ceil(float64(demand)*rule.Percent/100 - 1e-9)
	spare := max(float64(rule.Spare), share)
	return max(int(min(float64(demand)+spare, float64(rule.Max))), rule.Min)
}

// History is what a rule's idle time needs to know of the past. It is stored,
// and never changed in place.
type History struct {
	// Target is the latest.
	Target int `json:",omitzero"`
	// Peaks holds higher targets that ended within the idle time, highest first.
	Peaks []Peak `json:",omitempty"`
}

// Peak is capacity that is kept until a time.
type Peak struct {
	Capacity int
	Until    time.Time
}

// Follow returns the desired capacity, and the history to pass next time.
// Existing is the usable capacity that has been launched, booting or not.
func (h History) Follow(rule backend.DemandRule, demand, existing int, now time.Time) (desired int, next History) {
	kept := min(h.Target, existing, demand+rule.Keep, rule.Max)
	next.Target = max(Target(rule, demand), kept)
	// Rounding up to an eighth of the idle time bounds the number of peaks.
	step := rule.IdleTime / 8
	until := now.Add(rule.IdleTime + step).Truncate(step)
	for _, p := range append(slices.Clip(h.Peaks), Peak{h.Target, until}) {
		p.Capacity = min(p.Capacity, existing, rule.Max)
		if p.Until.After(until) { // The clock went back, or the idle time is shorter now.
			p.Until = until
		}
		if p.Capacity <= next.Target || !p.Until.After(now) {
			continue
		}
		next.Peaks = slices.DeleteFunc(next.Peaks, func(earlier Peak) bool { return earlier.Capacity <= p.Capacity })
		if n := len(next.Peaks); n == 0 || p.Until.After(next.Peaks[n-1].Until) {
			next.Peaks = append(next.Peaks, p)
		}
	}
	if len(next.Peaks) == 0 {
		return next.Target, next
	}
	return next.Peaks[0].Capacity, next
}

// Next returns when the desired capacity will fall if nothing changes, or zero.
func (h History) Next() time.Time {
	if len(h.Peaks) == 0 {
		return time.Time{}
	}
	return h.Peaks[0].Until
}

// Equal reports whether two histories are the same.
func (h History) Equal(other History) bool {
	return h.Target == other.Target &&
		slices.EqualFunc(h.Peaks, other.Peaks, func(a, b Peak) bool { return a.Capacity == b.Capacity && a.Until.Equal(b.Until) })
}
