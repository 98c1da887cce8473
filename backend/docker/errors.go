package docker

import (
	"errors"
	"fmt"
	"strings"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/client"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
)

var errNoContainer = errors.New("fleetkit has no such container")

// classify adds a backend error to the client's for a call that is safe to repeat.
func classify(err error) error {
	switch {
	case err == nil:
		return nil
	case errdefs.IsNotFound(err):
		return fmt.Errorf("%w: %w", backend.ErrNotFound, err)
	case errdefs.IsInvalidArgument(err), errdefs.IsPermissionDenied(err), errdefs.IsUnauthorized(err), errdefs.IsNotImplemented(err):
		return fmt.Errorf("%w: %w", backend.ErrPermanent, err)
	case client.IsErrConnectionFailed(err):
		return fmt.Errorf("%w: %w", backend.ErrUnreachable, err)
	}
	return err
}

func classifyCreate(err error) error {
	switch {
	case client.IsErrConnectionFailed(err): // which the client also says when a reply is lost
		return err
	case strings.Contains(err.Error(), "is already in use"): // Docker answers 409, and Podman 500
		return fmt.Errorf("%w: %w", fleetkit.ErrExists, err)
	case strings.Contains(err.Error(), "no space left on device"):
		return fmt.Errorf("%w: %w", backend.ErrNoCapacity, err)
	}
	return classify(err)
}

// classifyStart takes an engine's own failure to start a container, such as a
// port in use or no free address, for a lack of capacity there.
func classifyStart(err error) error {
	switch {
	case !errdefs.IsInternal(err):
		return classify(err)
	case strings.Contains(err.Error(), `exec: "`): // Podman answers 500 for a program that cannot run
		return fmt.Errorf("%w: %w", backend.ErrPermanent, err)
	}
	return fmt.Errorf("%w: %w", backend.ErrNoCapacity, err)
}

// isRefusal reports whether an engine answered that it did not do something.
func isRefusal(err error) bool {
	return errors.Is(err, backend.ErrPermanent) || errors.Is(err, backend.ErrNoCapacity) || errors.Is(err, backend.ErrNotFound)
}

// ignoreNotFound drops the error for a container that is gone. It keeps one for
// something else that is missing, such as the container's network.
func ignoreNotFound(err error) error {
	if errors.Is(err, backend.ErrNotFound) && strings.Contains(strings.ToLower(err.Error()), "no such container") {
		return nil
	}
	return err
}
