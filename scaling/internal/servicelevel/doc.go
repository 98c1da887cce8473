// Package servicelevel is the arithmetic of scaling.ServiceLevel. It takes
// readings of a pool, returns the rule that the pool should follow, and is
// deterministic.
//
// [Share] aims at a share of session-minutes served, and [Wait] at a share of
// sessions that start in time. Both work in three steps:
//
//  1. Package forecast predicts what will be needed one lead ahead. A lead is
//     the time from a decision until it can help, and is measured from boots.
//  2. One price says what a miss costs, in idle capacity. It starts from what the
//     forecast's errors and the goal imply, and real misses correct it.
//  3. Each slot is held if the price, times the misses that it is expected to
//     prevent, exceeds its cost.
//
// They share the price and the measuring of boots. They differ in the first and
// last steps because Share needs the level of demand in a minute, which is
// roughly symmetric about its forecast, and Wait needs the size of the next
// burst of arrivals, which is not.
package servicelevel

import "time"

// Settings are those of scaling.ServiceLevel, with the defaults filled in.
type Settings struct {
	// Allowed is the share that may be missed, from 0 to 1.
	Allowed                  float64
	Within, Boot, LaunchCost time.Duration
}

// MaxBoot is the longest boot that is planned for.
const MaxBoot = 4 * time.Hour

// warmUp is how long demand must be seen before the first scale-in.
const warmUp = 15 * time.Minute
