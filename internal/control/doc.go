// Package control is the shell that the three managers share.
//
// A [Runner] holds every partition of one kind. Any replica serves calls
// through [Runner.Update], [Runner.View] and [Runner.Wait]. Background work on
// a partition belongs to the replica that holds its claim: the runner makes a
// [Worker] for it, and calls its Step whenever the partition was changed by a
// call or by another replica, one of its tasks ended, it was woken, or the time
// that it asked for has come. Steps of different partitions run concurrently.
//
// A host's calls and the heartbeat go straight to the store. Background work
// takes turns (limiter.go), and work on many partitions at once, such as loading
// them at the start, has a queue apart from that of active ones (loop.go).
//
// A step decides inside [Owner.Update], which commits only while the claim is
// still ours, and then acts. Anything slow, such as a launch, a command or a
// hook, runs as one of its [Tasks]. A step derives its work from the model
// every time, because a commit that failed may land later, and a new owner
// starts with nothing but the model.
//
// Backends and host code are called through [Call], with a deadline and panic
// recovery. Goroutines start only through [Tasks.Go] and [Runner.Go], and block
// only in package idle, so that tests can tell when all is quiet.
package control
