package memory

import (
	"context"
	"slices"
)

// Identity implements [backend.Identifier]. It is left out of [World.Calls], as
// a real backend caches it, but [Fail] on [OpIdentity] strikes it.
func (c *Compute) Identity(context.Context) (string, error) {
	defer c.w.lock()()
	if f := c.w.strike(failCall, &Call{Op: OpIdentity}); f != nil {
		return "", f.err
	}
	return c.identity, nil
}

// SetIdentity switches to another account, as other credentials would. The
// backend's methods then know only the instances launched under that identity.
// The rest keep running, and [Compute.Instances] still shows them. A new
// Compute's identity is "memory".
func (c *Compute) SetIdentity(identity string) {
	defer c.w.lock()()
	c.identity = identity
}

// lookupOwn is lookup among the instances of the present identity.
func (c *Compute) lookupOwn(ids []string) []*instance {
	return slices.DeleteFunc(c.lookup(ids), func(in *instance) bool { return in.identity != c.identity })
}
