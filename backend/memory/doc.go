// Package memory simulates every backend, so that a host can test its use of
// fleetkit in milliseconds, with no machines and no sleeps.
//
// [New] makes a [World]: a store, a compute provider, an inventory, executors,
// metrics and counters, all on one mock clock. Give its fields to the managers,
// and in place of their Run call [World.Settle] and [World.Advance]:
//
//	w := memory.New(memory.Config{BootTime: time.Minute})
//	groups, err := fleet.New(fleet.Config{Compute: w.Compute, Store: w.Store, Clock: w.Clock})
//	...
//	w.Inject(memory.NoCapacity().In("a"), memory.LoseReply(memory.OpLaunch).Once())
//	err = w.Advance(ctx, 10*time.Minute, groups)
//
// A [Fault] strikes calls until it is spent, lifted or healed by [World.Heal].
// Mishaps that involve no call are methods, such as [Compute.Kill] and
// [Compute.LoseZone].
//
// Assert on the truth, which no fault distorts: [Compute.Instances],
// [Executor.Runs], [Executor.Peak] and [World.Calls]. The same steps always
// give the same IDs, order and times.
//
// The mock clock takes a real millisecond each time that it moves. To simulate
// days, run under testing/synctest with [Config.Clock] set to clock.New().
package memory
