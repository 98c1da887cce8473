package awsdoc

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fleetkit/fleetkit/scaling"
)

// joinScaling makes a spec of each resource, whatever order its parts came in.
func (r *reader) joinScaling() error {
	alarmsOnly := len(r.resources) == 0
	if err := r.settleUnrelated(alarmsOnly); err != nil {
		return err
	}
	slices.SortFunc(r.alarms, func(a, b alarm) int { return cmp.Compare(a.Name, b.Name) })
	r.resourcesFromAlarms()
	r.resourceFromGroup()
	if err := r.adoptFragments(); err != nil {
		return err
	}
	resources := slices.SortedFunc(maps.Values(r.resources), byKey)
	if err := r.attachAlarms(newDirectory(resources), alarmsOnly); err != nil {
		return err
	}
	dimensions := map[string]int{}
	for _, res := range resources {
		dimensions[res.key.id]++
	}
	for _, res := range resources {
		if err := res.nameSteps(); err != nil {
			return err
		}
		r.joinGroup(res)
		spec := res.sorted()
		spec.Resource = res.key.id
		if dimensions[res.key.id] > 1 {
			spec.Resource += " " + cmp.Or(res.key.dimension, res.key.service)
		}
		r.specs.Scaling = append(r.specs.Scaling, spec)
	}
	return nil
}

func byKey(a, b *resource) int {
	return cmp.Or(cmp.Compare(a.key.id, b.key.id), cmp.Compare(a.key.dimension, b.key.dimension), cmp.Compare(a.key.service, b.key.service))
}

// resourcesFromAlarms takes the resources from the alarms' actions, if no other
// document names any.
func (r *reader) resourcesFromAlarms() {
	if len(r.alarms) == 0 || len(r.resources) > 1 || len(r.resources) == 1 && r.resources[resourceKey{}] == nil {
		return
	}
	for _, a := range r.alarms {
		for _, act := range a.actions {
			if act.resource.id != "" {
				r.resource(act.resource, a.at)
			}
		}
	}
	if len(r.resources) == 0 {
		r.resource(resourceKey{}, r.alarms[0].at)
	}
}

// adoptFragments gives the documents that name no resource to the only one.
func (r *reader) adoptFragments() error {
	loose := r.resources[resourceKey{}]
	if loose == nil || len(r.resources) == 1 {
		return nil
	}
	delete(r.resources, resourceKey{})
	if len(r.resources) > 1 {
		return loose.at.Errorf("this names no resource, and the other documents are about %d", len(r.resources))
	}
	owner := slices.Collect(maps.Values(r.resources))[0]
	owner.unnamed = loose.unnamed
	maps.Copy(owner.groupPolicies, loose.groupPolicies)
	for _, policy := range loose.spec.Policies {
		r.addPolicy(loose.at, owner, policy)
	}
	for _, s := range loose.schedules {
		r.addSchedule(loose.at, owner, s)
	}
	if loose.bounds != nil {
		r.setBounds(loose.at, owner, *loose.bounds)
	}
	if loose.suspended != nil {
		r.setSuspended(loose.at, owner, *loose.suspended)
	}
	return loose.at.Err()
}

// nameSteps names each bare step configuration after a policy that the alarms
// trigger and no document declares: the one that its file is named after, or else the only one.
func (res *resource) nameSteps() error {
	wanted := map[string]bool{}
	for _, a := range res.spec.Alarms {
		for _, name := range slices.Concat(a.OnFiring, a.OnOK, a.OnNoData) {
			wanted[name] = true
		}
	}
	for _, policy := range res.spec.Policies {
		delete(wanted, policy.Info().Name)
	}
	var left []unnamedPolicy
	for _, p := range res.unnamed {
		p.Name = fileStem(p.at)
		if wanted[p.Name] {
			delete(wanted, p.Name)
			res.spec.Policies = append(res.spec.Policies, p.Stepped)
		} else {
			left = append(left, p)
		}
	}
	switch {
	case len(left) == 0:
		return nil
	case len(left) > 1 || len(wanted) > 1:
		return left[0].at.Errorf("cannot tell which alarm triggers this policy; name the file after the policy, or give it a PolicyName")
	}
	left[0].Name = ""
	for name := range wanted {
		left[0].Name = name
	}
	res.spec.Policies = append(res.spec.Policies, left[0].Stepped)
	return nil
}

// fileStem returns the name of v's file, without its folder and extension.
func fileStem(v *value) string {
	file := filepath.Base(v.Source())
	return strings.TrimSuffix(file, filepath.Ext(file))
}

// sorted returns the spec with its policies in order of name, and its
// schedules in order of creation, which breaks their ties.
func (res *resource) sorted() scaling.Spec {
	spec := res.spec
	if b := res.bounds; b != nil {
		spec.Min, spec.Max, spec.ZeroMax = b.min, b.max, b.max == 0
	}
	if res.suspended != nil {
		spec.Suspended = *res.suspended
	}
	slices.SortFunc(spec.Policies, func(a, b scaling.Policy) int { return cmp.Compare(a.Info().Name, b.Info().Name) })
	slices.SortFunc(res.schedules, func(a, b scheduled) int {
		return cmp.Or(a.created.Compare(b.created), cmp.Compare(a.position, b.position), cmp.Compare(a.Name, b.Name))
	})
	for _, s := range res.schedules {
		spec.Schedules = append(spec.Schedules, s.ScheduledAction)
	}
	return spec
}
