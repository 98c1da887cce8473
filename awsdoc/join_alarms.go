package awsdoc

import (
	"maps"
	"path"
	"slices"

	"github.com/fleetkit/fleetkit/scaling"
)

// directory finds the resources that a policy's ARN may mean.
type directory struct {
	all []*resource
	// byKey is keyed without dimensions, which an ARN lacks. Its zero key has
	// every resource.
	byKey    map[resourceKey][]*resource
	byPolicy map[policyKey][]*resource
	tracking map[policyKey]bool
}

type policyKey struct {
	resource resourceKey
	name     string
}

func newDirectory(resources []*resource) directory {
	d := directory{resources, map[resourceKey][]*resource{}, map[policyKey][]*resource{}, map[policyKey]bool{}}
	for _, res := range resources {
		for _, key := range slices.Compact([]resourceKey{{}, {service: res.key.service, id: res.key.id}}) {
			d.byKey[key] = append(d.byKey[key], res)
			for _, policy := range res.spec.Policies {
				at := policyKey{key, policy.Info().Name}
				d.byPolicy[at] = append(d.byPolicy[at], res)
				_, d.tracking[at] = policy.(scaling.Tracking)
			}
		}
	}
	return d
}

// attachAlarms gives each alarm to the resources whose policies it triggers.
// One that triggers none is left out, unless there are only alarms.
func (r *reader) attachAlarms(d directory, alarmsOnly bool) error {
	for _, a := range r.alarms {
		copies := map[*resource]*scaling.Alarm{}
		for _, act := range a.actions {
			at := policyKey{act.resource, act.policy}
			owners := d.byPolicy[at]
			if len(owners) == 0 {
				owners = d.byKey[act.resource] // the policy is a fragment, or is missing
			}
			switch {
			case len(owners) == 0:
				r.note(act.at, "no other document is about "+act.resource.id)
			case len(owners) > 1:
				return act.at.Errorf("the policy %.200q could belong to any of %d resources", act.policy, len(owners))
			case d.tracking[at]:
				r.note(act.at, trackingNeedsNoAlarm)
			case owners[0].groupPolicies[act.policy].disabled:
				r.note(act.at, "the policy is not enabled")
			default:
				if copies[owners[0]] == nil {
					copies[owners[0]] = new(a.Alarm)
				}
				trigger(copies[owners[0]], act)
			}
		}
		if len(copies) == 0 && alarmsOnly && len(d.all) == 1 {
			copies[d.all[0]] = &a.Alarm
		} else if len(copies) == 0 {
			r.leaveOut(a.at)
		}
		for _, res := range slices.SortedFunc(maps.Keys(copies), byKey) {
			res.spec.Alarms = append(res.spec.Alarms, *copies[res])
			if dimensions := a.at.Get("Dimensions"); a.Metric.Labels == nil && namesAnother(dimensions, res.key.id) {
				r.note(dimensions, "they do not name "+res.key.id+", whose own metric is used")
			}
		}
	}
	return nil
}

// settleUnrelated leaves out the unrelated alarms or, if there are only alarms, reads them.
func (r *reader) settleUnrelated(alarmsOnly bool) error {
	for _, b := range r.unrelated {
		if !alarmsOnly {
			r.leaveOut(b.at)
			continue
		}
		b.read(r, b.at)
		if err := b.at.Err(); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) leaveOut(alarm *value) {
	name := alarm.Peek("AlarmName")
	r.note(name, "the alarm "+name.Text()+" triggers no step policy in these documents")
}

// namesAnother reports whether the dimensions of a pool's metric are of another pool.
func namesAnother(dimensions *value, resourceID string) bool {
	return resourceID != "" && !dimensions.Blank() && !slices.ContainsFunc(dimensions.Entries(), func(d *value) bool {
		return path.Base(d.Get("Value").Text()) == path.Base(resourceID)
	})
}

func trigger(a *scaling.Alarm, act action) {
	switch act.state {
	case scaling.AlarmFiring:
		a.OnFiring = append(a.OnFiring, act.policy)
	case scaling.AlarmOK:
		a.OnOK = append(a.OnOK, act.policy)
	case scaling.AlarmNoData:
		a.OnNoData = append(a.OnNoData, act.policy)
	}
}
