package fleet

import (
	"cmp"
	"maps"
	"time"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/fleet/internal/plan"
	"github.com/fleetkit/fleetkit/target"
)

// State is where an instance is in its life. Each value is the name in lower case
// with hyphens, such as "awaiting-launch-hooks".
type State = plan.State

// The states of an instance.
const (
	// Pending has an ID and is booting.
	Pending State = plan.Pending
	// AwaitingLaunchHooks is running, and held by [OnLaunch] hooks.
	AwaitingLaunchHooks State = plan.LaunchHooks
	// Warmed is in the warm pool. It leaves by way of Pending.
	Warmed State = plan.Warmed
	// InService is ready for work.
	InService State = plan.InService
	// Standby is out of service, and stays until a caller returns or terminates it.
	Standby State = plan.Standby
	// AwaitingTerminateHooks is leaving, and held by [OnTerminate] hooks.
	AwaitingTerminateHooks State = plan.TerminateHooks
	// Terminating lasts until the provider confirms the end.
	Terminating State = plan.Terminating
	// Terminated appears only in events: the group has forgotten the instance.
	Terminated State = plan.Terminated
	// Lost means that the provider no longer knows the instance. It is replaced but
	// not terminated, and rejoins if it turns up in a week. It is listed only by an
	// [InstanceFilter] that asks for it. An instance is lost once look-ups have
	// missed it for a minute, or for five if the whole group has vanished. It
	// rejoins with its sessions, which can take a pool past its limit for a time.
	Lost State = plan.Lost
	// Detached means that a caller took the instance out of the group. It is
	// listed in the same way, for two weeks.
	Detached State = plan.Detached
)

// Instance is a machine as its group sees it.
type Instance struct {
	ID    string
	Group string
	State State
	// Since is when it entered State.
	Since time.Time
	// Launched is when it was launched or, if later, taken from the warm pool.
	// [Spec.MaxLifetime] counts from then.
	Launched time.Time
	// Token is that of the synchronous launch that made it, if one did.
	Token string

	Zone   string
	Subnet string
	Type   string
	Market backend.Market
	// Template holds the ID and version that it was made from, without data.
	Template backend.Template
	// Weight is the capacity that it counts for.
	Weight int
	// Address may be empty until it runs.
	Address string

	// Warm reports that it is in the warm pool, or on its way there. One that
	// service takes from the hooks on that way stays so until they have answered.
	Warm bool
	// Protected keeps it from every voluntary removal.
	Protected bool
	// Unhealthy reports that it is due for replacement as such.
	Unhealthy bool
	// HealthProblem says which health check it is failing, if any.
	HealthProblem string
	// Draining reports that it is cordoned, failing a health check or due for
	// removal, and so takes no new sessions.
	Draining bool
	Cordoned bool
	// Sessions counts the sessions that it is serving.
	Sessions int
	// Hooks names the hooks that are holding it.
	Hooks []string
	// Reason says why it was launched or, once it is in standby or due to go, why
	// that is. Actor is the caller who asked for that, if one with a name did.
	Reason, Actor string

	// Node is the instance as an inventory lists it.
	Node target.Node
}

// instance describes a member. Neither it nor a stored spec ever changes, so
// this needs no hold on the model.
func (s *Spec) instance(m *plan.Member) Instance {
	instance := Instance{
		ID: m.ID, Group: s.Name, State: m.State, Since: m.Since, Launched: m.Launched, Token: m.Call,
		Zone: m.Location(), Subnet: m.Subnet, Type: m.Type, Market: m.Market, Weight: m.Weight, Address: m.Address,
		Template: backend.Template{ID: m.Template.ID, Version: m.Template.Version},
		Warm:     m.ForWarmPool(), Protected: m.Protected, Unhealthy: m.Unhealthy || m.Failed != "", Draining: m.Draining(),
		Sessions: m.Sessions, Reason: cmp.Or(m.Failed, m.RetiringCause(), m.Cause), Actor: m.Actor,
		HealthProblem: m.HealthProblem(), Cordoned: m.Cordoned, Node: nodeOf(m, s.nodeTags(m.Location())),
	}
	for _, w := range m.Waits {
		instance.Hooks = append(instance.Hooks, w.Hook)
	}
	return instance
}

func (s *Spec) instances(members []*plan.Member) []Instance {
	instances := make([]Instance, len(members))
	for i, m := range members {
		instances[i] = s.instance(m)
	}
	return instances
}

func nodeOf(m *plan.Member, tags map[string]string) target.Node {
	return target.Node{ID: m.ID, Tags: tags, Type: m.Type, Address: m.Address, Offline: !m.Reachable()}
}

func (s *Spec) nodeTags(zone string) map[string]string {
	tags := map[string]string{TagGroup: s.Name}
	maps.Copy(tags, s.Tags)
	if zone != "" {
		tags[TagZone] = zone
	}
	return tags
}
