package awsdoc

import (
	"encoding/json"
	"errors"
	"io"
	"slices"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/fleet"
)

type launchResponse struct {
	AutoScalingGroupName string
	ClientToken          string
	Instances            []launched
	Errors               []launchFailure
}

type placement struct {
	InstanceType     string `json:",omitzero"`
	MarketType       string `json:",omitzero"`
	SubnetID         string `json:"SubnetId,omitzero"`
	AvailabilityZone string `json:",omitzero"`
}

type launched struct {
	placement
	InstanceIDs []string `json:"InstanceIds"`
}

type launchFailure struct {
	placement
	ErrorCode    string
	ErrorMessage string
}

var marketTypes = map[backend.Market]string{backend.OnDemand: "OnDemand", backend.Spot: "Spot"}

// WriteLaunch writes the result of a group's synchronous launch as JSON, in the
// shape of a LaunchInstances response. It leaves out what is not known, such as
// the ID of a zone.
func WriteLaunch(w io.Writer, group string, result fleet.LaunchResult) error {
	response := launchResponse{group, result.Token, []launched{}, []launchFailure{}}
	for _, instance := range result.Instances {
		at := placement{instance.Type, marketTypes[instance.Market], instance.Subnet, instance.Zone}
		i := slices.IndexFunc(response.Instances, func(l launched) bool { return l.placement == at })
		if i < 0 {
			i, response.Instances = len(response.Instances), append(response.Instances, launched{placement: at})
		}
		response.Instances[i].InstanceIDs = append(response.Instances[i].InstanceIDs, instance.ID)
	}
	for _, f := range result.Failures {
		failure := launchFailure{placement: placement{f.Type, marketTypes[f.Market], f.Subnet, f.Zone}, ErrorCode: errorCode(f)}
		if f.Err != nil {
			failure.ErrorMessage = f.Err.Error()
		}
		response.Errors = append(response.Errors, failure)
	}
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(response)
}

// errorCode returns the provider's code, or else the nearest of AWS's.
func errorCode(f fleet.LaunchFailure) string {
	switch {
	case f.Code != "":
		return f.Code
	case errors.Is(f.Err, backend.ErrNoCapacity):
		return "InsufficientInstanceCapacity"
	case errors.Is(f.Err, backend.ErrThrottled):
		return "RequestLimitExceeded"
	case errors.Is(f.Err, fleetkit.ErrLimit):
		return "LimitExceeded"
	}
	return "InternalError"
}
