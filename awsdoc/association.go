package awsdoc

import (
	"cmp"
	"errors"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/association"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/internal/document"
	"github.com/fleetkit/fleetkit/ratecontrol"
	"github.com/fleetkit/fleetkit/target"
)

var associationNames = map[string]string{
	"Name": "AssociationName", "Target": "Targets", "Schedule": "ScheduleExpression",
	"OnlyOnSchedule": "ApplyOnlyAtCronInterval", "OffsetDays": "ScheduleOffset", "Window": "Duration",
	"MaxConcurrency": "MaxConcurrency", "MaxErrors": "MaxErrors",
}

var severities = map[string]association.Severity{
	"UNSPECIFIED": "", "LOW": association.SeverityLow, "MEDIUM": association.SeverityMedium,
	"HIGH": association.SeverityHigh, "CRITICAL": association.SeverityCritical,
}

// association reads the input of CreateAssociation, or its description.
func (r *reader) association(v *value) {
	spec := r.associationSpec(v)
	if spec.Document.Name == backend.ShellScript {
		v.Get("Parameters").Get("commands").Required()
	}
	if concurrency := v.Get("MaxConcurrency"); concurrency.Blank() {
		r.note(concurrency, "it is absent, which means all nodes at once in AWS and 50 at a time here")
	}
	r.addAssociation(v, spec)
}

// listedAssociation reads an entry of ListAssociations, which is a summary.
func (r *reader) listedAssociation(v *value) {
	spec := r.associationSpec(v)
	if !v.Has("Parameters") {
		r.note(v.Get("Parameters"), "list-associations leaves out parameters, rate controls and gates; describe-association has them")
	}
	// The summary has these without the flag that AWS requires beside them.
	spec.OnlyOnSchedule = spec.OnlyOnSchedule || spec.OffsetDays > 0 || spec.Window > 0
	r.addAssociation(v, spec)
}

func (r *reader) addAssociation(v *value, spec association.Spec) {
	failField(v, spec.Validate(), associationNames)
	if r.first(v, identity{kind: "association", name: spec.Name}, spec) {
		r.specs.Associations, r.associations = append(r.specs.Associations, spec), append(r.associations, v)
	}
}

func (r *reader) associationSpec(v *value) association.Spec {
	documentName := path.Base(v.Get("Name").Required().Text()) // a shared document is named by its ARN
	spec := association.Spec{
		Name:           cmp.Or(v.Get("AssociationName").Text(), v.Get("AssociationId").Text(), documentName),
		Document:       backend.Document{Name: v.Get("Name").Text()},
		Target:         r.selector(v),
		Schedule:       v.Get("ScheduleExpression").Text(),
		OnlyOnSchedule: v.Get("ApplyOnlyAtCronInterval").Bool(),
		OffsetDays:     v.Get("ScheduleOffset").Int(0, 6),
		Window:         time.Duration(v.Get("Duration").Int(0, 24)) * time.Hour,
		Gates:          gates(v),
		MaxConcurrency: limit(v.Get("MaxConcurrency")),
		MaxErrors:      limit(v.Get("MaxErrors")),
		Severity:       document.OneOf(v.Get("ComplianceSeverity"), severities),
	}
	if version := v.Get("DocumentVersion").Text(); version != "$DEFAULT" {
		spec.Document.Version = version
	}
	if documentName == "AWS-RunShellScript" {
		shellScript(v.Get("Parameters"), &spec)
	} else {
		spec.Document.Parameters = parameters(v.Get("Parameters"))
	}
	if parameter := v.Get("AutomationTargetParameterName"); parameter.Text() != "" {
		spec.Document.Kind = backend.KindAutomation
		r.note(parameter, "the executor is given the node itself")
	} else if documentName == "AWS-GatherSoftwareInventory" {
		spec.Document.Kind = backend.KindPolicy
	}

	document.OneOf(supported(v.Get("SyncCompliance"), "MANUAL"), map[string]bool{"AUTO": true})
	refuse(v, "TargetMaps", "TargetLocations")
	r.awsOnly(v, "OutputLocation", "Tags", "AssociationDispatchAssumeRole")
	v.Skip("AssociationVersion", "Status", "Overview", "TriggeredAlarms", "Date",
		"LastUpdateAssociationDate", "LastExecutionDate", "LastSuccessfulExecutionDate")
	return spec
}

// placeholderKey is the one key of a map in a skeleton.
const placeholderKey = "KeyName"

func parameters(v *value) map[string][]string {
	all := map[string][]string{}
	for _, field := range v.Fields() {
		if placeholder := field.Key() == placeholderKey && field.Blank(); !placeholder {
			all[field.Key()] = field.Texts()
		}
	}
	if len(all) == 0 {
		return nil
	}
	return all
}

// storedParameter matches what AWS would replace with a value from Parameter Store.
var storedParameter = regexp.MustCompile(`\{\{\s*ssm(-secure)?:[^}]{0,200}`)

// maxTimeoutSeconds is the longest that AWS lets a script run.
const maxTimeoutSeconds = 48 * 60 * 60

// shellScript reads the parameters of AWS-RunShellScript.
func shellScript(v *value, spec *association.Spec) {
	spec.Document.Name = backend.ShellScript
	spec.Document.Parameters = map[string][]string{"commands": v.Get("commands").Texts()}
	if directory := v.Get("workingDirectory").Only().Text(); directory != "" {
		spec.Document.Parameters["workingDirectory"] = []string{directory}
	}
	spec.Timeout = time.Duration(v.Get("executionTimeout").Only().Int(1, maxTimeoutSeconds)) * time.Second
	for _, line := range slices.Concat(v.Get("commands").Items(), v.Get("workingDirectory").Items()) {
		if reference := storedParameter.FindString(line.Text()); reference != "" {
			line.Fail("%w: %q refers to Parameter Store", errors.ErrUnsupported, reference+"}}")
		}
	}
	if v.Has(placeholderKey) && !v.Get(placeholderKey).Blank() {
		v.Get(placeholderKey).Fail("is not a parameter of AWS-RunShellScript")
	}
}

func limit(v *value) ratecontrol.Limit {
	var l ratecontrol.Limit
	if err := l.UnmarshalText([]byte(v.Text())); err != nil {
		v.Fail("%w", err)
	}
	return l
}

func gates(v *value) []association.GateRef {
	var refs []association.GateRef
	for _, calendar := range names(v.Get("CalendarNames")) {
		refs = append(refs, association.GateRef{Name: calendar})
	}
	config := v.Get("AlarmConfiguration")
	ignore := config.Get("IgnorePollAlarmFailure").Bool()
	if alarm := config.Get("Alarms").Only(); !alarm.Blank() {
		refs = append(refs, association.GateRef{Name: alarm.Get("Name").Required().Text(), IgnoreErrors: ignore})
	}
	return refs
}

func (r *reader) selector(v *value) target.Selector {
	targets, instance := v.Get("Targets"), v.Get("InstanceId")
	id := instance.Text()
	if targets.Blank() && id != "" {
		return target.IDs(id)
	}
	var s target.Selector
	for _, t := range targets.Required().Entries() {
		s = append(s, term(t.Get("Key").Required(), t.Get("Values"))...)
	}
	if id != "" && (len(s) != 1 || !slices.Equal(s[0].Values, []string{id})) {
		r.note(instance, "Targets takes its place")
	}
	return s
}

func term(key, values *value) target.Selector {
	name := key.Text()
	if tag, ok := strings.CutPrefix(name, "tag:"); ok {
		return target.Tag(tag, values.Texts()...)
	}
	name = strings.TrimSpace(name)
	switch ids := strings.EqualFold(name, "InstanceIds"); {
	case ids && slices.Contains(values.Texts(), "*"):
		return target.All()
	case ids:
		return target.IDs(values.Required().Texts()...)
	case name == "tag-key":
		return target.TagKey(values.Required().Texts()...)
	case name == "resource-groups:Name":
		return target.InGroup(values.Required().Only().Text())
	case name == "resource-groups:ResourceTypeFilters":
		return target.OfType(values.Required().Texts()...)
	}
	supported(key, "ParameterValues", "aws:NoOpAutomationTag")
	key.Fail("%w: %.200q is not InstanceIds, tag:KEY, tag-key, resource-groups:Name or resource-groups:ResourceTypeFilters",
		fleetkit.ErrInvalidTarget, name)
	return nil
}
