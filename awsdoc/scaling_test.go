package awsdoc_test

import (
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/awsdoc"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/scaling"
)

const (
	pool      = "ServiceNamespace: workspaces\nResourceId: workspacespool/lab\nScalableDimension: workspaces:workspacespool:"
	poolKey   = pool + "DesiredUserSessions\n"
	poolARN   = "arn:aws:autoscaling:eu-west-1:111122223333:scalingPolicy:0:resource/workspaces/workspacespool/lab:policyName/"
	bareSteps = "AdjustmentType: ChangeInCapacity\nStepAdjustments: [{MetricIntervalLowerBound: 0, ScalingAdjustment: 1}]\n"
	alarmBase = "Namespace: AWS/WorkSpaces\nMetricName: AvailableCapacity\nPeriod: 60\nEvaluationPeriods: 3\nThreshold: 0\nComparisonOperator: LessThanOrEqualToThreshold\n"
)

func alarmOn(name, action string) string {
	return alarmBase + "Statistic: Minimum\nAlarmName: " + name + "\nAlarmActions: ['" + action + "']\n"
}

func stepPolicy(key, name string) string {
	return key + "PolicyName: " + name + "\nStepScalingPolicyConfiguration:\n  " + strings.Replace(bareSteps, "\n", "\n  ", 1)
}

var poolDocuments = []string{
	pool + "desiredCapacity\nMinCapacity: 0\nMaxCapacity: 50",
	poolKey + "SuspendedState: {DynamicScalingInSuspended: true}",
	poolKey + `PolicyName: grow
PolicyType: StepScaling
StepScalingPolicyConfiguration:
  AdjustmentType: PercentChangeInCapacity
  MinAdjustmentMagnitude: 2
  MetricAggregationType: Maximum
  Cooldown: 0
  StepAdjustments:
    - {MetricIntervalUpperBound: 0, ScalingAdjustment: 20}
    - {MetricIntervalLowerBound: "0", ScalingAdjustment: 0}`,
	poolKey + `PolicyName: hold
PolicyType: TargetTrackingScaling
TargetTrackingScalingPolicyConfiguration:
  TargetValue: 70.5
  ScaleInCooldown: 600
  PredefinedMetricSpecification: {PredefinedMetricType: WorkSpacesAverageUserSessionsCapacityUtilization}`,
	alarmOn("full", poolARN+"grow") + "DatapointsToAlarm: 2\nTreatMissingData: notBreaching\nActionsEnabled: false\nDimensions: [{Name: Pool, Value: lab}]",
	poolKey + `ScheduledActionName: night
Schedule: cron(0 20 * * ? *)
Timezone: UTC
StartTime: 1893456000.25
EndTime: "2031-01-01T01:00:00+01:00"
CreationTime: 1700000000
ScalableTargetAction: {MinCapacity: 0}`,
	poolKey + "ScheduledActionName: day\nSchedule: rate(1 day)\nStartTime: 1970-01-01T00:00:00\nCreationTime: 1700000001000\nScalableTargetAction: {MaxCapacity: 9}",
}

func TestScalingDocumentsJoinInAnyOrder(t *testing.T) {
	want := scaling.Spec{
		Resource: "workspacespool/lab", Max: 50, Suspended: scaling.Suspension{ScaleIn: true},
		Policies: []scaling.Policy{
			scaling.Stepped{
				Name: "grow", Adjustment: scaling.ByPercent, MinChange: 2, Aggregation: scaling.Maximum, Cooldown: scaling.NoCooldown,
				Steps: []scaling.Step{{Upper: scaling.At(0), Amount: 20}, {Lower: scaling.At(0)}},
			},
			scaling.Tracking{Name: "hold", Metric: scaling.Utilization(), Target: 70.5, InCooldown: 10 * time.Minute},
		},
		Alarms: []scaling.Alarm{{
			Name: "full", Metric: scaling.Available(), Statistic: scaling.Minimum, Period: time.Minute, Comparison: scaling.AtOrBelow,
			Periods: 3, Breaches: 2, Missing: scaling.MissingGood, Muted: true, OnFiring: []string{"grow"},
		}},
		Schedules: []scaling.ScheduledAction{{
			Name: "night", Schedule: "cron(0 20 * * ? *)", TimeZone: "UTC", Min: scaling.At(0),
			StartTime: time.Date(2030, 1, 1, 0, 0, 0, 250e6, time.UTC), EndTime: time.Date(2031, 1, 1, 0, 0, 0, 0, time.UTC),
		}, {Name: "day", Schedule: "rate(1 day)", Max: scaling.At(9)}},
	}
	require.NoError(t, want.Validate())
	documents, random := slices.Clone(poolDocuments), rand.New(rand.NewPCG(1, 2))
	for range 30 {
		require.Equal(t, awsdoc.Specs{Scaling: []scaling.Spec{want}}, mustRead(t, documents...))
		random.Shuffle(len(documents), func(i, j int) { documents[i], documents[j] = documents[j], documents[i] })
	}
}

func TestZeroMaximumIsNotAMissingOne(t *testing.T) {
	assert.NoError(t, mustRead(t, poolKey+"MinCapacity: 0\nMaxCapacity: 0").Scaling[0].Validate())
	assert.ErrorContains(t, mustRead(t, poolDocuments[3]).Scaling[0].Validate(), "Max: is required")
}

func TestFragmentsJoinTheOnlyResource(t *testing.T) {
	spec := mustRead(t, bareSteps, alarmOn("full", poolARN+"grow"), "MinCapacity: 1\nMaxCapacity: 5").Scaling[0]
	require.NoError(t, spec.Validate())
	assert.Equal(t, "workspacespool/lab", spec.Resource)
	assert.Equal(t, "grow", spec.Policies[0].Info().Name)

	assert.ErrorContains(t, mustRead(t, bareSteps, poolDocuments[0]).Scaling[0].Validate(), "no alarm triggers")
	assert.ErrorContains(t, mustRead(t, alarmOn("full", poolARN+"grow"), poolDocuments[0]).Scaling[0].Validate(), `no stepped policy named "grow"`)

	_, err := read(bareSteps, poolDocuments[0], strings.Replace(poolDocuments[0], "lab", "other", 1))
	assert.ErrorContains(t, err, "names no resource")
}

func TestSeveralBareStepPoliciesAreNamedByTheirFiles(t *testing.T) {
	alarms := alarmOn("a", poolARN+"in") + "---\n" + alarmOn("b", poolARN+"out")
	shrink := strings.Replace(bareSteps, ": 1}", ": -1}", 1)
	_, err := read(alarms, bareSteps, shrink)
	assert.ErrorContains(t, err, "cannot tell which alarm")

	var paths []string
	dir := t.TempDir()
	for name, content := range map[string]string{"alarms.yaml": alarms, "out.yaml": bareSteps, "in.yaml": shrink} {
		paths = append(paths, filepath.Join(dir, name))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	specs, err := awsdoc.ReadFiles(paths...)
	require.NoError(t, err)
	in := specs.Scaling[0].Policies[0].(scaling.Stepped)
	assert.Equal(t, "in", in.Name)
	assert.Equal(t, -1, in.Steps[0].Amount)
}

func TestAlarmsGoToTheResourceOfTheirPolicy(t *testing.T) {
	const table = "ServiceNamespace: dynamodb\nResourceId: table/t\nScalableDimension: dynamodb:table:"
	tableARN := strings.Replace(poolARN, "workspaces/workspacespool/lab", "dynamodb/table/t", 1)
	documents := []string{
		stepPolicy(poolKey, "grow"), stepPolicy(table+"Read\n", "grow"), stepPolicy(table+"Write\n", "write"), poolDocuments[3],
		alarmOn("pool", poolARN+"grow"), alarmOn("reads", tableARN+"grow"), alarmOn("writes", tableARN+"write"),
		alarmOn("page", "arn:aws:sns:eu-west-1:111122223333:page"),
		alarmOn("tracking", poolARN+"hold"), alarmOn("managed", poolARN+"gone:createdBy/0a1b"),
		alarmOn("foreign", strings.Replace(poolARN, "lab", "other", 1)+"grow"),
	}
	specs := mustRead(t, documents...)
	var got []string
	for _, spec := range specs.Scaling {
		for _, alarm := range spec.Alarms {
			got = append(got, spec.Resource+": "+alarm.Name)
		}
	}
	assert.Equal(t, []string{"table/t dynamodb:table:read: reads", "table/t dynamodb:table:write: writes", "workspacespool/lab: pool"}, got)
	assert.Len(t, specs.NotApplied, 8, "four alarms, and the action of each")

	_, err := read(append(documents, alarmOn("vague", ":policyName/grow"))...)
	assert.ErrorContains(t, err, "could belong to any of 2 resources")
}

func TestAlarmsOfAWholeAccountNeedNotBeSupported(t *testing.T) {
	const listing = `
MetricAlarms:
- {AlarmName: errors, Metrics: [{Id: e1}], AlarmActions: ['arn:aws:sns:eu-west-1:111122223333:page']}
- {AlarmName: managed, Metrics: [{Id: e1}], AlarmActions: ['` + poolARN + `hold:createdBy/0a1b']}
- {AlarmName: full, MetricName: m, Statistic: Sum, Period: 60, EvaluationPeriods: 1, Threshold: 0, ComparisonOperator: LessThanThreshold, OKActions: ['` + poolARN + `grow']}
CompositeAlarms: [{AlarmName: both, AlarmRule: ALARM(errors)}]`
	specs := mustRead(t, listing, stepPolicy(poolKey, "grow"), "MinCapacity: 1\nMaxCapacity: 5")
	assert.NoError(t, specs.Scaling[0].Validate())
	assert.Equal(t, []string{"MetricAlarms[0].AlarmName", "MetricAlarms[1].AlarmName", "CompositeAlarms[0].AlarmName"}, notApplied(specs))

	_, err := read(strings.Replace(listing, ":createdBy/0a1b", "", 1), stepPolicy(poolKey, "grow"))
	assert.ErrorContains(t, err, "MetricAlarms[1].Metrics: unsupported")
}

func TestLoneAlarmIsAFragment(t *testing.T) {
	specs := mustRead(t, alarmBase+"AlarmName: slow\nExtendedStatistic: p99.9\nEvaluateLowSampleCountPercentile: ignore\nOKActions: [topic]")
	alarm := specs.Scaling[0].Alarms[0]
	assert.Equal(t, scaling.Percentile(99.9), alarm.Statistic)
	assert.True(t, alarm.IgnoreLowSamples)
	assert.Equal(t, []string{"OKActions[0]"}, notApplied(specs))
}

func TestAlarmOnAnotherPoolIsNoted(t *testing.T) {
	specs := mustRead(t, stepPolicy(poolKey, "grow"), alarmOn("full", poolARN+"grow")+"Dimensions: [{Name: Pool, Value: other}]")
	assert.Equal(t, []string{"Dimensions"}, notApplied(specs))
}

func TestOnlyAPoolsMetricsNeedNoSource(t *testing.T) {
	const custom = "CustomizedMetricSpecification: {Statistic: Sum, MetricName: CapacityUtilization, Dimensions: [{Name: a, Value: b}], Namespace: "
	for fields, want := range map[string]backend.Metric{
		custom + "AWS/AppStream}": scaling.Utilization(),
		custom + "Mine}":          {Namespace: "Mine", Name: "CapacityUtilization", Labels: map[string]string{"a": "b"}},
		"PredefinedMetricSpecification: {PredefinedMetricType: WorkSpacesAverageCapacityUtilization}": scaling.Utilization(),
		"PredefinedMetricSpecification: {PredefinedMetricType: Requests, ResourceLabel: app/a}":       {Name: "Requests", Labels: map[string]string{"ResourceLabel": "app/a"}},
	} {
		assert.Equal(t, want, mustRead(t, "TargetValue: 50\n"+fields).Scaling[0].Policies[0].(scaling.Tracking).Metric, fields)
	}
}

func TestBadScalingDocumentsAreRefusedByField(t *testing.T) {
	const action = "ScheduledActionName: a\nSchedule: rate(1 day)\nScalableTargetAction: {MinCapacity: 1}\n"
	assertRefused(t, "", map[string]string{
		poolKey + "MaxCapacity: 5":                 "MinCapacity: is missing",
		poolKey + "MinCapacity: 6\nMaxCapacity: 5": "MaxCapacity: 5 is below",
		"TargetValue: 50":                          "needs PredefinedMetricSpecification or",
		strings.Replace(bareSteps, "0,", "0, MetricIntervalUpperBound: -1,", 1): "StepAdjustments[0].MetricIntervalUpperBound: -1 is not above",
		bareSteps + "CoolDown: 5":                                                         "did you mean Cooldown?",
		bareSteps + "MinAdjustmentMagnitude: 2":                                           "MinAdjustmentMagnitude: applies only to percent",
		action + "Timezone: Mars/Olympus":                                                 "Timezone:",
		action + "StartTime: 01/02/2030":                                                  "StartTime:",
		pool + "Desired.\nMinCapacity: 0\nMaxCapacity: 1":                                 "ScalableDimension:",
		action + "StartTime: 20300102":                                                    "StartTime:",
		alarmBase + "AlarmName: a":                                                        "Statistic: is missing",
		alarmOn("a", "") + "DatapointsToAlarm: 4":                                         "DatapointsToAlarm:",
		strings.Replace(alarmOn("a", ""), "Threshold: 0\n", "", 1):                        "Threshold: is missing",
		poolDocuments[2] + "\n---\n" + stepPolicy(poolKey, "grow"):                        `the policy "grow" is declared differently`,
		poolKey + "PolicyName: a\nPolicyType: TargetTrackingScaling":                      "TargetTrackingScalingPolicyConfiguration: is missing",
		"AdjustmentType: ExactCapacity\nStepAdjustments: [{MetricIntervalLowerBound: 0}]": "ScalingAdjustment: is missing",
	})
}

func TestUnsupportedScalingFeaturesAreRefusedByName(t *testing.T) {
	assertRefused(t, "", map[string]string{
		poolKey + "PolicyName: a\nPolicyType: PredictiveScaling":               "PredictiveScaling",
		"MetricSpecifications: [{TargetValue: 40}]\nMode: ForecastOnly":        "MetricSpecifications",
		"TargetValue: 5\nCustomizedMetricSpecification: {Metrics: [{Id: m1}]}": "Metrics",
		"AlarmName: a\nMetrics: [{Id: m1}]":                                    "Metrics",
		alarmBase + "AlarmName: a\nExtendedStatistic: tm90":                    "ExtendedStatistic",
		alarmOn("a", "") + "EvaluationWindow: {WallClockWindow: {}}":           "EvaluationWindow",
		"MetricAlarms: []\nCompositeAlarms: [{AlarmName: a}]":                  "CompositeAlarms",
	}, errors.ErrUnsupported)
}

func TestEachListOfActionsTriggersInItsOwnState(t *testing.T) {
	alarm := alarmOn("a", poolARN+"x") + "OKActions: ['" + poolARN + "y']\nInsufficientDataActions: ['" + poolARN + "z']"
	spec := mustRead(t, alarm, stepPolicy(poolKey, "x"), stepPolicy(poolKey, "y"), stepPolicy(poolKey, "z")).Scaling[0]
	a := spec.Alarms[0]
	assert.Equal(t, [][]string{{"x"}, {"y"}, {"z"}}, [][]string{a.OnFiring, a.OnOK, a.OnNoData})
}

func TestPoolMetricsHaveAnOlderAndACurrentName(t *testing.T) {
	for name, want := range map[string]backend.Metric{
		"CapacityUtilization": scaling.Utilization(), "UserSessionsCapacityUtilization": scaling.Utilization(),
		"AvailableCapacity": scaling.Available(), "AvailableUserSessionCapacity": scaling.Available(),
		"InsufficientCapacityError": scaling.Refusals(),
	} {
		alarm := strings.Replace(alarmOn("a", poolARN+"p"), "AvailableCapacity", name, 1)
		assert.Equal(t, want, mustRead(t, alarm).Scaling[0].Alarms[0].Metric, name)
	}
}

func TestBareTrackingJoinsTheOnlyResource(t *testing.T) {
	bare := "TargetValue: 60\nPredefinedMetricSpecification: {PredefinedMetricType: WorkSpacesAverageCapacityUtilization}"
	assert.Equal(t, []scaling.Spec{{
		Resource: "workspacespool/lab", Max: 50, Policies: []scaling.Policy{scaling.Tracking{Metric: scaling.Utilization(), Target: 60}},
	}}, mustRead(t, bare, poolDocuments[0]).Scaling)
}
