package fleet

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/fleet/internal/plan"
	"github.com/fleetkit/fleetkit/internal/control"
)

// identityTimeout limits one request for the provider's identity.
const identityTimeout = 10 * time.Second

// ErrWrongProvider means that the backend's [backend.Identifier] names another
// account, region or cluster than the one that a group's instances are in. The
// replica then does nothing for that group but report it.
var ErrWrongProvider = errors.New("wrong provider")

func wrongProvider(stored, present string) error {
	return fmt.Errorf("%w: the group belongs to %q, and the backend is connected to %q; correct its credentials, or call AcceptProvider",
		ErrWrongProvider, stored, present)
}

// AcceptProvider moves the group to the identity that the backend has now,
// after a deliberate change such as a rebuilt cluster. Instances that the new
// provider does not list are then presumed lost, and replaced.
func (g *Group) AcceptProvider(ctx context.Context) error {
	identity, err := g.m.provider.identify(ctx)
	if err != nil {
		return err
	}
	return g.update(ctx, func(s *plan.Step) error {
		s.AcceptProvider(identity)
		return nil
	})
}

// identify asks for the backend's identity, which is empty if it has none.
func (p *provider) identify(ctx context.Context) (string, error) {
	identifier, ok := p.compute.(backend.Identifier)
	if !ok {
		return "", nil
	}
	identity, err := control.Call(ctx, p.env, identityTimeout, identifier.Identity)
	if err != nil {
		return "", fmt.Errorf("ask for the provider's identity: %w", err)
	}
	p.identity.Store(&identity)
	return identity, nil
}

func (p *provider) lastIdentity() string {
	if identity := p.identity.Load(); identity != nil {
		return *identity
	}
	return ""
}

// requireIdentity fails unless the backend has the stored identity, or one of
// the two is unknown. The error promises that the call had no effect.
func (p *provider) requireIdentity(ctx context.Context, stored string) error {
	if stored == "" {
		return nil
	}
	present, err := p.identify(ctx)
	if present != "" && present != stored {
		err = wrongProvider(stored, present)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", backend.ErrUnreachable, err)
	}
	return nil
}

// checkIdentity compares the group's identity with the backend's last answer. A
// group with nothing at the provider can be deleted under any.
func (g *model) checkIdentity() error {
	stored, present := g.index.Head.Provider, g.manager.provider.lastIdentity()
	if stored == "" || present == "" || stored == present || g.index.Head.Deletion != "" && g.index.Empty() {
		return nil
	}
	return wrongProvider(stored, present)
}
