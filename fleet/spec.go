package fleet

import (
	"time"

	"github.com/fleetkit/fleetkit/backend"
)

// Spec declares a group. Only Name and Max are required. Sizes are in units of
// weight, which are instances unless [InstanceType.Weight] says otherwise.
type Spec struct {
	// Name is 1 to 255 bytes of printable text, without a colon.
	// Groups and pools share one set of names.
	Name string
	// Generation, if set, makes Put ignore a spec older than the stored one.
	Generation int64 `json:",omitzero"`

	// Min and Max bound the desired capacity. Moving one past it drags it along.
	Min, Max int
	// ZeroMax confirms that a Max of zero is meant. Without it that is refused,
	// because a forgotten Max would terminate every instance.
	ZeroMax bool `json:",omitzero"`
	// Desired sets the desired capacity when the group is created, and again
	// whenever it differs from the last one declared. Zero declares nothing: a
	// new group then starts at Min.
	Desired int `json:",omitzero"`

	// Template is what instances are made from. A new one affects later
	// launches only; [Group.StartRefresh] replaces what is running.
	Template backend.Template `json:",omitzero"`
	// LegacyTemplate marks Template as a legacy launch configuration. The
	// group scales in the background but refuses [Group.Launch].
	LegacyTemplate bool `json:",omitzero"`
	// Types lists up to 40 acceptable instance types, most preferred first.
	// The default leaves the type to Template.
	Types []InstanceType `json:",omitempty"`
	// Markets divides capacity between on-demand and spot. The default is all
	// on-demand.
	Markets Markets `json:",omitzero"`
	// Tags go on every instance: at most 100, with keys of up to 255 bytes and
	// values of up to 1,024. Keys may not start with "fleetkit-". A
	// [backend.LaunchChecker] applies the provider's own limits too.
	Tags map[string]string `json:",omitempty"`

	// Zones lists where instances may go. The default is one unnamed zone.
	Zones []string `json:",omitempty"`
	// Subnets narrows the zones. Unless the backend is a
	// [backend.SubnetMapper], background launches use Zones alone if there are
	// any, and otherwise treat each subnet as a zone.
	Subnets []string `json:",omitempty"`
	// Balance defaults to [BalanceBestEffort].
	Balance Balance `json:",omitzero"`
	// Budget has the group share a limit with others. The default is none.
	Budget BudgetShare `json:",omitzero"`

	// Hooks hold instances on their way in and out of service. At most 50.
	Hooks []Hook `json:",omitempty"`
	// BootTimeout is how long an instance has to reach [backend.Running] before it
	// is replaced. The default is 15 minutes. One that takes twice as long as the
	// slowest recent boot, plus a minute, is made up for sooner, as is one whose
	// zone alone cannot be looked up. It keeps its time unless its place is needed.
	BootTimeout time.Duration `json:",omitzero"`
	// HealthGrace is how long after entering service an instance may be
	// impaired, or fail its probe, and not be replaced for it. It does not apply
	// to one that is not running.
	HealthGrace time.Duration `json:",omitzero"`
	// Probe checks the instances in service. The default is none.
	Probe *Probe `json:",omitzero"`
	// Warmup is how long after entering service a replacement must last before
	// the next one begins.
	Warmup time.Duration `json:",omitzero"`

	// TerminationPolicies choose what scale-in removes, each breaking the ties of
	// the one before. The default is [TerminateDefault].
	//
	// Before them, scale-in prefers in turn: instances that fail a health check, a
	// market that is over its share, a pool's booting instances, the fullest zone,
	// and instances that are draining or outdated. It never goes below the desired
	// capacity. With weights it keeps the on-demand base, and keeps light instances
	// until the heavy one that displaces them serves.
	TerminationPolicies []TerminationPolicy `json:",omitempty"`
	// TerminationFunc names an entry of [Config.TerminationFuncs], which is
	// asked first. TerminationPolicies then order the instances that it names.
	TerminationFunc string `json:",omitzero"`
	// ProtectNewInstances protects each instance as it enters service.
	ProtectNewInstances bool `json:",omitzero"`
	// DeletionProtection limits [Manager.Delete]. The default is no limit.
	DeletionProtection DeletionProtection `json:",omitzero"`

	// Maintenance bounds capacity while instances are replaced. If it is nil, moves
	// between zones and markets launch first, and other replacements terminate and
	// launch together. A pool launches first where it has room, except to replace an
	// unhealthy instance. Under a budget or a quota, the pace follows the size that
	// the group can reach.
	Maintenance *HealthyRange `json:",omitzero"`
	// MaxLifetime replaces instances of this age, one at a time, or a tenth at a
	// time once they are overdue by an hour or a 24th of it. It is zero, for no
	// limit, or at least a second.
	MaxLifetime time.Duration `json:",omitzero"`
	// ReplaceOnNotice launches a replacement as soon as the provider warns of an
	// interruption, instead of after the loss. It needs a
	// [backend.InterruptionSource]. An instance with a notice takes no new sessions
	// until that has been gone for 3 minutes, plus the backend's staleness.
	ReplaceOnNotice bool `json:",omitzero"`
	// WarmPool keeps prepared instances beside the group. It excludes weights,
	// spot capacity and [Group.Launch].
	WarmPool *WarmPool `json:",omitzero"`

	// Suspended lists the processes that are switched off. Like Desired, it is
	// applied only when it differs from the last one declared.
	Suspended []Process `json:",omitempty"`
}

// InstanceType is one kind of machine that a group may launch.
type InstanceType struct {
	Name string
	// Weight is the capacity that one instance counts for, from 1 to 999. Give
	// it for all types or none. An edit applies to running instances too.
	Weight int `json:",omitzero"`
	// Template, if set, is used for this type in place of the group's.
	Template backend.Template `json:",omitzero"`
}

// Markets divides a group between on-demand and spot capacity. A changed split
// replaces instances gradually; a changed strategy affects later launches only.
type Markets struct {
	// OnDemandBase is the capacity that is always on-demand. It launches first.
	OnDemandBase int `json:",omitzero"`
	// SpotPercent is the share of the rest that is spot, rounded down.
	SpotPercent int `json:",omitzero"`
	// OnDemandStrategy is [backend.Prioritized], the default, or
	// [backend.LowestPrice].
	OnDemandStrategy backend.Strategy `json:",omitzero"`
	// SpotStrategy is any strategy but [backend.Prioritized]. The default is
	// [backend.LowestPrice].
	SpotStrategy backend.Strategy `json:",omitzero"`
	// SpotPools is how many of each zone's cheapest types
	// [backend.LowestPrice] spreads over, up to 20. The default is 2.
	SpotPools int `json:",omitzero"`
	// SpotMaxPrice caps the hourly price per unit of weight. Zero is no cap.
	SpotMaxPrice float64 `json:",omitzero"`
	// SpotFallback launches on-demand capacity while no spot is to be had, and
	// moves back once it is. It needs a SpotPercent.
	SpotFallback bool `json:",omitzero"`
}

// HealthyRange bounds capacity during replacements, in percent of the desired
// capacity. The floor rounds up and the ceiling down, and one replacement at a
// time is always allowed.
type HealthyRange struct {
	// MinPercent, from 0 to 100, must stay in service.
	MinPercent int
	// MaxPercent, from 100 to 200 and at most 100 above MinPercent, may exist.
	// Zero means 100. They differ only when the floor leaves no room: 100 then
	// launches first, and zero terminates and launches together. In a pool, zero
	// leaves room for each batch to launch first.
	MaxPercent int `json:",omitzero"`
}

// WarmPool keeps instances that have booted and passed their launch hooks
// outside the desired capacity, and uses them before launching new ones. Its
// size is MaxPrepared less the desired capacity, and at least Min. One that is
// needed while it boots goes straight into service and passes the hooks once;
// one that hooks are holding skips the stop. One that is stopping is waited for,
// and one that should be stopped but is found running is stopped again. Time in
// the warm pool does not count towards [Spec.MaxLifetime].
type WarmPool struct {
	Min int `json:",omitzero"`
	// MaxPrepared defaults to the group's Max.
	MaxPrepared int `json:",omitzero"`
	// Running keeps the instances running. By default they are stopped, which
	// needs a [backend.Stopper]. A change applies to those that enter afterwards.
	Running bool `json:",omitzero"`
}

// Probe is a liveness check that the host supplies. An instance takes no new
// sessions from its first failure until its next success, and is replaced like
// an impaired one once it has failed for Tolerance.
type Probe struct {
	// Func names an entry of [Config.Probes].
	Func string
	// Interval is the time between probes of an instance, from 100 milliseconds
	// to an hour. The default is 10 seconds.
	Interval time.Duration `json:",omitzero"`
	// Timeout limits one probe. The default is 5 seconds.
	Timeout time.Duration `json:",omitzero"`
	// Tolerance defaults to a minute, and counts from the end of
	// [Spec.HealthGrace]. At least two probes must fail, however short it is.
	Tolerance time.Duration `json:",omitzero"`
}

// Hook holds each instance at a transition until it is answered, by a function
// or by [Group.CompleteHook]. The hooks of one transition run in parallel.
//
// The instances that hooks are holding follow an edit: a hook that is taken out
// of the spec lets go of them, and one that is added holds them too.
type Hook struct {
	// Name is unique within the group.
	Name string
	// On defaults to [OnLaunch].
	On Transition `json:",omitzero"`
	// Func names an entry of [Config.Hooks]. Without it the hook waits for
	// [Group.CompleteHook].
	Func string `json:",omitzero"`
	// Args is for the function to read, such as the associations to apply.
	Args []string `json:",omitempty"`
	// Timeout is the longest wait without a [Group.Heartbeat], from 1 millisecond
	// to 2 hours. The default is 1 hour. Heartbeats extend the wait to at most
	// 100 times this, or 48 hours.
	Timeout time.Duration `json:",omitzero"`
	// OnTimeout is [Abandon], the default, or [Continue].
	OnTimeout HookResult `json:",omitzero"`
}
