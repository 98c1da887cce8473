// Package fleet keeps groups of machines at a desired capacity, launches into
// them on demand, and hands out sessions on them.
//
// A [Manager] needs a compute backend and a store. [Manager.Put] declares a
// group and returns a [Group]; [Manager.Run] does the background work.
//
// Capacity arrives in two ways. [Group.SetDesired] returns at once, and the
// group then launches across its zones, types and markets, backing off from
// whatever fails. [Group.Launch] asks the provider now, and returns instance
// IDs or the reasons that there are none; its token makes it safe to repeat.
// Either way the intent is stored first, so a crash leaks nothing and launches
// nothing twice.
//
// An instance then moves through these states:
//
//	Pending → AwaitingLaunchHooks → InService → AwaitingTerminateHooks → Terminating
//	   ↑              ↓                 ↕
//	   └─────────── Warmed           Standby
//
// A [Hook] holds it on the way in or out, for a Go function or a later call to
// answer. The manager is an inventory of its instances, so a launch hook can
// have associations configure a machine before it serves.
//
// Dead and unhealthy instances are replaced. So, gradually, are those that are
// too old, in a crowded zone or market, about to be interrupted, or outdated by
// a [Refresh]. None of these, nor scale-in, takes an instance that is protected
// or has a session, and a health check that fails most of a group is not
// believed. [Group.Attach] and [Group.Detach] move running machines in and out.
//
// A [Pool] is a group that is sized in sessions. [Pool.Acquire] gives a session
// a slot on an instance, and [Pool.Release] gives it back. Groups and pools can
// both be driven by package scaling.
package fleet
