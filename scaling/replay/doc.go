// Package replay plays recorded demand against a scaling spec, to show what it
// would have served and cost. The decisions come from the same scaling.Engine
// that a live scaler runs.
//
// The pool is simulated minute by minute. It starts with enough ready capacity
// for the first minute's demand, within its bounds. Each minute it serves the
// lesser of demand and ready capacity, and then the engine decides. An instance
// asked for at the end of a minute is paid for while it boots, and serves from
// the minute after its boot. A scale-in cancels the newest boots, then removes
// idle instances, and never busy ones. Sessions are taken to pack perfectly,
// and the provider never runs out.
//
// [ReadTrace] reads demand from CSV, [Run] plays it, and package chart draws
// the result.
package replay
