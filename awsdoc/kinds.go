package awsdoc

import (
	"errors"
	"slices"
)

const describeInstead = "deploy it and read the output of aws ssm describe-association, " +
	"aws autoscaling describe-auto-scaling-groups and describe-policies, aws cloudwatch describe-alarms, or aws application-autoscaling " +
	"describe-scalable-targets, describe-scaling-policies and describe-scheduled-actions"

// kind is a kind of document.
type kind struct {
	// wrappers are the fields that hold such documents in the CLI's output.
	wrappers []string
	// marks are fields that no later kind has. There are several, so that a
	// document is recognised even if one is missing or misspelt.
	marks []string
	read  func(*reader, *value)
}

var kinds = []kind{
	{nil, []string{"schemaVersion", "mainSteps", "runtimeConfig"}, (*reader).bareCommand},
	{nil, []string{"Content"}, (*reader).namedCommand},
	{[]string{"ScalingPolicies"}, []string{"PolicyName", "PolicyType", stepField, trackingField, predictiveField, groupTrackingField}, (*reader).policy},
	{[]string{"ScheduledActions"}, []string{"ScheduledActionName", "Schedule", "ScalableTargetAction", "Recurrence"}, (*reader).scheduledAction},
	{[]string{"ScalableTargets"}, []string{"ScalableDimension", "MinCapacity", "MaxCapacity", "SuspendedState"}, (*reader).scalableTarget},
	{[]string{groupActionsField}, nil, (*reader).groupAction},
	{[]string{"MetricAlarms"}, nil, listedAlarm((*reader).alarm)},
	{[]string{"CompositeAlarms", "LogAlarms"}, nil, listedAlarm(func(_ *reader, v *value) { lacking(v) })},
	{nil, []string{"AlarmName", "ComparisonOperator", "Threshold"}, (*reader).alarm},
	{nil, []string{"StepAdjustments", "AdjustmentType"}, (*reader).bareStepped},
	{nil, []string{"TargetValue", predefinedField, customizedField}, (*reader).bareTracking},
	{nil, []string{"MetricSpecifications"}, (*reader).barePredictive},
	{[]string{"AutoScalingGroups"}, []string{"AutoScalingGroupName", "MinSize", "MaxSize"}, (*reader).group},
	{[]string{"Associations"}, nil, (*reader).listedAssociation},
	{[]string{"AssociationDescription"}, []string{"Name", "AssociationName", "AssociationId", "Targets", "Parameters"}, (*reader).association},
}

// document reads a top-level object of any kind.
func (r *reader) document(v *value) {
	if slices.ContainsFunc([]string{"Resources", "AWSTemplateFormatVersion", "Properties"}, v.Has) {
		v.Fail("%w: this is a CloudFormation template; %s", errors.ErrUnsupported, describeInstead)
		return
	}
	if slices.ContainsFunc(kinds, func(k kind) bool { return slices.ContainsFunc(k.wrappers, v.Has) }) {
		r.output(v)
		return
	}
	for _, k := range kinds {
		if slices.ContainsFunc(k.marks, v.Has) {
			k.read(r, v)
			return
		}
	}
	v.Fail("this is not an association, a Command document, an Auto Scaling group, a scalable target, a scaling policy, an alarm or a scheduled action")
	for _, k := range kinds {
		if known := slices.Concat(k.wrappers, k.marks); v.Resembles(known) {
			v.Skip(known...) // the error is then the unknown field, with a suggestion
		}
	}
}

// output reads what a describe or list command printed.
func (r *reader) output(v *value) {
	for _, k := range kinds {
		v.Skip(k.wrappers...)
	}
	v.Skip("ResponseMetadata")
	if v.Has(groupActionsField) {
		v.Skip("AutoScalingGroupName") // as batch-put-scheduled-update-group-action takes it
	}
	if token := v.Get("NextToken"); !token.Blank() {
		r.note(token, "this is one page of a longer list; read the other pages too")
	}
	for _, k := range kinds {
		for _, wrapper := range k.wrappers {
			for _, item := range v.Get(wrapper).Items() {
				k.read(r, item)
				if item.Err() != nil {
					return // the caller reports it
				}
			}
		}
	}
}
