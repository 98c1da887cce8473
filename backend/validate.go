package backend

import (
	"fmt"

	"github.com/fleetkit/fleetkit"
)

// Validate refuses a request that no [Compute] could act on. The error wraps
// [ErrPermanent] and a *fleetkit.FieldError, so Launch can return it as it is.
func (r LaunchRequest) Validate() error {
	invalid := func(field, why string) error {
		return fmt.Errorf("%w: %w", fleetkit.Invalid(field, "%s", why), ErrPermanent)
	}
	switch {
	case r.Token == "":
		return invalid("Token", "is required")
	case r.Capacity < 1:
		return invalid("Capacity", "must be at least 1")
	case len(r.Types) == 0:
		return invalid("Types", "must list at least one type")
	}
	for i, t := range r.Types {
		if t.Weight < 1 {
			return invalid(fmt.Sprintf("Types[%d].Weight", i), "must be at least 1")
		}
	}
	return nil
}
