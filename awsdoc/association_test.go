package awsdoc_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/association"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/ratecontrol"
	"github.com/fleetkit/fleetkit/target"
)

const fullAssociation = `
AssociationDescription:
  Name: AWS-RunShellScript
  AssociationName: patch
  AssociationId: 0a1b
  AssociationVersion: "4"
  DocumentVersion: $DEFAULT
  Date: 1700000000.5
  Overview: {Status: Success}
  Parameters: {commands: [set -e, "", true], workingDirectory: [/srv], executionTimeout: ["90"]}
  Targets:
    - {Key: "tag:release", Values: [1.10, 007]}
    - {Key: tag-key, Values: [managed]}
  ScheduleExpression: cron(0 2 ? * TUE#2 *)
  ApplyOnlyAtCronInterval: true
  ScheduleOffset: 3
  Duration: 4
  MaxConcurrency: 10%
  MaxErrors: 0
  CalendarNames: [freeze]
  AlarmConfiguration: {Alarms: [{Name: errors}], IgnorePollAlarmFailure: true}
  ComplianceSeverity: HIGH
  SyncCompliance: AUTO
  OutputLocation: {S3Location: {OutputS3BucketName: logs}}
  Tags: [{Key: team, Value: ops}]
`

func TestAssociationWithEveryField(t *testing.T) {
	specs := mustRead(t, fullAssociation)
	script := backend.Shell("set -e", "", "true")
	script.Parameters["workingDirectory"] = []string{"/srv"}
	assert.Equal(t, []association.Spec{{
		Name: "patch", Document: script, Timeout: 90 * time.Second,
		Target:   target.Tag("release", "1.10", "007").And(target.TagKey("managed")),
		Schedule: "cron(0 2 ? * TUE#2 *)", OnlyOnSchedule: true, OffsetDays: 3, Window: 4 * time.Hour,
		MaxConcurrency: ratecontrol.Percent(10), MaxErrors: ratecontrol.Count(0),
		Gates:    []association.GateRef{{Name: "freeze"}, {Name: "errors", IgnoreErrors: true}},
		Severity: association.SeverityHigh,
	}}, specs.Associations)
	assert.Equal(t, []string{"AssociationDescription.OutputLocation", "AssociationDescription.Tags"}, notApplied(specs))
}

const associationSkeleton = `{
	"Name": "AWS-RunShellScript", "DocumentVersion": "", "InstanceId": "", "AssociationName": "",
	"Parameters": {"KeyName": [""], "commands": ["uptime"], "workingDirectory": [""], "executionTimeout": []},
	"Targets": [{"Key": "", "Values": [""]}, {"Key": "instanceids", "Values": ["*"]}],
	"ScheduleExpression": "", "MaxErrors": "", "MaxConcurrency": "", "Duration": 0, "ScheduleOffset": 0,
	"OutputLocation": {"S3Location": {"OutputS3Region": ""}}, "CalendarNames": [""], "ComplianceSeverity": "UNSPECIFIED",
	"TargetLocations": [{"Accounts": [""], "IncludeChildOrganizationUnits": true}], "TargetMaps": [{"KeyName": [""]}],
	"Tags": [{"Key": "", "Value": ""}], "AlarmConfiguration": {"IgnorePollAlarmFailure": true, "Alarms": [{"Name": ""}]}
}`

func TestAssociationSkeletonLeavesDefaults(t *testing.T) {
	specs := mustRead(t, associationSkeleton)
	assert.Equal(t, []association.Spec{{Name: "AWS-RunShellScript", Document: backend.Shell("uptime"), Target: target.All()}}, specs.Associations)
	assert.Equal(t, []string{"MaxConcurrency"}, notApplied(specs))
}

func TestTargets(t *testing.T) {
	for fields, want := range map[string]target.Selector{
		"InstanceId: i-1": target.IDs("i-1"),
		"InstanceId: i-1\nTargets: [{Key: 'InstanceIds ', Values: [i-3, i-2]}]": target.IDs("i-2", "i-3"),
		"Targets: [{Key: 'tag:env'}]":                                           target.Tag("env"),
		"Targets: [{Key: 'tag:env', Values: ['']}]":                             target.Tag("env", ""),
		"Targets: [{Key: 'tag:env', Values: ['*']}]":                            target.Tag("env", "*"),
		"Targets: [{Key: 'resource-groups:Name', Values: [web]}, {Key: 'resource-groups:ResourceTypeFilters', Values: [vm]}]": target.InGroup("web").And(target.OfType("vm")),
	} {
		assert.Equal(t, want, mustRead(t, "Name: Custom\n"+fields).Associations[0].Target, fields)
	}
}

func TestOtherDocumentsKeepTheirNameAndParameters(t *testing.T) {
	const arn = "arn:aws:ssm:eu-west-1:111122223333:document/Restart"
	specs := mustRead(t, "Name: "+arn+"\nDocumentVersion: 2\nInstanceId: i-1\nAutomationTargetParameterName: Id\nParameters: {executionTimeout: [9]}")
	assert.Equal(t, "Restart", specs.Associations[0].Name)
	assert.Equal(t, backend.Document{
		Name: arn, Version: "2", Kind: backend.KindAutomation, Parameters: map[string][]string{"executionTimeout": {"9"}},
	}, specs.Associations[0].Document)
}

func TestListedAssociationSaysWhatItLacks(t *testing.T) {
	specs := mustRead(t, `Associations: [{Name: AWS-RunShellScript, AssociationId: 0a1b, InstanceId: i-1, ScheduleExpression: "cron(0 2 ? * SUN *)", Duration: 2}]`)
	assert.Equal(t, "0a1b", specs.Associations[0].Name)
	assert.True(t, specs.Associations[0].OnlyOnSchedule)
	assert.Equal(t, []string{"Associations[0].Parameters"}, notApplied(specs))
}

func TestBadAssociationsAreRefusedByField(t *testing.T) {
	assertRefused(t, "", map[string]string{"Targets: [{Key: 'tag:a'}]": "Name: is missing", "Name: Custom": "Targets: is missing"})
	assertRefused(t, "Name: Custom\nTargets: ", map[string]string{
		"[{Key: 'tag:env', Value: [prod]}]":               "Targets[0].Value: unknown field; did you mean Values?",
		"[{Key: 'tag:env', Values: [null]}]":              "Targets[0].Values[0]: is null",
		"[{Key: InstanceIds, Values: []}]":                "Targets[0].Values: is missing",
		"[{Values: [prod]}]":                              "Targets[0].Key: is missing",
		"[{Key: 'resource-groups:Name', Values: [a, b]}]": "Targets[0].Values: takes one value",
	})
	assertRefused(t, "Name: Custom\nTargets: ", map[string]string{"[{Key: 'Tag:env'}]": "Targets[0].Key"}, fleetkit.ErrInvalidTarget)
	assertRefused(t, "Name: Custom\nInstanceId: i-1\n", map[string]string{
		"MaxConcurrency: 0":             "document 1:3: MaxConcurrency:",
		"MaxErrors: 2.5%":               "MaxErrors:",
		"Duration: 25":                  "Duration: 25 is not a whole number from 0 to 24",
		"ScheduleExpression: cron(1 2)": "ScheduleExpression: invalid schedule",
		"ApplyOnlyAtCronInterval: true": "ApplyOnlyAtCronInterval:",
	})
	assertRefused(t, "Name: AWS-RunShellScript\nInstanceId: i-1\nParameters:\n  ", map[string]string{
		"Commands: [ls]":                            "did you mean commands?",
		"commands: []":                              "Parameters.commands: is missing",
		"commands:\n  - echo note: this":            "quote text that has a colon",
		"{commands: [ls], executionTimeout: ['0']}": "executionTimeout[0]: 0 is not a whole number from 1",
		"commands: ['login {{ ssm:password }}']":    "Parameter Store",
	})
}

func TestUnsupportedAssociationFeaturesAreRefusedByName(t *testing.T) {
	assertRefused(t, "Name: Custom\nInstanceId: i-1\n", map[string]string{
		"SyncCompliance: MANUAL":                         "SyncCompliance",
		"TargetMaps: [{Id: [a]}]":                        "TargetMaps",
		"TargetLocations: [{Regions: [eu-west-1]}]":      "TargetLocations",
		"Targets: [{Key: ParameterValues, Values: [a]}]": "ParameterValues",
		"Targets: [{Key: 'aws:NoOpAutomationTag'}]":      "aws:NoOpAutomationTag",
	}, errors.ErrUnsupported)
}
