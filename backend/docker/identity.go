package docker

import (
	"context"
	"strings"
	"time"

	"github.com/moby/moby/client"
)

// identityLifetime is how long an engine's identity is used before it is asked again.
const identityLifetime = time.Minute

type engineIdentity struct {
	name    string
	expires time.Time
}

// Identity implements [backend.Identifier], with the ID of each engine. One that
// stops answering keeps its last ID, so that the other zones carry on.
func (c *Compute) Identity(ctx context.Context) (string, error) {
	all := map[*engine][]string{}
	for _, e := range c.engines {
		all[e] = nil
	}
	names, err := gather(all, func(e *engine, _ []string) ([]string, error) {
		name, err := e.identify(ctx)
		return []string{e.instanceID(name)}, err
	})
	if err != nil {
		return "", err
	}
	return "docker/" + strings.Join(names, ","), nil
}

func (e *engine) identify(ctx context.Context) (string, error) {
	known := e.identity.Load()
	if known != nil {
		if time.Now().Before(known.expires) {
			return known.name, nil
		}
		// Other callers use the known name meanwhile, and this one waits only briefly.
		e.identity.Store(&engineIdentity{known.name, time.Now().Add(identityLifetime)})
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, 2*time.Second)
		defer cancel()
	}
	name, err := e.readIdentity(ctx)
	switch {
	case err == nil:
		e.identity.Store(&engineIdentity{name, time.Now().Add(identityLifetime)})
		return name, nil
	case known != nil:
		return known.name, nil
	}
	return "", classify(err)
}

// readIdentity asks twice, because Podman makes up a new ID for each answer.
// Its host name and storage directory serve instead.
func (e *engine) readIdentity(ctx context.Context) (string, error) {
	first, err := e.client.Info(ctx, client.InfoOptions{})
	if err != nil {
		return "", err
	}
	second, err := e.client.Info(ctx, client.InfoOptions{})
	if first.Info.ID != "" && first.Info.ID == second.Info.ID {
		return first.Info.ID, nil
	}
	return first.Info.Name + ":" + first.Info.DockerRootDir, err
}
