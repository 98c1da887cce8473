package awsdoc

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/fleetkit/fleetkit/scaling"
)

// resourceKey is what AWS scales. The zero value holds fragments, which name none.
type resourceKey struct{ service, id, dimension string }

// resource gathers the documents about one key.
type resource struct {
	key       resourceKey
	at        *value // the first of them
	spec      scaling.Spec
	bounds    *bounds
	suspended *scaling.Suspension
	schedules []scheduled
	// unnamed holds step configurations that wait for an alarm to name them.
	unnamed []unnamedPolicy
	// groupPolicies holds, by name, what is left to settle of EC2 Auto Scaling's policies.
	groupPolicies map[string]groupPolicy
}

type bounds struct{ min, max int }

type scheduled struct {
	scaling.ScheduledAction
	created  time.Time
	position int
}

var dimensionPattern = regexp.MustCompile(`^([\w-]+):[\w-]+:[\w-]+$`)

// resourceOf returns the resource that a document names.
func (r *reader) resourceOf(v *value) *resource {
	namespace, dimension := v.Get("ServiceNamespace"), v.Get("ScalableDimension")
	keyword := func(v *value) string { return strings.ToLower(strings.TrimSpace(v.Text())) }
	key := resourceKey{keyword(namespace), v.Get("ResourceId").Text(), keyword(dimension)}
	if key.dimension == "workspaces:workspacespool:desiredcapacity" { // its older name
		key.dimension = "workspaces:workspacespool:desiredusersessions"
	}
	// A mistake in either would quietly make another resource.
	switch parts := dimensionPattern.FindStringSubmatch(key.dimension); {
	case key.dimension == "":
	case parts == nil:
		dimension.Fail("%.80q is not of the form service:type:property", dimension.Text())
	case key.service != "" && key.service != parts[1]:
		namespace.Fail("%.80q is not the service of ScalableDimension", namespace.Text())
	default:
		key.service = parts[1]
	}
	if key.id == "" {
		key = resourceKey{}
	}
	return r.resource(key, v)
}

func (r *reader) resource(key resourceKey, at *value) *resource {
	if r.resources[key] == nil {
		r.resources[key] = &resource{key: key, at: at, groupPolicies: map[string]groupPolicy{}}
	}
	return r.resources[key]
}

// scalableTarget reads the input of RegisterScalableTarget, or its description.
// AWS takes the bounds and the suspension in separate calls too.
func (r *reader) scalableTarget(v *value) {
	res := r.resourceOf(v)
	if low, high := v.Get("MinCapacity"), v.Get("MaxCapacity"); !low.Blank() || !high.Blank() {
		b := bounds{count(low.Required()), count(high.Required())}
		checkPart(v, scaling.Spec{Min: b.min, Max: b.max}, map[string]string{"Min": "MinCapacity", "Max": "MaxCapacity"})
		r.setBounds(v, res, b)
	}
	if state := v.Get("SuspendedState"); !state.Blank() {
		r.setSuspended(state, res, scaling.Suspension{
			ScaleIn:   state.Get("DynamicScalingInSuspended").Bool(),
			ScaleOut:  state.Get("DynamicScalingOutSuspended").Bool(),
			Schedules: state.Get("ScheduledScalingSuspended").Bool(),
		})
	}
	r.awsOnly(v, "RoleARN", "Tags")
	v.Skip("CreationTime", "ScalableTargetARN", "PredictedCapacity")
}

func (r *reader) setBounds(v *value, res *resource, b bounds) {
	if r.first(v, identity{res.key, "capacity of", res.key.id}, b) {
		res.bounds = &b
	}
}

func (r *reader) setSuspended(v *value, res *resource, s scaling.Suspension) {
	if r.first(v, identity{res.key, "suspension of", res.key.id}, s) {
		res.suspended = &s
	}
}

var scheduleNames = map[string]string{
	"Schedules.Name": "ScheduledActionName", "Schedules.Schedule": "Schedule", "Schedules.TimeZone": "Timezone", "Schedules.EndTime": "EndTime",
	"Schedules.Min": "ScalableTargetAction.MinCapacity", "Schedules.Max": "ScalableTargetAction.MaxCapacity",
}

// scheduledAction reads the input of PutScheduledAction, or its description.
func (r *reader) scheduledAction(v *value) {
	if slices.ContainsFunc(groupActionMarks, v.Has) {
		r.groupAction(v)
		return
	}
	res, bounds := r.resourceOf(v), v.Get("ScalableTargetAction").Required()
	action := scaling.ScheduledAction{
		Name:      v.Get("ScheduledActionName").Required().Text(),
		Schedule:  v.Get("Schedule").Required().Text(),
		TimeZone:  v.Get("Timezone").Text(),
		StartTime: instant(v.Get("StartTime")),
		EndTime:   instant(v.Get("EndTime")),
		Min:       bound(bounds.Get("MinCapacity")),
		Max:       bound(bounds.Get("MaxCapacity")),
	}
	created := v.Get("CreationTime").Time()
	v.Skip("ScheduledActionARN")

	checkPart(v, scaling.Spec{Schedules: []scaling.ScheduledAction{action}}, scheduleNames)
	r.position++
	r.addSchedule(v, res, scheduled{action, created, r.position})
}

func (r *reader) addSchedule(v *value, res *resource, s scheduled) {
	if r.first(v, identity{res.key, "scheduled action", s.Name}, s.ScheduledAction) {
		res.schedules = append(res.schedules, s)
	}
}

// instant reads a time. A skeleton has the start of 1970 for none.
func instant(v *value) time.Time {
	if t := v.Time(); t.Unix() != 0 {
		return t
	}
	return time.Time{}
}

func bound(v *value) scaling.Bound {
	if v.Blank() {
		return scaling.Bound{}
	}
	return scaling.At(v.Float())
}

// checkPart validates one part of a scaling spec, whatever the spec still lacks.
func checkPart(v *value, part scaling.Spec, awsNames map[string]string) {
	part.Resource, part.ZeroMax = "part", true
	failField(v, part.Validate(), awsNames)
}
