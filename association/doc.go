// Package association keeps a document applied to a set of nodes: once or on a
// schedule, a bounded number at a time, and stopping when too many fail.
//
// A [Spec] names the document, the target and the controls. [Manager.Put]
// stores it, and [Manager.Run] does the rest:
//
//   - An [Execution] is one rollout. It resolves the target, and then gives each
//     node a turn, in a sliding window. Every node reaches one final [NodeState].
//   - Creating or changing a spec, a scheduled time and [Manager.Start] each
//     start an execution over all targets, with a new error budget. Executions of
//     one association never overlap.
//   - Until the next of those, each node runs once. A node that joins the target,
//     or comes back online, runs in a small execution of its own, under the same
//     cap and what is left of the same budget.
//   - A node runs one document, or a list of [Step] values under one slot. A [Wave]
//     must pass before the nodes after it start.
//   - [Manager.Pause], [Manager.Approve], [Manager.Cancel] and [Manager.Retry]
//     steer a rollout.
//   - [Manager.Apply] runs one node now and waits, so that a new machine can be
//     configured before it serves.
//
// A command is stored before it is sent. So across crashes and replicas the cap
// holds, and no node runs twice in one execution: a command that a crash cut
// off is resumed by its key or, if the executor cannot do that, ends as
// [NodeUnknown] and keeps its slot until its deadline.
//
// Whoever may put a spec can run anything on the nodes that it reaches. The
// manager has no access control of its own.
package association
