package awsdoc

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/fleetkit/fleetkit/internal/document"
	"github.com/fleetkit/fleetkit/scaling"
)

const (
	groupTrackingField = "TargetTrackingConfiguration"
	groupActionsField  = "ScheduledUpdateGroupActions"
	// groupService is what a policy's ARN has in place of a service's name.
	groupService = "autoScalingGroupName"
)

// The fields that tell EC2 Auto Scaling's documents from Application Auto Scaling's.
var (
	groupPolicyMarks = []string{"AutoScalingGroupName", groupTrackingField, "AdjustmentType"}
	groupActionMarks = []string{"AutoScalingGroupName", "Recurrence", "MinSize", "MaxSize", "DesiredCapacity"}
)

// groupPolicy is what a policy of EC2 Auto Scaling leaves until its group is known.
type groupPolicy struct {
	disabled bool
	// needsWarmup and needsCooldown say that it takes the group's default.
	needsWarmup, needsCooldown bool
}

// groupDefaults is a group's place in Specs.Groups, and what its policies inherit.
type groupDefaults struct {
	index            int
	warmup, cooldown *value
}

// groupResource returns the resource of the named group, or that of fragments.
func (r *reader) groupResource(name string, at *value) *resource {
	if name == "" {
		return r.resource(resourceKey{}, at)
	}
	return r.resource(resourceKey{service: groupService, id: name}, at)
}

// groupPolicy reads the input of EC2 Auto Scaling's PutScalingPolicy, or its
// description. A warm-up becomes the cooldown of a scale-out: in both, capacity
// that was just added counts toward the next one.
func (r *reader) groupPolicy(v *value) {
	res, name := r.groupResource(v.Get("AutoScalingGroupName").Text(), v), v.Get("PolicyName").Required().Text()
	tracked, warmup, enabled := v.Get(groupTrackingField), v.Get("EstimatedInstanceWarmup"), v.Get("Enabled")
	kind := document.OneOf(supported(v.Get("PolicyType"), "PredictiveScaling"),
		map[string]string{"SimpleScaling": "simple", "StepScaling": "step", "TargetTrackingScaling": "tracking"})
	refuse(v, "PredictiveScalingConfiguration")
	v.Skip("PolicyARN", "Alarms")

	var policy scaling.Policy
	pending := groupPolicy{disabled: !enabled.Blank() && !enabled.Bool(), needsWarmup: warmup.Blank()}
	switch {
	case kind == "tracking" || kind == "" && !tracked.Blank():
		p := r.tracking(tracked.Required(), name, res.key.id)
		p.OutCooldown, p.InCooldown = cooldown(warmup), scaling.NoCooldown
		policy = p
		r.ofOtherType(v, "AdjustmentType", "ScalingAdjustment", "StepAdjustments", "MetricAggregationType", "Cooldown", "MinAdjustmentMagnitude", "MinAdjustmentStep")
	case kind == "step" || kind == "" && !v.Get("StepAdjustments").Blank():
		p := stepped(v, name)
		p.MinChange, p.Cooldown = minChange(v), cooldown(warmup)
		if p.Adjustment != scaling.ToExactly && !slices.ContainsFunc(p.Steps, func(s scaling.Step) bool { return s.Amount > 0 }) {
			p.Cooldown, pending.needsWarmup = scaling.NoCooldown, false // Nothing warms up after a scale-in.
		}
		policy = p
		r.ofOtherType(v, groupTrackingField, "ScalingAdjustment", "Cooldown")
	default:
		policy = simple(v, name)
		pending.needsWarmup, pending.needsCooldown = false, v.Get("Cooldown").Blank()
		r.ofOtherType(v, groupTrackingField, "StepAdjustments", "MetricAggregationType", "EstimatedInstanceWarmup")
	}
	failField(v, policy.Validate(), map[string]string{
		"Steps": "ScalingAdjustment", "MinChange": "MinAdjustmentMagnitude", "Cooldown": "Cooldown", "OutCooldown": "EstimatedInstanceWarmup",
	})

	res.groupPolicies[name] = pending
	if pending.disabled {
		r.note(v.Get("PolicyName"), "the policy "+name+" is not enabled")
		return
	}
	r.addPolicy(v, res, policy)
}

func (r *reader) ofOtherType(v *value, fields ...string) {
	for _, name := range fields {
		if field := v.Get(name); !field.Unfilled() {
			r.note(field, "the policy is of another type")
		}
	}
}

// simple reads a simple scaling policy, which takes one step whatever the metric.
func simple(v *value, name string) scaling.Stepped {
	amount := v.Get("ScalingAdjustment").Required().Int(math.MinInt32, math.MaxInt32)
	return scaling.Stepped{
		Name:       name,
		Adjustment: document.OneOf(v.Get("AdjustmentType").Required(), adjustments),
		Steps:      []scaling.Step{{Upper: scaling.At(0), Amount: amount}, {Lower: scaling.At(0), Amount: amount}},
		MinChange:  minChange(v),
		Cooldown:   cooldown(v.Get("Cooldown")),
	}
}

// minChange also reads the field under its older name.
func minChange(v *value) int {
	return cmp.Or(count(v.Get("MinAdjustmentMagnitude")), count(v.Get("MinAdjustmentStep")))
}

var groupActionNames = map[string]string{
	"Schedules.Name": "ScheduledActionName", "Schedules.Schedule": "Recurrence", "Schedules.TimeZone": "TimeZone", "Schedules.EndTime": "EndTime",
	"Schedules.Min": "MinSize", "Schedules.Max": "MaxSize", "Schedules.Desired": "DesiredCapacity",
}

// groupAction reads the input of PutScheduledUpdateGroupAction, or its description.
func (r *reader) groupAction(v *value) {
	group := cmp.Or(v.Get("AutoScalingGroupName").Text(), v.Enclosing().Peek("AutoScalingGroupName").Text())
	action := scaling.ScheduledAction{
		Name:      v.Get("ScheduledActionName").Required().Text(),
		Schedule:  v.Get("Recurrence").Text(),
		TimeZone:  v.Get("TimeZone").Text(),
		StartTime: cmp.Or(instant(v.Get("StartTime")), instant(v.Get("Time"))), // its older name
		EndTime:   instant(v.Get("EndTime")),
		Min:       bound(v.Get("MinSize")),
		Max:       bound(v.Get("MaxSize")),
		Desired:   bound(v.Get("DesiredCapacity")),
	}
	v.Skip("ScheduledActionARN")
	if action.Schedule == "" {
		if action.StartTime.IsZero() {
			v.Get("StartTime").Fail("is missing, and so is Recurrence")
		}
		// The zone applies only to a recurrence.
		action.Schedule, action.TimeZone = action.StartTime.Format("at(2006-01-02T15:04:05)"), ""
		action.StartTime = action.StartTime.Truncate(time.Second)
	}
	checkPart(v, scaling.Spec{Schedules: []scaling.ScheduledAction{action}}, groupActionNames)
	r.position++
	r.addSchedule(v, r.groupResource(group, v), scheduled{ScheduledAction: action, position: r.position})
}

// resourceFromGroup gives the documents that name no resource to the only group,
// if no other document names any.
func (r *reader) resourceFromGroup() {
	if loose := r.resources[resourceKey{}]; loose != nil && len(r.resources) == 1 && len(r.specs.Groups) == 1 {
		r.groupResource(r.specs.Groups[0].Name, loose.at)
	}
}

// joinGroup gives a resource the bounds and defaults of its group, if that was
// read. A group's own bounds limit its scaler, so they are widened to those that
// its scheduled actions set.
func (r *reader) joinGroup(res *resource) {
	defaults, ok := r.groups[res.key.id]
	if !ok || res.key.service != groupService {
		return
	}
	group := &r.specs.Groups[defaults.index]
	res.bounds = cmp.Or(res.bounds, &bounds{group.Min, group.Max})
	for _, s := range res.schedules {
		if least, ok := s.Min.Value(); ok && int(least) < group.Min {
			group.Min, group.Desired = int(least), max(group.Desired, group.Min)
		}
		if most, ok := s.Max.Value(); ok && int(most) > group.Max {
			group.Max, group.ZeroMax = int(most), false
		}
	}

	for i, policy := range res.spec.Policies {
		pending := res.groupPolicies[policy.Info().Name]
		if !pending.needsWarmup && !pending.needsCooldown {
			continue
		}
		inherited := defaults.cooldown
		if _, has := setting(defaults.warmup); has && pending.needsWarmup {
			inherited = defaults.warmup
		}
		r.withdrawNote(inherited)
		switch p := policy.(type) {
		case scaling.Stepped:
			p.Cooldown = cooldown(inherited)
			res.spec.Policies[i] = p
		case scaling.Tracking:
			p.OutCooldown = cooldown(inherited)
			res.spec.Policies[i] = p
		}
	}
}

// withdrawNote takes back a note about a setting that was applied after all.
func (r *reader) withdrawNote(v *value) {
	r.specs.NotApplied = slices.DeleteFunc(r.specs.NotApplied, func(n Note) bool {
		return n.Source == v.Source() && n.Line == v.Line() && n.Field == v.Path()
	})
}
