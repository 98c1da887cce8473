// Package plan is the core of the association manager. It has no clock, lock or
// goroutine, and does no I/O.
//
// [Records] are one association's stored state. A [Change] updates them at a
// given time, for a host's call. [Decide] does so for the background work: given
// the [Facts] that the shell has learned, with a fixed view of the [Inventory],
// it records what has ended, starts executions and admits nodes. The shell
// commits the records, and then sends the commands that they hold.
//
// A round is an execution over all targets, with the joins and retries that
// follow it. An execution's queue holds its nodes in waves (order.go), and they
// take turns (admit.go) as the waves' rules allow (waves.go). A node that is
// admitted goes through the steps (steps.go), one [Command] at a time, whose
// phases are in command.go.
package plan
