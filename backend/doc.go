// Package backend defines what a host plugs into fleetkit.
//
// Each manager needs a [Store] and one or two more interfaces:
//
//	association  Inventory, Executor
//	fleet        Compute
//	scaling      Resources, and Metrics for metrics that are not a pool's own
//
// Backends are thin. Retries, backoff, deadlines and panic recovery live in
// the managers, so a method makes one attempt and reports what happened. Every
// method must be safe for concurrent use and must return soon after its
// context ends. None is called while stored state is locked.
//
// An optional ability is a further interface on the same value, such as
// [Stopper] on a [Compute]. A spec that needs one which its backend lacks is
// refused when it is put.
//
// Errors are few, because each changes what the caller does. Wrap one of this
// package's errors when it is certain that a call had no effect. Any other
// error from a launch or a command means that the outcome is unknown, which is
// always safe to say.
//
// Package backendtest checks an implementation against these contracts, and
// package memory simulates all of them for unit tests.
package backend
