// Package units is the arithmetic of capacity and time that the parts of
// scaling share.
package units

import "math"

// Max is the largest capacity.
const Max = 1_000_000_000

// Tolerance absorbs float64 rounding, in which 11×(9/11×100)/75 exceeds 12.
const Tolerance = 1e-9

// Finite reports whether x is neither NaN nor infinite.
func Finite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }

// Exceeds reports whether a is greater than b by more than rounding error.
func Exceeds(a, b float64) bool { return a-b > math.Abs(b)*Tolerance }

// Ceil rounds up to a capacity. It clamps before it converts, because
// converting a huge float is undefined.
func Ceil(x float64) int {
	if !(x > 0) {
		return 0
	}
	if x >= Max {
		return Max
	}
	whole := int(x)
	if x-float64(whole) > x*Tolerance {
		whole++
	}
	return whole
}

// WholeInstances rounds n away from zero to a multiple of slots.
func WholeInstances(n, slots int) int {
	switch {
	case slots <= 1:
		return n
	case n < 0:
		return (n - slots + 1) / slots * slots
	}
	return (n + slots - 1) / slots * slots
}

// Clamp returns the number from lo to hi that is nearest to n.
func Clamp(n, lo, hi int) int { return min(max(n, lo), hi) }
