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
	// capacityCodes say that a zone has no room for a type, for now.
	capacityCodes = []string{
		"InsufficientInstanceCapacity", "InsufficientHostCapacity", "InsufficientCapacity", "UnfulfillableCapacity",
		"Unsupported", "InsufficientFreeAddressesInSubnet", "ReservationCapacityExceeded", "SpotMaxPriceTooLow",
		"InsufficientVolumeCapacity",
	}
	// quotaCodes say that the account has reached a limit for the region.
	quotaCodes = []string{
		"VcpuLimitExceeded", "InstanceLimitExceeded", "MaxSpotInstanceCountExceeded", "MaxFleetCountExceeded", "VolumeLimitExceeded",
	}
	// credentialCodes refuse a request before it is acted on, until the client's
	// credentials or clock are renewed.
	credentialCodes = []string{"AuthFailure", "RequestExpired", "ExpiredToken"}
	// instanceCodes fail a call about many instances because of one.
	instanceCodes = []string{"OperationNotPermitted", "IncorrectInstanceState", "UnsupportedOperation"}
	// transientCodes are client errors that promise nothing: their cause may be
	// temporary, or an earlier attempt that is still under way.
	transientCodes = []string{"IncorrectInstanceState", "IdempotentCallInProgress", "RequestTimeout", "UnknownError", ""}
)

func apiError(err error) (code, message string) {
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		return api.ErrorCode(), api.ErrorMessage()
	}
	return "", ""
}

// errorKind returns the backend error that one of EC2's stands for, or nil.
func errorKind(code, message string) error {
	_, throttle := retry.DefaultThrottleErrorCodes[code]
	switch {
	case throttle:
		return backend.ErrThrottled
	case slices.Contains(quotaCodes, code):
		return backend.ErrQuota
	case slices.Contains(capacityCodes, code),
		code == "InvalidFleetConfiguration" && strings.Contains(message, "not supported in your requested Availability Zone"):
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
	code, message := apiError(err)
	kind := errorKind(code, message)
	if response, ok := errors.AsType[*awshttp.ResponseError](err); ok && kind == nil && !slices.Contains(transientCodes, code) {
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
	if kind == nil || err == nil || errors.Is(err, kind) {
		return err
	}
	return fmt.Errorf("%w: %w", kind, err)
}
