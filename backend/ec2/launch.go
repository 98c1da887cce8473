package ec2

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/fleetkit/fleetkit/backend"
)

// maxFleetCapacity is the most that one fleet may ask for under AWS's default quota.
const maxFleetCapacity = 10_000

// Launch implements [backend.Compute] with one CreateFleet call for each 10,000
// units. The instances that it returns have no address yet.
func (c *Compute) Launch(ctx context.Context, req backend.LaunchRequest) (backend.LaunchResult, error) {
	var total backend.LaunchResult
	if err := cmp.Or(req.Validate(), wrap(backend.ErrPermanent, c.CheckLaunch(req))); err != nil {
		return total, err
	}
	// Each fleet's token and size follow from the replies before it, which EC2
	// repeats, so a repeated launch sends the same requests.
	for n, remaining := 1, req.Capacity; remaining > 0; n++ {
		part := req
		part.Capacity = min(remaining, maxFleetCapacity)
		if n > 1 {
			part.Token += "-" + strconv.Itoa(n)
		}
		result, err := c.createFleet(ctx, part)
		switch {
		case err == nil:
		case n == 1:
			return total, err
		case errors.Is(err, backend.ErrNoCapacity), errors.Is(err, backend.ErrPermanent):
			code, _ := apiError(err)
			result.Failures = []backend.LaunchFailure{{Code: code, Err: err}}
		default: // not wrapped, since the call as a whole has had an effect
			return total, fmt.Errorf("fleet %d of the launch: %s", n, err.Error())
		}
		total.Instances = append(total.Instances, result.Instances...)
		total.Failures = append(total.Failures, result.Failures...)
		launched := 0
		for _, in := range result.Instances {
			launched += req.Weight(in.Type)
		}
		if launched < part.Capacity {
			break
		}
		remaining -= launched
	}
	return total, nil
}

func (c *Compute) createFleet(ctx context.Context, req backend.LaunchRequest) (backend.LaunchResult, error) {
	out, err := c.client.CreateFleet(ctx, fleetInput(req), func(o *sdk.Options) { o.Retryer = aws.NopRetryer{} })
	if err != nil {
		return backend.LaunchResult{}, classify(err)
	}
	if out.FleetId == nil && len(out.Instances)+len(out.Errors) == 0 {
		return backend.LaunchResult{}, errors.New("the reply to CreateFleet names no fleet")
	}
	return launchResult(req, out), nil
}

// fleetInput depends on the request alone, and on no map's order, because EC2
// refuses a repeated token whose parameters differ.
func fleetInput(req backend.LaunchRequest) *sdk.CreateFleetInput {
	in := &sdk.CreateFleetInput{
		Type:        types.FleetTypeInstant,
		ClientToken: &req.Token,
		TargetCapacitySpecification: &types.TargetCapacitySpecificationRequest{
			TotalTargetCapacity:       aws.Int32(int32(req.Capacity)), // at most maxFleetCapacity
			DefaultTargetCapacityType: types.DefaultTargetCapacityTypeOnDemand,
		},
		LaunchTemplateConfigs: templateConfigs(req),
		OnDemandOptions:       &types.OnDemandOptionsRequest{AllocationStrategy: types.FleetOnDemandAllocationStrategyPrioritized},
		SpotOptions:           &types.SpotOptionsRequest{AllocationStrategy: types.SpotAllocationStrategyCapacityOptimizedPrioritized},
	}
	if req.Market == backend.Spot {
		in.TargetCapacitySpecification.DefaultTargetCapacityType = types.DefaultTargetCapacityTypeSpot
	}
	switch req.Strategy {
	case backend.LowestPrice:
		in.OnDemandOptions.AllocationStrategy = types.FleetOnDemandAllocationStrategyLowestPrice
		in.SpotOptions.AllocationStrategy = types.SpotAllocationStrategyLowestPrice
		if req.Market == backend.Spot && req.SpotPools > 0 {
			in.SpotOptions.InstancePoolsToUseCount = aws.Int32(int32(min(req.SpotPools, len(req.Types)))) // a few
		}
	case backend.CapacityOptimized:
		in.SpotOptions.AllocationStrategy = types.SpotAllocationStrategyCapacityOptimized
	case backend.PriceCapacityOptimized:
		in.SpotOptions.AllocationStrategy = types.SpotAllocationStrategyPriceCapacityOptimized
	case backend.Prioritized, backend.CapacityOptimizedPrioritized:
	}
	if len(req.Tags) > 0 {
		in.TagSpecifications = []types.TagSpecification{{ResourceType: types.ResourceTypeInstance, Tags: sortedTags(req.Tags)}}
	}
	return in
}

// templateConfigs returns a config for each template, with an override for
// each of its types.
func templateConfigs(req backend.LaunchRequest) []types.FleetLaunchTemplateConfigRequest {
	var configs []types.FleetLaunchTemplateConfigRequest
	index := map[[2]string]int{}
	for rank, choice := range req.Types {
		key := [2]string{choice.Template.ID, cmp.Or(choice.Template.Version, "$Default")}
		i, ok := index[key]
		if !ok {
			i, index[key] = len(configs), len(configs)
			configs = append(configs, types.FleetLaunchTemplateConfigRequest{LaunchTemplateSpecification: templateSpec(key[0], key[1])})
		}
		override := types.FleetLaunchTemplateOverridesRequest{
			InstanceType:     types.InstanceType(choice.Type),
			ImageId:          optional(choice.Template.Data[imageKey]),
			SubnetId:         optional(req.Subnet),
			Priority:         aws.Float64(float64(rank)),
			WeightedCapacity: aws.Float64(float64(choice.Weight)),
		}
		if zoneID.MatchString(req.Zone) {
			override.AvailabilityZoneId = &req.Zone
		} else {
			override.AvailabilityZone = optional(req.Zone)
		}
		if req.Market == backend.Spot && req.MaxPrice > 0 {
			override.MaxPrice = aws.String(strconv.FormatFloat(req.MaxPrice, 'f', -1, 64))
		}
		configs[i].Overrides = append(configs[i].Overrides, override)
	}
	return configs
}

var (
	templateID = regexp.MustCompile(`^lt-([0-9a-f]{8}|[0-9a-f]{17})$`)
	zoneID     = regexp.MustCompile(`-az[0-9]+$`)
)

func templateSpec(idOrName, version string) *types.FleetLaunchTemplateSpecificationRequest {
	if templateID.MatchString(idOrName) {
		return &types.FleetLaunchTemplateSpecificationRequest{LaunchTemplateId: &idOrName, Version: &version}
	}
	return &types.FleetLaunchTemplateSpecificationRequest{LaunchTemplateName: &idOrName, Version: &version}
}

func optional(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}

// launchResult reads a reply, which may hold instances, errors or both.
func launchResult(req backend.LaunchRequest, out *sdk.CreateFleetOutput) backend.LaunchResult {
	var result backend.LaunchResult
	for _, group := range out.Instances {
		used := overrides(group.LaunchTemplateAndOverrides)
		for _, id := range group.InstanceIds {
			result.Instances = append(result.Instances, backend.Instance{
				ID:     id,
				State:  backend.Booting,
				Zone:   cmp.Or(req.Zone, aws.ToString(group.AvailabilityZone), aws.ToString(used.AvailabilityZone)),
				Subnet: cmp.Or(req.Subnet, aws.ToString(group.SubnetId), aws.ToString(used.SubnetId)),
				Type:   string(cmp.Or(group.InstanceType, used.InstanceType)),
				Market: cmp.Or(req.Market, backend.OnDemand),
				Tags:   maps.Clone(req.Tags),
			})
		}
	}
	for _, e := range out.Errors {
		code, message := aws.ToString(e.ErrorCode), aws.ToString(e.ErrorMessage)
		result.Failures = append(result.Failures, backend.LaunchFailure{
			Type: string(overrides(e.LaunchTemplateAndOverrides).InstanceType),
			Code: code,
			Err:  wrap(errorKind(code, message), fmt.Errorf("%s: %s", code, message)),
		})
	}
	return result
}

func overrides(used *types.LaunchTemplateAndOverridesResponse) *types.FleetLaunchTemplateOverrides {
	if used == nil || used.Overrides == nil {
		return new(types.FleetLaunchTemplateOverrides)
	}
	return used.Overrides
}
