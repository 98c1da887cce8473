package scaling

import (
	"encoding/json"
	"math"
)

// Bound is a number that may be absent, which is not the same as zero. The zero
// value is absent. In JSON it is a number or null.
type Bound struct {
	value float64
	set   bool
}

// At returns the bound with the given value.
func At[T int | float64](value T) Bound { return Bound{value: float64(value), set: true} }

// Value returns the bound's value, and whether it has one.
func (b Bound) Value() (float64, bool) { return b.value, b.set }

// MarshalJSON writes a number, or null for an absent bound.
func (b Bound) MarshalJSON() ([]byte, error) {
	if !b.set {
		return []byte("null"), nil
	}
	return json.Marshal(b.value)
}

// UnmarshalJSON reads a number or null.
func (b *Bound) UnmarshalJSON(data []byte) error {
	var value *float64
	if err := json.Unmarshal(data, &value); err != nil {
		return err
	}
	*b = Bound{}
	if value != nil {
		*b = At(*value)
	}
	return nil
}

func (b Bound) or(absent float64) float64 {
	if b.set {
		return b.value
	}
	return absent
}

func finite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }

// tolerance absorbs float64 rounding, in which 11×(9/11×100)/75 exceeds 12.
const tolerance = 1e-9

// ceilCapacity rounds up to a capacity. It clamps before it converts, because
// converting a huge float is undefined.
func ceilCapacity(x float64) int {
	if !(x > 0) {
		return 0
	}
	if x >= maxCapacity {
		return maxCapacity
	}
	whole := int(x)
	if x-float64(whole) > x*tolerance {
		whole++
	}
	return whole
}

// exceeds reports whether a is greater than b by more than rounding error.
func exceeds(a, b float64) bool { return a-b > math.Abs(b)*tolerance }

// wholeInstances rounds n away from zero to a multiple of slots.
func wholeInstances(n, slots int) int {
	switch {
	case slots <= 1:
		return n
	case n < 0:
		return -wholeInstances(-n, slots)
	}
	return (n + slots - 1) / slots * slots
}

func clamp(n, lo, hi int) int { return min(max(n, lo), hi) }
