package awsdoc

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/internal/document"
	"github.com/fleetkit/fleetkit/scaling"
)

const (
	stepField       = "StepScalingPolicyConfiguration"
	trackingField   = "TargetTrackingScalingPolicyConfiguration"
	predictiveField = "PredictiveScalingPolicyConfiguration"
	predefinedField = "PredefinedMetricSpecification"
	customizedField = "CustomizedMetricSpecification"
)

var (
	policyTypes = map[string]string{"StepScaling": stepField, "TargetTrackingScaling": trackingField}

	adjustments = map[string]scaling.Adjustment{
		"ChangeInCapacity": scaling.ByCount, "PercentChangeInCapacity": scaling.ByPercent, "ExactCapacity": scaling.ToExactly,
	}
	stepNames   = map[string]string{"Lower": "MetricIntervalLowerBound", "Upper": "MetricIntervalUpperBound", "Amount": "ScalingAdjustment"}
	policyNames = map[string]string{
		"Steps": "StepAdjustments", "MinChange": "MinAdjustmentMagnitude", "Aggregation": "MetricAggregationType", "Cooldown": "Cooldown",
		"Target": "TargetValue", "InCooldown": "ScaleInCooldown", "OutCooldown": "ScaleOutCooldown",
		"Metric": customizedField, "Total": customizedField,
	}
)

// unnamedPolicy is a bare step configuration.
type unnamedPolicy struct {
	scaling.Stepped
	at *value
}

// policy reads the input of PutScalingPolicy, or its description.
func (r *reader) policy(v *value) {
	if slices.ContainsFunc(groupPolicyMarks, v.Has) {
		r.groupPolicy(v)
		return
	}
	res, name := r.resourceOf(v), v.Get("PolicyName").Required().Text()
	field := document.OneOf(supported(v.Get("PolicyType"), "PredictiveScaling"), policyTypes)
	refuse(v, predictiveField)
	v.Skip("PolicyARN", "CreationTime", "Alarms")

	steps, tracking := v.Get(stepField), v.Get(trackingField)
	var policy scaling.Policy
	unused := tracking
	if field == trackingField || field == "" && steps.Blank() && !tracking.Blank() {
		policy, unused = r.tracking(tracking.Required(), name, res.key.id), steps
	} else {
		policy = stepped(steps.Required(), name)
	}
	if !unused.Unfilled() {
		r.note(unused, "the policy is of the other type")
	}
	r.addPolicy(v, res, policy)
}

func (r *reader) addPolicy(v *value, res *resource, policy scaling.Policy) {
	if r.first(v, identity{res.key, "policy", policy.Info().Name}, policy) {
		res.spec.Policies = append(res.spec.Policies, policy)
	}
}

func (r *reader) bareStepped(v *value) {
	res := r.resource(resourceKey{}, v)
	res.unnamed = append(res.unnamed, unnamedPolicy{stepped(v, ""), v})
}

func (r *reader) bareTracking(v *value) {
	r.addPolicy(v, r.resource(resourceKey{}, v), r.tracking(v, "", ""))
}

func (*reader) barePredictive(v *value) {
	lacking(v.Get("MetricSpecifications"))
	v.Skip("Mode", "SchedulingBufferTime", "MaxCapacityBreachBehavior", "MaxCapacityBuffer")
}

func stepped(v *value, name string) scaling.Stepped {
	p := scaling.Stepped{
		Name:        name,
		Adjustment:  document.OneOf(v.Get("AdjustmentType").Required(), adjustments),
		MinChange:   count(v.Get("MinAdjustmentMagnitude")),
		Aggregation: document.OneOf(v.Get("MetricAggregationType"), statistics),
		Cooldown:    cooldown(v.Get("Cooldown")),
	}
	steps := v.Get("StepAdjustments").Required().Items()
	for _, step := range steps {
		p.Steps = append(p.Steps, scaling.Step{
			Lower:  bound(step.Get("MetricIntervalLowerBound")),
			Upper:  bound(step.Get("MetricIntervalUpperBound")),
			Amount: step.Get("ScalingAdjustment").Required().Int(math.MinInt32, math.MaxInt32),
		})
	}
	err := p.Validate()
	if invalid, ok := errors.AsType[*fleetkit.FieldError](err); ok {
		var i int
		var field string
		if n, _ := fmt.Sscanf(invalid.Field, "Steps[%d].%s", &i, &field); n == 2 {
			steps[i].Get(stepNames[field]).Fail("%w", invalid.Err)
		}
	}
	failField(v, err, policyNames)
	return p
}

func (r *reader) tracking(v *value, name, resourceID string) scaling.Tracking {
	p := scaling.Tracking{
		Name:           name,
		Target:         v.Get("TargetValue").Required().Float(),
		OutCooldown:    cooldown(v.Get("ScaleOutCooldown")),
		InCooldown:     cooldown(v.Get("ScaleInCooldown")),
		DisableScaleIn: v.Get("DisableScaleIn").Bool(),
	}
	predefined, custom := v.Get(predefinedField), v.Get(customizedField)
	switch {
	case predefined.Blank() && custom.Blank():
		v.Fail("needs %s or %s", predefinedField, customizedField)
	case custom.Blank():
		p.Metric = predefinedMetric(predefined, resourceID)
	case predefined.Blank():
		refuse(custom, "Metrics")
		if period := custom.Get("Period"); count(period) != 0 && seconds(period) != time.Minute {
			r.note(period, "a tracking policy reads its metric a minute at a time")
		}
		p.Metric = r.metric(custom)
		p.Statistic = document.OneOf(custom.Get("Statistic").Required(), statistics)
	default:
		custom.Fail("cannot be used with %s", predefinedField)
	}
	failField(v, p.Validate(), policyNames)
	return p
}

// cooldown keeps AWS's zero, which is none, apart from ours, which is the default.
func cooldown(v *value) time.Duration {
	if d := seconds(v); d > 0 || v.Blank() {
		return d
	}
	return scaling.NoCooldown
}
