// Package engine decides the capacity of one resource. It takes a [Spec], the
// stored [Progress], a reading of the resource and a time, and returns a
// capacity and the rule that the resource should follow.
//
// [Engine.Decide] (engine.go) goes through these in order:
//
//	cadence.go    is this call a tick, and which periods are due?
//	change.go     what became of the last change, and its cooldowns?
//	schedules.go  which scheduled actions move the bounds?
//	metrics.go    new samples, and the alarms that read them
//	policy.go     the advice of the policies that are due
//	combine.go    the largest capacity wins
//	rule.go       what is left to a resource that follows demand by itself
//
// reason.go puts the outcome in words.
package engine
