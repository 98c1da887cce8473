// Package replay plays recorded demand against a scaling spec, to show what it
// would have served and cost. The decisions come from the same scaling.Engine
// that a live scaler runs. The simulated pool has one boot time, packs sessions
// perfectly and never runs out of machines. A boot is paid for until it ends or
// is cancelled. A scale-in cancels the newest boots, then removes idle
// instances, and never busy ones.
//
// [RunJobs] plays a job log second by second. The pool starts empty, and serves
// jobs in order of arrival. Within a second, jobs end, boots finish, jobs arrive,
// jobs start, the pool applies its standing rule, and the engine decides.
//
// [Run] plays a curve of demand minute by minute. The pool starts with enough
// ready capacity for the first minute, within its bounds. Each minute it serves
// the lesser of demand and ready capacity, and then the engine decides. An
// instance serves from the minute after its boot.
//
// [ReadTrace] reads either from a file, package chart draws the result, and
// [Prime] hands what a policy learned from jobs to a live scaler.
package replay
