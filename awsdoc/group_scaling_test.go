package awsdoc_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/scaling"
)

const webPolicies = `
ScalingPolicies:
- AutoScalingGroupName: web
  PolicyName: cpu
  PolicyType: TargetTrackingScaling
  StepAdjustments: []
  Alarms: []
  Enabled: true
  EstimatedInstanceWarmup: 180
  TargetTrackingConfiguration: {PredefinedMetricSpecification: {PredefinedMetricType: ASGAverageCPUUtilization}, TargetValue: 50}
- {AutoScalingGroupName: web, PolicyName: simple, AdjustmentType: PercentChangeInCapacity, ScalingAdjustment: -10, MinAdjustmentStep: 2}
- AutoScalingGroupName: web
  PolicyName: step
  PolicyType: StepScaling
  AdjustmentType: ChangeInCapacity
  StepAdjustments: [{MetricIntervalLowerBound: 0, ScalingAdjustment: 3}]
- {AutoScalingGroupName: web, PolicyName: unused, AdjustmentType: ExactCapacity, ScalingAdjustment: 0, Enabled: false}
`

func groupAlarm(policy string) string {
	return "{AlarmName: " + policy + ", MetricName: queue, Statistic: Sum, Period: 60, EvaluationPeriods: 1, Threshold: 5, " +
		"ComparisonOperator: GreaterThanThreshold, AlarmActions: ['arn:aws:autoscaling:eu-west-1:1:scalingPolicy:id:autoScalingGroupName/web:policyName/" + policy + "']}"
}

func TestGroupPoliciesJoinTheirGroup(t *testing.T) {
	specs := mustRead(t, webPolicies, "MetricAlarms: ["+groupAlarm("simple")+", "+groupAlarm("step")+", "+groupAlarm("unused")+"]",
		groupBase+"DefaultCooldown: 120\nDefaultInstanceWarmup: 90")
	require.Len(t, specs.Scaling, 1)
	spec := specs.Scaling[0]
	require.NoError(t, spec.Validate())
	assert.Equal(t, []any{"web", 2, 40}, []any{spec.Resource, spec.Min, spec.Max})
	assert.Equal(t, []scaling.Policy{
		scaling.Tracking{
			Name: "cpu", Metric: backend.Metric{Name: "ASGAverageCPUUtilization", Labels: map[string]string{"ResourceId": "web"}},
			Target: 50, OutCooldown: 3 * time.Minute, InCooldown: scaling.NoCooldown,
		},
		scaling.Stepped{
			Name: "simple", Adjustment: scaling.ByPercent, MinChange: 2, Cooldown: 2 * time.Minute,
			Steps: []scaling.Step{{Upper: scaling.At(0), Amount: -10}, {Lower: scaling.At(0), Amount: -10}},
		},
		scaling.Stepped{Name: "step", Adjustment: scaling.ByCount, Cooldown: 90 * time.Second, Steps: []scaling.Step{{Lower: scaling.At(0), Amount: 3}}},
	}, spec.Policies)
	assert.Len(t, spec.Alarms, 2)
	assert.Equal(t, []string{"ScalingPolicies[3].PolicyName", "MetricAlarms[2].AlarmActions[0]", "MetricAlarms[2].AlarmName"}, notApplied(specs))
}

func TestBareConfigurationJoinsTheOnlyGroup(t *testing.T) {
	spec := mustRead(t, groupBase, "{\"TargetValue\": 40, \"PredefinedMetricSpecification\": {\"PredefinedMetricType\": \"ASGAverageCPUUtilization\"}}").Scaling[0]
	assert.Equal(t, "web", spec.Resource)
	assert.NoError(t, spec.Validate())
}

func TestGroupActionsSetBoundsAndCapacity(t *testing.T) {
	specs := mustRead(t, groupBase,
		"AutoScalingGroupName: web\nScheduledActionName: once\nStartTime: 2030-11-11T13:20:00+01:00\nTimeZone: Asia/Tokyo\nMaxSize: 60\nDesiredCapacity: 50",
		"AutoScalingGroupName: web\nScheduledUpdateGroupActions: [{ScheduledActionName: night, Recurrence: 0 22 * * *, TimeZone: Europe/Paris, MinSize: 0, DesiredCapacity: 0}]")
	assert.Equal(t, []scaling.ScheduledAction{
		{Name: "night", Schedule: "0 22 * * *", TimeZone: "Europe/Paris", Min: scaling.At(0), Desired: scaling.At(0)},
		{Name: "once", Schedule: "at(2030-11-11T12:20:00)", StartTime: time.Date(2030, 11, 11, 12, 20, 0, 0, time.UTC), Max: scaling.At(60), Desired: scaling.At(50)},
	}, specs.Scaling[0].Schedules)

	spec, group := specs.Scaling[0], specs.Groups[0]
	assert.Equal(t, []int{2, 40}, []int{spec.Min, spec.Max})
	assert.Equal(t, []int{0, 2, 60}, []int{group.Min, group.Desired, group.Max}, "the group leaves room for its actions")
	assert.NoError(t, group.Validate())
}

func TestBadGroupScalingIsRefusedByField(t *testing.T) {
	assertRefused(t, "AutoScalingGroupName: web\n", map[string]string{
		"ScheduledActionName: a\nMinSize: 1":                                            "StartTime: is missing, and so is Recurrence",
		"ScheduledActionName: a\nRecurrence: daily\nMinSize: 1":                         "Recurrence:",
		"ScheduledActionName: a\nRecurrence: 0 8 * * *\nMaxSize: 1\nDesiredCapacity: 2": "DesiredCapacity: 2 is above Max",
		"PolicyName: a\nAdjustmentType: ChangeInCapacity":                               "ScalingAdjustment: is missing",
		"PolicyName: a\nAdjustmentType: ExactCapacity\nScalingAdjustment: -1":           "ScalingAdjustment:",
		"PolicyName: a\nPolicyType: TargetTrackingScaling":                              "TargetTrackingConfiguration: is missing",
	})
	assertRefused(t, "AutoScalingGroupName: web\nPolicyName: a\n", map[string]string{
		"PolicyType: PredictiveScaling\nPredictiveScalingConfiguration: {Mode: ForecastOnly}":                "PredictiveScaling",
		"TargetTrackingConfiguration: {TargetValue: 1, CustomizedMetricSpecification: {Metrics: [{Id: a}]}}": "Metrics",
	}, errors.ErrUnsupported)
}
