// Package scaling sets the capacity of anything that has one: a pool, a group,
// or a plain count of workers.
//
// A [Spec] gives a resource its bounds, policies, alarms and scheduled actions.
// Each [Policy] gives advice, once a minute unless it asks for a shorter period:
//
//   - [ServiceLevel] learns demand, and holds the least capacity that serves a
//     given share of it, or starts that share within a stated wait.
//   - [Tracking] keeps a metric at a target.
//   - [Buffer] keeps spare capacity above demand.
//   - [Stepped] adds or removes an amount while an [Alarm] fires.
//   - A host can write its own, and [During] limits any to recurring hours.
//
// The advice of a [Buffer] or a [ServiceLevel] is a standing rule ([Follow]),
// which a pool applies by itself as each session comes and goes, so that nobody
// waits for the next decision.
//
// The largest capacity asked for wins, within the bounds, which a
// [ScheduledAction] can move. Scaling out needs only one policy. Scaling in
// needs evidence: a full window of real, recent data, and no policy that lacks
// it. Capacity that is still booting counts toward a scale-out. Every decision,
// to hold as well, has a reason that an operator can read.
//
// An [Engine] makes these decisions and does nothing else: it has no I/O and no
// clock. A [Scaler] runs an engine for each stored spec. It stores each change
// before making it, keeps a history of activities, and shares the work among
// replicas. Package replay runs the same engine on recorded demand, to show
// what a spec would have cost.
package scaling
