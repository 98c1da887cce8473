package scaling

import "github.com/fleetkit/fleetkit/scaling/internal/units"

const (
	maxGap      = units.MaxGap
	maxCapacity = units.Max
)

func wholeInstances(n, slots int) int { return units.WholeInstances(n, slots) }

func clamp(n, lo, hi int) int { return units.Clamp(n, lo, hi) }
