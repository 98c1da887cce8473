package awsdoc

import (
	"errors"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/fleetkit/fleetkit/internal/document"
	"github.com/fleetkit/fleetkit/scaling"
)

var (
	comparisons = map[string]scaling.Comparison{
		"GreaterThanThreshold": scaling.Above, "GreaterThanOrEqualToThreshold": scaling.AtOrAbove,
		"LessThanThreshold": scaling.Below, "LessThanOrEqualToThreshold": scaling.AtOrBelow,
	}
	missingData = map[string]scaling.MissingData{
		"missing": "", "ignore": scaling.MissingIgnored, "breaching": scaling.MissingBreaching, "notBreaching": scaling.MissingGood,
	}
	alarmNames = map[string]string{
		"Alarms.Name": "AlarmName", "Alarms.Statistic": "ExtendedStatistic", "Alarms.Period": "Period",
		"Alarms.Periods": "EvaluationPeriods", "Alarms.Breaches": "DatapointsToAlarm", "Alarms.Metric": "MetricName",
	}
)

// alarm is an alarm whose actions are not yet matched with policies.
type alarm struct {
	scaling.Alarm
	at      *value
	actions []action
}

// action is the ARN of a scaling policy, taken apart.
type action struct {
	at    *value
	state scaling.AlarmState
	// resource has no dimension, and is zero if the ARN names none.
	resource resourceKey
	policy   string
}

var (
	policyARN   = regexp.MustCompile(`^(.*):policyName/(.+?)(:createdBy/.*)?$`)
	resourceARN = regexp.MustCompile(`:resource/([^/]+)/(.+)$|:(autoScalingGroupName)/(.+)$`)
	percentile  = regexp.MustCompile(`^[pP]\d+(\.\d+)?$`)
)

// alarm reads the input of PutMetricAlarm, or its description.
func (r *reader) alarm(v *value) {
	refuse(v, "Metrics", "ThresholdMetricId", "EvaluationWindow", "EvaluationCriteria", "EvaluationInterval",
		"WarmUpConfiguration", "ActionConfiguration")
	enabled := v.Get("ActionsEnabled")
	a := alarm{at: v, Alarm: scaling.Alarm{
		Name:             v.Get("AlarmName").Required().Text(),
		Description:      v.Get("AlarmDescription").Text(),
		Metric:           r.metric(v),
		Statistic:        alarmStatistic(v.Get("Statistic"), v.Get("ExtendedStatistic")),
		Period:           time.Duration(v.Get("Period").Required().Int(1, math.MaxInt32)) * time.Second,
		Comparison:       document.OneOf(v.Get("ComparisonOperator").Required(), comparisons),
		Threshold:        v.Get("Threshold").Required().Float(),
		Periods:          v.Get("EvaluationPeriods").Required().Int(1, math.MaxInt32),
		Breaches:         count(v.Get("DatapointsToAlarm")),
		Missing:          document.OneOf(v.Get("TreatMissingData"), missingData),
		IgnoreLowSamples: document.OneOf(v.Get("EvaluateLowSampleCountPercentile"), map[string]bool{"evaluate": false, "ignore": true}),
		Muted:            !enabled.Blank() && !enabled.Bool(),
	}}
	firing, ok, noData := v.Get("AlarmActions"), v.Get("OKActions"), v.Get("InsufficientDataActions")
	r.actions(&a, firing, scaling.AlarmFiring)
	r.actions(&a, ok, scaling.AlarmOK)
	r.actions(&a, noData, scaling.AlarmNoData)
	r.awsOnly(v, "Tags")
	v.Skip("AlarmArn", "AlarmConfigurationUpdatedTimestamp", "EvaluationState", "StateValue", "StateReason",
		"StateReasonData", "StateUpdatedTimestamp", "StateTransitionedTimestamp")

	checkPart(v, scaling.Spec{Alarms: []scaling.Alarm{a.Alarm}}, alarmNames)
	whole := a.Alarm
	whole.OnFiring, whole.OnOK, whole.OnNoData = names(firing), names(ok), names(noData)
	if r.first(v, identity{kind: "alarm", name: a.Name}, whole) {
		r.alarms = append(r.alarms, a)
	}
}

// unrelatedAlarm is a listed alarm that triggers no step policy, and how to read it.
type unrelatedAlarm struct {
	at   *value
	read func(*reader, *value)
}

// listedAlarm reads an entry of DescribeAlarms. That lists a whole account, so
// an alarm that has nothing to do with scaling is set aside unread.
func listedAlarm(read func(*reader, *value)) func(*reader, *value) {
	triggersSteps := func(entry *value) bool {
		arn := policyARN.FindStringSubmatch(entry.Text())
		return arn != nil && arn[3] == ""
	}
	return func(r *reader, v *value) {
		actions := slices.Concat(v.Peek("AlarmActions").Entries(), v.Peek("OKActions").Entries(), v.Peek("InsufficientDataActions").Entries())
		if slices.ContainsFunc(actions, triggersSteps) {
			read(r, v)
		} else {
			r.unrelated = append(r.unrelated, unrelatedAlarm{v, read})
		}
	}
}

func alarmStatistic(plain, extended *value) scaling.Statistic {
	switch text := extended.Text(); {
	case text == "":
		return document.OneOf(plain.Required(), statistics)
	case !plain.Blank():
		extended.Fail("cannot be used with Statistic")
	case !percentile.MatchString(text):
		extended.Fail("%w: %.40q is not a percentile such as p99", errors.ErrUnsupported, text)
	}
	return scaling.Statistic(strings.ToLower(extended.Text()))
}

func (r *reader) actions(a *alarm, list *value, state scaling.AlarmState) {
	for _, entry := range list.Entries() {
		switch arn := policyARN.FindStringSubmatch(entry.Text()); {
		case arn == nil:
			r.note(entry, "it is not the ARN of a scaling policy")
		case arn[3] != "":
			r.note(entry, trackingNeedsNoAlarm)
		default:
			act := action{at: entry, state: state, policy: arn[2]}
			if owner := resourceARN.FindStringSubmatch(arn[1]); owner != nil {
				act.resource = resourceKey{service: owner[1] + owner[3], id: owner[2] + owner[4]}
			}
			a.actions = append(a.actions, act)
		}
	}
}

const trackingNeedsNoAlarm = "a tracking policy watches its metric itself"
