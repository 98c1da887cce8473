package awsdoc_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/awsdoc"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/fleet"
)

const (
	groupBase = "AutoScalingGroupName: web\nMinSize: 2\nMaxSize: 40\n"
	mixedBase = "MixedInstancesPolicy:\n  LaunchTemplate:\n    LaunchTemplateSpecification: {LaunchTemplateName: base, Version: 3}\n"
	fullGroup = groupBase + mixedBase + `
    Overrides:
      - {InstanceType: small, WeightedCapacity: "1"}
      - {InstanceType: arm, WeightedCapacity: "2", LaunchTemplateSpecification: {LaunchTemplateId: lt-1, LaunchTemplateName: arm}}
      - {InstanceType: large, WeightedCapacity: "4", ImageId: ami-1}
  InstancesDistribution:
    OnDemandBaseCapacity: 2
    OnDemandPercentageAboveBaseCapacity: 30
    OnDemandAllocationStrategy: lowest-price
    SpotAllocationStrategy: price-capacity-optimized
    SpotInstancePools: 3
    SpotMaxPrice: "0.25"
DesiredCapacity: 8
DesiredCapacityType: units
AvailabilityZones: [a, b]
AvailabilityZoneIds: [az1, az2]
VPCZoneIdentifier: s-1, s-2,s-3
AvailabilityZoneDistribution: {CapacityDistributionStrategy: balanced-only}
HealthCheckType: ELB
HealthCheckGracePeriod: 60
DefaultCooldown: 10
DefaultInstanceWarmup: 120
TerminationPolicies: ["arn:aws:lambda:eu-west-1:111122223333:function:pick", OldestInstance, Default]
NewInstancesProtectedFromScaleIn: true
CapacityRebalance: true
MaxInstanceLifetime: 86400
InstanceMaintenancePolicy: {MinHealthyPercentage: 0, MaxHealthyPercentage: 100}
DeletionProtection: prevent-force-deletion
LifecycleHookSpecificationList:
  - {LifecycleHookName: drain, LifecycleTransition: "autoscaling:EC2_INSTANCE_TERMINATING", HeartbeatTimeout: 90, DefaultResult: CONTINUE, RoleARN: role}
Tags:
  - {Key: env, Value: prod}
  - {Key: owner, Value: ops, PropagateAtLaunch: false}
  - {Key: "aws:cloudformation:stack-name", Value: web, PropagateAtLaunch: true}
SuspendedProcesses: [{ProcessName: AZRebalance, SuspensionReason: by hand}, {ProcessName: AddToLoadBalancer}]
TargetGroupARNs: [group]
LoadBalancerNames: []
Instances: [{InstanceId: i-1}]
`
)

func TestGroupWithEveryField(t *testing.T) {
	specs := mustRead(t, fullGroup)
	assert.Equal(t, []fleet.Spec{{
		Name: "web", Min: 2, Max: 40, Desired: 8,
		Template: backend.Template{ID: "base", Version: "3"},
		Types: []fleet.InstanceType{
			{Name: "small", Weight: 1},
			{Name: "arm", Weight: 2, Template: backend.Template{ID: "lt-1"}},
			{Name: "large", Weight: 4, Template: backend.Template{ID: "base", Version: "3", Data: map[string]string{"image": "ami-1"}}},
		},
		Markets: fleet.Markets{
			OnDemandBase: 2, SpotPercent: 70, SpotPools: 3, SpotMaxPrice: 0.25,
			OnDemandStrategy: backend.LowestPrice, SpotStrategy: backend.PriceCapacityOptimized,
		},
		Tags:  map[string]string{"env": "prod"},
		Zones: []string{"a", "b"}, Subnets: []string{"s-1", "s-2", "s-3"}, Balance: fleet.BalanceStrict,
		Hooks:       []fleet.Hook{{Name: "drain", On: fleet.OnTerminate, Timeout: 90 * time.Second, OnTimeout: fleet.Continue}},
		HealthGrace: time.Minute, Warmup: 2 * time.Minute, MaxLifetime: 24 * time.Hour,
		TerminationFunc:     "arn:aws:lambda:eu-west-1:111122223333:function:pick",
		TerminationPolicies: []fleet.TerminationPolicy{fleet.TerminateOldest, fleet.TerminateDefault},
		ProtectNewInstances: true, ReplaceOnNotice: true, DeletionProtection: fleet.PreventForcedDeletion,
		Maintenance: &fleet.HealthyRange{MaxPercent: 100},
		Suspended:   []fleet.Process{fleet.ProcessRebalance},
	}}, specs.Groups)
	assert.ElementsMatch(t, []string{
		"HealthCheckType", "DefaultCooldown", "LifecycleHookSpecificationList[0].RoleARN",
		"Tags[1]", "Tags[2]", "SuspendedProcesses[1]", "TargetGroupARNs",
	}, notApplied(specs))
}

func TestGroupSkeletonLeavesDefaults(t *testing.T) {
	specs := mustRead(t, groupBase+`
LaunchConfigurationName: ""
InstanceId: ""
LaunchTemplate: {LaunchTemplateId: "", LaunchTemplateName: base, Version: ""}
MixedInstancesPolicy:
  LaunchTemplate: {LaunchTemplateSpecification: {LaunchTemplateId: ""}, Overrides: [{InstanceType: "", WeightedCapacity: ""}]}
  InstancesDistribution: {OnDemandPercentageAboveBaseCapacity: 0, SpotMaxPrice: ""}
AvailabilityZones: [""]
TerminationPolicies: [""]
LifecycleHookSpecificationList: [{LifecycleHookName: "", LifecycleTransition: "", HeartbeatTimeout: 0}]
Tags: [{Key: "", Value: "", ResourceId: "", PropagateAtLaunch: true}]
InstanceMaintenancePolicy: {MinHealthyPercentage: 0, MaxHealthyPercentage: 0}
TrafficSources: [{Identifier: "", Type: ""}]
MaxInstanceLifetime: 0`)
	assert.Equal(t, []fleet.Spec{{Name: "web", Min: 2, Max: 40, Template: backend.Template{ID: "base"}}}, specs.Groups)
	assert.Empty(t, specs.NotApplied)
}

func TestAbsentZeroAndClearedGroupSettingsDiffer(t *testing.T) {
	group := func(fields string) fleet.Spec { return mustRead(t, groupBase+fields).Groups[0] }
	assert.Zero(t, group(mixedBase).Markets.SpotPercent)
	assert.Equal(t, 100, group(mixedBase+"  InstancesDistribution: {OnDemandPercentageAboveBaseCapacity: 0}").Markets.SpotPercent)
	assert.Zero(t, group("DefaultInstanceWarmup: -1").Warmup)
	assert.Nil(t, group("InstanceMaintenancePolicy: {MinHealthyPercentage: -1, MaxHealthyPercentage: -1}").Maintenance)
	assert.Equal(t, []string{"az1"}, group("AvailabilityZoneIds: [az1]").Zones)
	assert.True(t, group("LaunchConfigurationName: old").LegacyTemplate)
	for config, want := range map[string]*fleet.WarmPool{
		"{MinSize: 0}":                              {},
		"{PoolState: Running}":                      {Running: true},
		"{MaxGroupPreparedCapacity: -1}":            {},
		"{MaxGroupPreparedCapacity: 0}":             nil,
		"{MaxGroupPreparedCapacity: 0, MinSize: 3}": {Min: 3, MaxPrepared: 3},
	} {
		assert.Equal(t, want, group("WarmPoolConfiguration: "+config).WarmPool, config)
	}
}

func TestBadGroupsAreRefusedByField(t *testing.T) {
	assertRefused(t, "AutoScalingGroupName: web\n", map[string]string{
		"MinSize: 1": "MaxSize: is missing", "MinSize: 3\nMaxSize: 2": "document 1:3: MaxSize:",
	})
	assertRefused(t, groupBase, map[string]string{
		"DesiredCapacity: 0":                                                                     "DesiredCapacity: 0 is not a whole number from 2 to 40",
		"MaxInstanceLifetime: 60":                                                                "MaxInstanceLifetime:",
		"Tags: [{Key: a}, {Key: a, Value: b}]":                                                   `Tags[1].Key: "a" is given twice`,
		"TerminationPolicies: [Oldest]":                                                          "TerminationPolicies[0]:",
		"LaunchTemplate: base":                                                                   "LaunchTemplate: must be an object",
		mixedBase + "LaunchConfigurationName: a":                                                 "LaunchConfigurationName: cannot be used with MixedInstancesPolicy",
		"InstanceMaintenancePolicy: {MinHealthyPercentage: 90}":                                  "needs both",
		"MixedInstancesPolicy: {InstancesDistribution: {OnDemandBaseCapacity: 0}}":               "LaunchTemplateSpecification: is missing",
		mixedBase + "  InstancesDistribution: {SpotMaxPrice: '0'}":                               "SpotMaxPrice: must be above zero",
		mixedBase + "    Overrides: [{InstanceType: a, WeightedCapacity: 2}, {InstanceType: b}]": "Overrides: Types[1].Weight",
		mixedBase + "    Overrides: [{InstanceTyp: a}]":                                          "did you mean InstanceType?",
	})
}

func TestUnsupportedGroupFeaturesAreRefusedByName(t *testing.T) {
	assertRefused(t, groupBase, map[string]string{
		"DesiredCapacityType: vcpu":                                                                "DesiredCapacityType",
		"TerminationPolicies: [ClosestToNextInstanceHour]":                                         "ClosestToNextInstanceHour",
		"WarmPoolConfiguration: {PoolState: Hibernated}":                                           "Hibernated",
		"WarmPoolConfiguration: {InstanceReusePolicy: {ReuseOnScaleIn: true}}":                     "ReuseOnScaleIn",
		mixedBase + "    Overrides: [{InstanceRequirements: {VCpuCount: {Min: 2}}}]":               "InstanceRequirements",
		mixedBase + "    Overrides: [{InstanceRequirements: {VCpuCount: {Min: 0}}}]":               "InstanceRequirements",
		"InstanceLifecyclePolicy: {RetentionTriggers: {TerminateHookAbandon: retain}}":             "retain",
		"AvailabilityZoneDistribution: {CapacityDistributionStrategy: reservations-then-balanced}": "reservations",
	}, errors.ErrUnsupported)
}

func TestLaunchResponseGroupsInstancesByPlacement(t *testing.T) {
	var out strings.Builder
	require.NoError(t, awsdoc.WriteLaunch(&out, "web", fleet.LaunchResult{
		Token: "job",
		Instances: []fleet.Instance{
			{ID: "i-1", Zone: "a", Type: "small", Market: backend.OnDemand},
			{ID: "i-2", Zone: "a", Subnet: "s-1", Market: backend.Spot},
			{ID: "i-3", Zone: "a", Type: "small", Market: backend.OnDemand},
		},
		Failures: []fleet.LaunchFailure{{Zone: "a", Err: backend.ErrNoCapacity}, {Code: "VcpuLimitExceeded", Err: errors.New("quota")}},
	}))
	assert.JSONEq(t, `{"AutoScalingGroupName": "web", "ClientToken": "job",
		"Instances": [
			{"InstanceType": "small", "MarketType": "OnDemand", "AvailabilityZone": "a", "InstanceIds": ["i-1", "i-3"]},
			{"SubnetId": "s-1", "MarketType": "Spot", "AvailabilityZone": "a", "InstanceIds": ["i-2"]}],
		"Errors": [
			{"AvailabilityZone": "a", "ErrorCode": "InsufficientInstanceCapacity", "ErrorMessage": "`+backend.ErrNoCapacity.Error()+`"},
			{"ErrorCode": "VcpuLimitExceeded", "ErrorMessage": "quota"}]}`, out.String())
}

func TestDescribedHookCanBePastedIn(t *testing.T) {
	spec := mustRead(t, `
AutoScalingGroupName: web
MinSize: 0
MaxSize: 1
LifecycleHookSpecificationList:
- {AutoScalingGroupName: web, LifecycleHookName: drain, LifecycleTransition: "autoscaling:EC2_INSTANCE_TERMINATING", GlobalTimeout: 172800}`).Groups[0]
	assert.Equal(t, []fleet.Hook{{Name: "drain", On: fleet.OnTerminate}}, spec.Hooks)
}
