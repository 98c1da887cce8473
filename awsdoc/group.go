package awsdoc

import (
	"strings"
	"time"

	"github.com/fleetkit/fleetkit/fleet"
	"github.com/fleetkit/fleetkit/internal/document"
)

var groupNames = map[string]string{
	"Name": "AutoScalingGroupName", "Min": "MinSize", "Max": "MaxSize", "Desired": "DesiredCapacity",
	"Types": "MixedInstancesPolicy.LaunchTemplate.Overrides", "Markets": "MixedInstancesPolicy.InstancesDistribution",
	"Tags": "Tags", "Zones": "AvailabilityZones", "Subnets": "VPCZoneIdentifier", "Hooks": "LifecycleHookSpecificationList",
	"Maintenance": "InstanceMaintenancePolicy", "MaxLifetime": "MaxInstanceLifetime", "WarmPool": "WarmPoolConfiguration",
	"Maintenance.MinPercent": "InstanceMaintenancePolicy.MinHealthyPercentage",
	"Maintenance.MaxPercent": "InstanceMaintenancePolicy.MaxHealthyPercentage",
}

var (
	balances = map[string]fleet.Balance{"balanced-best-effort": "", "balanced-only": fleet.BalanceStrict}

	deletionProtections = map[string]fleet.DeletionProtection{
		"none": "", "prevent-force-deletion": fleet.PreventForcedDeletion, "prevent-all-deletion": fleet.PreventDeletion,
	}
	terminationPolicies = map[string]fleet.TerminationPolicy{
		"Default": fleet.TerminateDefault, "AllocationStrategy": fleet.TerminateWorstAllocation,
		"OldestLaunchTemplate": fleet.TerminateOldestTemplate,
		"NewestInstance":       fleet.TerminateNewest, "OldestInstance": fleet.TerminateOldest,
	}
	processes = map[string]fleet.Process{
		"Launch": fleet.ProcessLaunch, "Terminate": fleet.ProcessTerminate, "AZRebalance": fleet.ProcessRebalance,
		"HealthCheck": fleet.ProcessHealthCheck, "ReplaceUnhealthy": fleet.ProcessReplaceUnhealthy,
		"InstanceRefresh": fleet.ProcessRefresh, "AlarmNotification": fleet.ProcessPolicies,
		"ScheduledActions": fleet.ProcessSchedules, "AddToLoadBalancer": "", "RemoveFromLoadBalancerLowPriority": "",
	}
	transitions = map[string]fleet.Transition{
		"autoscaling:EC2_INSTANCE_LAUNCHING": fleet.OnLaunch, "autoscaling:EC2_INSTANCE_TERMINATING": fleet.OnTerminate,
	}
	hookResults = map[string]fleet.HookResult{"ABANDON": fleet.Abandon, "CONTINUE": fleet.Continue}
)

// group reads the input of CreateAutoScalingGroup, or its description.
func (r *reader) group(v *value) {
	warmup, _ := setting(v.Get("DefaultInstanceWarmup"))
	distribution := v.Get("AvailabilityZoneDistribution").Get("CapacityDistributionStrategy")
	spec := fleet.Spec{
		Name:                v.Get("AutoScalingGroupName").Required().Text(),
		Min:                 count(v.Get("MinSize").Required()),
		Max:                 count(v.Get("MaxSize").Required()),
		Tags:                r.instanceTags(v.Get("Tags")),
		Zones:               names(v.Get("AvailabilityZones")),
		Subnets:             split(v.Get("VPCZoneIdentifier")),
		Balance:             document.OneOf(supported(distribution, "reservations-then-balanced"), balances),
		Hooks:               r.hooks(v.Get("LifecycleHookSpecificationList")),
		HealthGrace:         seconds(v.Get("HealthCheckGracePeriod")),
		Warmup:              time.Duration(warmup) * time.Second,
		ProtectNewInstances: v.Get("NewInstancesProtectedFromScaleIn").Bool(),
		DeletionProtection:  document.OneOf(v.Get("DeletionProtection"), deletionProtections),
		Maintenance:         maintenance(v.Get("InstanceMaintenancePolicy")),
		MaxLifetime:         maxLifetime(v.Get("MaxInstanceLifetime")),
		ReplaceOnNotice:     v.Get("CapacityRebalance").Bool(),
		WarmPool:            r.warmPool(v.Get("WarmPoolConfiguration")),
		Suspended:           r.suspended(v.Get("SuspendedProcesses")),
	}
	spec.ZeroMax = spec.Max == 0
	spec.Desired = v.Get("DesiredCapacity").Int(min(spec.Min, spec.Max), max(spec.Min, spec.Max))
	if ids := names(v.Get("AvailabilityZoneIds")); spec.Zones == nil {
		spec.Zones = ids // a description has both, for the same zones
	}
	launchSource(v, &spec)
	termination(v.Get("TerminationPolicies"), &spec)
	r.otherGroupFields(v)

	failField(v, spec.Validate(), groupNames)
	if r.first(v, identity{kind: "group", name: spec.Name}, spec) {
		r.groups[spec.Name] = groupDefaults{len(r.specs.Groups), v.Get("DefaultInstanceWarmup"), v.Get("DefaultCooldown")}
		r.specs.Groups = append(r.specs.Groups, spec)
	}
}

// maxLifetime keeps AWS's limits, which the Go API does not have. Zero is none.
func maxLifetime(v *value) time.Duration {
	const day = 24 * 60 * 60
	if count(v) == 0 {
		return 0
	}
	return time.Duration(v.Int(day, 365*day)) * time.Second
}

// otherGroupFields accounts for the fields that set nothing in a spec.
func (r *reader) otherGroupFields(v *value) {
	const defaultCooldown = 300
	document.OneOf(supported(v.Get("DesiredCapacityType"), "vcpu", "memory-mib"), map[string]bool{"units": true})
	abandoned := v.Get("InstanceLifecyclePolicy").Get("RetentionTriggers").Get("TerminateHookAbandon")
	document.OneOf(supported(abandoned, "retain"), map[string]bool{"terminate": true})
	if cooldown := v.Get("DefaultCooldown"); !cooldown.Blank() && count(cooldown) != defaultCooldown {
		r.note(cooldown, "no policy of the group in these documents takes its cooldown from it")
	}
	if checks := v.Get("HealthCheckType"); !checks.Blank() && checks.Text() != "EC2" {
		r.note(checks, "health comes from the compute backend, or from the host")
	}
	r.awsOnly(v, "LoadBalancerNames", "TargetGroupARNs", "TrafficSources", "PlacementGroup", "ServiceLinkedRoleARN",
		"CapacityReservationSpecification", "AvailabilityZoneImpairmentPolicy", "SkipZonalShiftValidation",
		"Operator", "Context", "EnabledMetrics")
	v.Skip("AutoScalingGroupARN", "CreatedTime", "Instances", "PredictedCapacity", "Status", "WarmPoolSize")
}

func (r *reader) instanceTags(v *value) map[string]string {
	var tags map[string]string
	for _, tag := range v.Items() {
		key, val, propagate := tag.Get("Key"), tag.Get("Value"), tag.Get("PropagateAtLaunch")
		tag.Skip("ResourceId", "ResourceType")
		switch {
		case key.Blank() && val.Blank():
		case !propagate.Blank() && !propagate.Bool():
			r.note(tag, "it is not propagated to instances, and a group has no tags of its own")
		case strings.HasPrefix(key.Text(), "aws:"):
			r.note(tag, "only AWS may set this tag")
		default:
			tags = put(tags, key, val)
		}
	}
	return tags
}

func (r *reader) hooks(v *value) []fleet.Hook {
	var hooks []fleet.Hook
	for _, h := range v.Items() {
		if h.Unfilled() {
			continue
		}
		hooks = append(hooks, fleet.Hook{
			Name:      h.Get("LifecycleHookName").Required().Text(),
			On:        document.OneOf(h.Get("LifecycleTransition").Required(), transitions),
			OnTimeout: document.OneOf(h.Get("DefaultResult"), hookResults),
		})
		if timeout := h.Get("HeartbeatTimeout"); count(timeout) != 0 {
			hooks[len(hooks)-1].Timeout = time.Duration(timeout.Int(30, 7200)) * time.Second
		}
		r.awsOnly(h, "NotificationTargetARN", "NotificationMetadata", "RoleARN")
		h.Skip("AutoScalingGroupName", "GlobalTimeout") // as describe-lifecycle-hooks prints it
	}
	return hooks
}

func termination(v *value, spec *fleet.Spec) {
	for i, policy := range v.Entries() {
		switch {
		case !strings.HasPrefix(policy.Text(), "arn:"):
			supported(policy, "OldestLaunchConfiguration", "ClosestToNextInstanceHour")
			spec.TerminationPolicies = append(spec.TerminationPolicies, document.OneOf(policy, terminationPolicies))
		case i == 0:
			spec.TerminationFunc = policy.Text()
		default:
			policy.Fail("a function must come first in the list")
		}
	}
}

func maintenance(v *value) *fleet.HealthyRange {
	low, hasLow := setting(v.Get("MinHealthyPercentage"))
	high, hasHigh := setting(v.Get("MaxHealthyPercentage"))
	switch {
	case hasLow != hasHigh:
		v.Fail("needs both MinHealthyPercentage and MaxHealthyPercentage, or neither")
	case low > 0 || high > 0: // two zeros are a skeleton's
		return &fleet.HealthyRange{MinPercent: low, MaxPercent: v.Get("MaxHealthyPercentage").Int(100, 200)}
	}
	return nil
}

func (r *reader) warmPool(v *value) *fleet.WarmPool {
	prepared, limited := setting(v.Get("MaxGroupPreparedCapacity"))
	pool := &fleet.WarmPool{
		Min:         count(v.Get("MinSize")),
		MaxPrepared: prepared,
		Running:     document.OneOf(supported(v.Get("PoolState"), "Hibernated"), map[string]bool{"Stopped": false, "Running": true}),
	}
	if reuse := v.Get("InstanceReusePolicy").Get("ReuseOnScaleIn"); reuse.Bool() {
		lacking(reuse)
	}
	v.Skip("Status")
	switch {
	case v.Blank():
		return nil
	case limited && prepared == 0 && pool.Min == 0:
		r.note(v, "a warm pool of no size is left out")
		return nil
	case limited && prepared == 0:
		pool.MaxPrepared = pool.Min // the same size, where zero would mean the group's Max
	}
	return pool
}

func (r *reader) suspended(v *value) []fleet.Process {
	var list []fleet.Process
	for _, entry := range v.Entries() {
		entry.Skip("SuspensionReason")
		if process := document.OneOf(entry.Get("ProcessName").Required(), processes); process != "" {
			list = append(list, process)
		} else {
			r.note(entry, "a group has no load balancers")
		}
	}
	return list
}
