package fleet

import "github.com/fleetkit/fleetkit/fleet/internal/plan"

// Balance says what a launch does when the emptiest zone has no capacity.
type Balance string

// The ways of balancing zones.
const (
	// BalanceBestEffort tries another zone, and rebalances later.
	BalanceBestEffort Balance = "best-effort"
	// BalanceStrict keeps trying the same zone.
	BalanceStrict Balance = "strict"
)

// TerminationPolicy is one preference among instances to remove.
type TerminationPolicy = plan.Policy

// The termination policies. Each value is the rest of the name in lower case
// with hyphens, such as "oldest-template".
const (
	// TerminateDefault prefers instances that are not yet in service, and then
	// follows [TerminateWorstAllocation] and [TerminateOldestTemplate].
	TerminateDefault TerminationPolicy = plan.PolicyDefault
	// TerminateWorstAllocation prefers types that the group no longer lists,
	// then those that a strategy which follows the list would launch last.
	TerminateWorstAllocation TerminationPolicy = plan.PolicyWorstAllocation
	// TerminateOldestTemplate prefers another template, then the oldest version.
	TerminateOldestTemplate TerminationPolicy = plan.PolicyOldestTemplate
	// TerminateNewest prefers the instance launched last.
	TerminateNewest TerminationPolicy = plan.PolicyNewest
	// TerminateOldest prefers the instance launched first.
	TerminateOldest TerminationPolicy = plan.PolicyOldest
)

// DeletionProtection says which deletions a group refuses.
type DeletionProtection string

// The levels of deletion protection.
const (
	// PreventForcedDeletion refuses [DeleteOptions.Force].
	PreventForcedDeletion DeletionProtection = "prevent-forced"
	// PreventDeletion refuses every deletion.
	PreventDeletion DeletionProtection = "prevent-all"
)

// Process is a part of a group's background work that can be suspended.
type Process = plan.Process

// The processes. Each value is the rest of the name in lower case with hyphens,
// such as "health-check".
const (
	// ProcessLaunch adds instances. Without it [Group.Launch] is refused, and
	// no replacement begins but that of an unhealthy instance.
	ProcessLaunch Process = plan.ProcessLaunch
	// ProcessTerminate removes instances, to scale in or to replace them.
	// Without it, rebalancing can leave a surplus of a tenth.
	ProcessTerminate Process = plan.ProcessTerminate
	// ProcessRebalance moves instances between zones. Without it, scaling
	// still keeps them balanced.
	ProcessRebalance Process = plan.ProcessRebalance
	// ProcessHealthCheck marks instances as unhealthy if they are stopped or
	// impaired, or fail their probe.
	ProcessHealthCheck Process = plan.ProcessHealthCheck
	// ProcessReplaceUnhealthy replaces the instances so marked.
	ProcessReplaceUnhealthy Process = plan.ProcessReplaceUnhealthy
	// ProcessRefresh advances a refresh. Replacements that have begun go on.
	ProcessRefresh Process = plan.ProcessRefresh
	// ProcessPolicies lets a scaler act on its policies.
	ProcessPolicies Process = plan.ProcessPolicies
	// ProcessSchedules lets a scaler act on its scheduled actions.
	ProcessSchedules Process = "schedules"
)

// Transition is a point in an instance's life at which a [Hook] can hold it.
type Transition string

// The transitions.
const (
	// OnLaunch comes once an instance runs, before it enters service or the
	// warm pool.
	OnLaunch Transition = "launch"
	// OnTerminate comes before an instance is terminated, unless it is already
	// gone or its group is being deleted by force.
	OnTerminate Transition = "terminate"
)

// HookResult is the answer to a [Hook].
type HookResult string

// The answers to a hook.
const (
	// Abandon terminates the instance without waiting for the transition's
	// other hooks. One that was launching is replaced.
	Abandon HookResult = "abandon"
	// Continue lets the instance go on once every hook has said so.
	Continue HookResult = "continue"
	// Refuse says that an instance which the group chose to remove is busy. It
	// returns to service, or to the launch hooks that were holding it, and counts as
	// busy for a minute, doubling to ten. After that the group may choose it again,
	// or give it a session: record work that lasts with [AcquireOptions.Assigned].
	// Nothing can refuse the removal of an instance that is dead, booting or warm,
	// that a caller terminated, or whose group is being deleted.
	Refuse HookResult = "refuse"
)
