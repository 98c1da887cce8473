package docker

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/moby/moby/api/types/events"
	"github.com/moby/moby/client"
)

// WatchInstances implements [backend.InstanceWatcher], from the engines' event
// streams. It opens a broken stream again after a second, so that one engine's
// failure does not silence the others, and returns only when ctx ends.
func (c *Compute) WatchInstances(ctx context.Context, changed func(id string)) error {
	var watchers sync.WaitGroup
	for _, e := range c.engines {
		watchers.Go(func() {
			for ctx.Err() == nil {
				e.watch(ctx, changed)
				select {
				case <-ctx.Done():
				case <-time.After(time.Second):
				}
			}
		})
	}
	watchers.Wait()
	return ctx.Err()
}

// stateEvents change how a container is listed. The last two are Podman's.
var stateEvents = []string{"start", "die", "destroy", "pause", "unpause", "health_status", "died", "remove"}

// watch announces changes until the stream ends.
func (e *engine) watch(ctx context.Context, changed func(id string)) {
	stream := e.client.Events(ctx, client.EventsListOptions{Filters: client.Filters{}.Add("type", "container").Add("label", keyLabel)})
	for {
		select {
		case <-stream.Err:
			return
		case event := <-stream.Messages:
			if event.Action == events.ActionHealthStatusHealthy || event.Action == events.ActionDestroy {
				e.neverHealthy.Delete(event.Actor.ID)
			}
			if action, _, _ := strings.Cut(string(event.Action), ":"); slices.Contains(stateEvents, action) {
				changed(e.instanceID(event.Actor.ID))
			}
		}
	}
}
