// Package sim tests the library's promises by simulation. It holds only
// tests.
//
// One seed chooses a deployment (one to three replicas of all three managers,
// on an exclusive or a shared store), a set of faults, and what the callers do.
// Goroutines run one at a time on a fake clock, so a seed repeats exactly. A
// run has a storm, in which faults strike, and then a calm, in which everything
// must converge and go quiet. Between them some runs keep two faults in force for
// hours. Most step the managers with Reconcile, and some call Run.
//
// The promises are checked at each call to a backend and after each step. They
// are judged by the simulated world and by a ledger of what callers were told:
//
//  1. Intent is stored before any effect. No instance is leaked or launched twice.
//  2. The concurrency, error and budget limits hold, and no node runs an execution twice.
//     A node takes its steps in order, and keeps its slot from the first to the last.
//  3. Nothing removes a busy, protected, standby or foreign instance unasked.
//  4. Missing evidence destroys nothing, and deadlines get grace, which is bounded.
//  5. What a call acknowledged is stored. A node that was drained is undrained.
//  6. When faults stop, the world converges and goes quiet.
//  7. While a fault lasts, what is healthy keeps serving, and an alert says what is wrong.
//
// Each check says where its promise's own assumptions excuse something, as a
// restored backup does. An excuse lasts only as long as its cause.
//
// A failure prints its seed and the end of its trace. In this directory:
//
//	go test                                          # a quick set
//	go test -run Seeds -sim.seeds 10000 -timeout 1h  # many
//	go test -run Seeds -sim.seed 42 -v               # one, with its whole trace
//	go test -run Crash -sim.exhaustive               # every crash point, on replicas too
//	go test -run Planted -sim.planted -v -timeout 1h # each promise's check catches a bug
package sim
