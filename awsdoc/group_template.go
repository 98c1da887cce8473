package awsdoc

import (
	"cmp"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/fleet"
	"github.com/fleetkit/fleetkit/internal/document"
)

var (
	onDemandStrategies = map[string]backend.Strategy{"prioritized": backend.Prioritized, "lowest-price": backend.LowestPrice}

	spotStrategies = map[string]backend.Strategy{
		"lowest-price": backend.LowestPrice, "price-capacity-optimized": backend.PriceCapacityOptimized,
		"capacity-optimized": backend.CapacityOptimized, "capacity-optimized-prioritized": backend.CapacityOptimizedPrioritized,
	}
)

// launchSource reads what a group's instances are made from, which AWS takes
// in one of four ways.
func launchSource(v *value, spec *fleet.Spec) {
	var given *value
	for _, name := range []string{"LaunchTemplate", "MixedInstancesPolicy", "LaunchConfigurationName", "InstanceId"} {
		source := v.Get(name)
		if source.Unfilled() {
			continue
		}
		if given != nil {
			source.Fail("cannot be used with %s", given.Key())
		}
		switch given = source; name {
		case "LaunchTemplate":
			spec.Template = template(source)
		case "MixedInstancesPolicy":
			launch := source.Get("LaunchTemplate")
			spec.Template = template(launch.Get("LaunchTemplateSpecification").Required())
			spec.Types = instanceTypes(launch.Get("Overrides"), spec.Template)
			spec.Markets = markets(source.Get("InstancesDistribution"))
		default: // AWS makes a launch configuration from an instance
			spec.Template, spec.LegacyTemplate = backend.Template{ID: source.Text()}, true
		}
	}
}

func template(v *value) backend.Template {
	t := backend.Template{
		ID:      cmp.Or(v.Get("LaunchTemplateId").Text(), v.Get("LaunchTemplateName").Text()),
		Version: v.Get("Version").Text(),
	}
	if t.ID == "" && t.Version != "" {
		v.Fail("needs LaunchTemplateId or LaunchTemplateName")
	}
	return t
}

func instanceTypes(v *value, base backend.Template) []fleet.InstanceType {
	var types []fleet.InstanceType
	for _, override := range v.Items() {
		if override.Unfilled() {
			continue
		}
		refuse(override, "InstanceRequirements")
		t := fleet.InstanceType{
			Name:     override.Get("InstanceType").Required().Text(),
			Weight:   override.Get("WeightedCapacity").Int(1, 999),
			Template: template(override.Get("LaunchTemplateSpecification")),
		}
		if image := override.Get("ImageId").Text(); image != "" {
			if t.Template.ID == "" {
				t.Template = base
			}
			t.Template.Data = map[string]string{"image": image}
		}
		types = append(types, t)
	}
	return types
}

func markets(v *value) fleet.Markets {
	refuse(v, "DistributionSegments")
	m := fleet.Markets{
		OnDemandBase:     count(v.Get("OnDemandBaseCapacity")),
		OnDemandStrategy: document.OneOf(v.Get("OnDemandAllocationStrategy"), onDemandStrategies),
		SpotStrategy:     document.OneOf(v.Get("SpotAllocationStrategy"), spotStrategies),
		SpotPools:        v.Get("SpotInstancePools").Int(0, 20),
	}
	if onDemand := v.Get("OnDemandPercentageAboveBaseCapacity"); !onDemand.Blank() {
		m.SpotPercent = 100 - onDemand.Int(0, 100)
	}
	if price := v.Get("SpotMaxPrice"); !price.Blank() {
		m.SpotMaxPrice = price.Float()
		if m.SpotMaxPrice <= 0 {
			price.Fail("must be above zero; leave it out for no cap")
		}
	}
	return m
}
