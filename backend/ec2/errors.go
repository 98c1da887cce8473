package ec2

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/smithy-go"

	"github.com/fleetkit/fleetkit/backend"
)

var (
	// capacityCodes say that there is no room, or no quota, for now.
	capacityCodes = []string{
		"InsufficientInstanceCapacity", "InsufficientHostCapacity", "InsufficientCapacity", "UnfulfillableCapacity",
		"Unsupported", "InsufficientFreeAddressesInSubnet", "ReservationCapacityExceeded", "SpotMaxPriceTooLow",
		"VcpuLimitExceeded", "InstanceLimitExceeded", "MaxSpotInstanceCountExceeded", "MaxFleetCountExceeded",
		"InsufficientVolumeCapacity", "VolumeLimitExceeded",
	}
	// credentialCodes turn a request away at the door, and pass when the
	// client's credentials or clock are renewed.
	credentialCodes = []string{"AuthFailure", "RequestExpired", "ExpiredToken"}
	// instanceCodes fail a call about many instances because of one.
	instanceCodes = []string{"OperationNotPermitted", "IncorrectInstanceState", "UnsupportedOperation"}
	// passingCodes are client errors that promise nothing: what they complain
	// of may pass, or may be an earlier attempt that is still under way.
	passingCodes = []string{"IncorrectInstanceState", "IdempotentCallInProgress", "RequestTimeout", "UnknownError", ""}
)

func apiError(err error) (code, message string) {
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		return api.ErrorCode(), api.ErrorMessage()
	}
	return "", ""
}

// meaning returns the backend error that a code stands for, or nil.
func meaning(code string) error {
	_, throttle := retry.DefaultThrottleErrorCodes[code]
	switch {
	case throttle:
		return backend.ErrThrottled
	case slices.Contains(capacityCodes, code):
		return backend.ErrNoCapacity
	case slices.Contains(credentialCodes, code):
		return backend.ErrUnreachable
	case strings.HasPrefix(code, "Invalid"), code == "UnauthorizedOperation":
		return backend.ErrPermanent
	}
	return nil
}

// classify adds a backend error to the SDK's where it is certain that the call
// had no effect.
func classify(err error) error {
	code, _ := apiError(err)
	kind := meaning(code)
	if response, ok := errors.AsType[*awshttp.ResponseError](err); ok && kind == nil && !slices.Contains(passingCodes, code) {
		if status := response.HTTPStatusCode(); status >= http.StatusBadRequest && status < http.StatusInternalServerError {
			kind = backend.ErrPermanent
		}
	}
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
		kind = backend.ErrUnreachable
	}
	return wrap(kind, err)
}

func wrap(kind, err error) error {
	if kind == nil {
		return err
	}
	return fmt.Errorf("%w: %w", kind, err)
}
