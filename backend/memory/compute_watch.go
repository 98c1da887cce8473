package memory

import (
	"container/heap"
	"context"
	"slices"
	"time"

	"github.com/fleetkit/fleetkit/internal/idle"
)

// instanceWatch is one call of [Compute.WatchInstances].
type instanceWatch struct {
	changed []string // not delivered yet
	wake    idle.Signal
}

// WatchInstances implements [backend.InstanceWatcher]. A change is announced
// once [Config.Staleness] has passed. Faults on [OpWatchInstances] strike as the
// watch begins.
func (c *Compute) WatchInstances(ctx context.Context, changed func(id string)) error {
	watch := new(instanceWatch)
	defer func() {
		defer c.w.lock()()
		c.watches = slices.DeleteFunc(c.watches, func(other *instanceWatch) bool { return other == watch })
	}()
	err := perform(ctx, c.w, &Call{Op: OpWatchInstances}, func() error {
		c.watches = append(c.watches, watch)
		return nil
	})
	for err == nil {
		ids, wake, next := c.takeChanges(watch)
		for _, id := range ids {
			changed(id)
		}
		err = idle.Wait(ctx, c.w.Clock, wake, next)
	}
	return err
}

// takeChanges returns what a watch has to deliver, and when to look again.
func (c *Compute) takeChanges(watch *instanceWatch) (ids []string, wake <-chan struct{}, next time.Time) {
	defer c.w.lock()()
	ids, watch.changed = watch.changed, nil
	if len(c.scheduled) > 0 {
		next = c.scheduled[0].at
	}
	return ids, watch.wake.Next(), next
}

// schedule arranges a change to an instance, and has the watches wake up for it.
func (c *Compute) schedule(at time.Time, change func()) {
	if !at.After(c.w.now) {
		change()
		return
	}
	if len(c.scheduled) == 0 || at.Before(c.scheduled[0].at) {
		for _, watch := range c.watches {
			watch.wake.Fire()
		}
	}
	heap.Push(&c.scheduled, event{at: at})
	c.w.at(at, func() {
		heap.Pop(&c.scheduled)
		change()
	})
}

// announce tells the watches of a change once listings show it.
func (c *Compute) announce(id string) {
	if len(c.watches) == 0 {
		return
	}
	c.schedule(c.w.now.Add(c.w.cfg.Staleness), func() {
		for _, watch := range c.watches {
			watch.changed = append(watch.changed, id)
			watch.wake.Fire()
		}
	})
}
