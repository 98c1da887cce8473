package association

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/internal/idle"
)

const (
	// forgetTries is how often the executor is asked to forget a result.
	forgetTries = 4
	// forgetConcurrency is how many results a shutdown has forgotten at a time.
	forgetConcurrency = 50
	abandonTimeout    = 3 * time.Second
)

// pendingForgets holds the stored results that the executor still keeps. They
// are the manager's, because a delete or a hand-over may end their worker first.
type pendingForgets struct {
	mu       sync.Mutex
	commands map[string]backend.Command
}

// add reports false if the command is there already.
func (p *pendingForgets) add(cmd backend.Command) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	_, present := p.commands[cmd.Key]
	p.commands[cmd.Key] = cmd
	return !present
}

func (p *pendingForgets) remove(key string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.commands, key)
}

func (p *pendingForgets) takeAll() (commands []backend.Command) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, key := range slices.Sorted(maps.Keys(p.commands)) {
		commands = append(commands, p.commands[key])
	}
	clear(p.commands)
	return commands
}

// forget has the executor forget a result, in the background. If the result has
// a stored receipt, a later decision then deletes that.
func (w *worker) forget(ctx context.Context, cmd backend.Command, hasReceipt bool) {
	if !w.forgets.add(cmd) {
		return
	}
	w.runner.Go(ctx, func(ctx context.Context) {
		for tries := 1; w.tell(ctx, w.resumer.Forget, cmd) != nil; tries++ {
			if tries == forgetTries && ctx.Err() == nil {
				break
			}
			if !w.backOff(ctx, tries, time.Time{}) {
				return
			}
		}
		w.forgets.remove(cmd.Key)
		if hasReceipt {
			w.dropReceipt(cmd.Key)
		}
	})
}

// abandon stops and forgets a command whose result nobody awaits any more, as when
// its node has ended. An executor may run commands, or keep their records, elsewhere
// than on the node. A node that is gone cannot answer, so the one try is short.
// A task that has just ended is no exception: this may be the worker's last step.
func (w *worker) abandon(ctx context.Context, r *run) {
	if w.resumer == nil || r.call != nil {
		return
	}
	w.runner.Go(ctx, func(ctx context.Context) {
		brief, cancel := idle.WithTimeout(context.WithoutCancel(ctx), w.runner.Clock, abandonTimeout)
		defer cancel()
		if cmd := r.bound(); w.tell(brief, w.resumer.Interrupt, cmd) == nil {
			w.forget(ctx, cmd, false)
		}
	})
}

// dropReceipt leaves the receipt to the next decision, which it brings about
// only if no command will.
func (w *worker) dropReceipt(key string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.forgotten = append(w.forgotten, key)
	if w.active == 0 {
		w.owner.Wake()
	}
}

// forgetAll makes a last try at what a shutdown kept from being forgotten.
func (m *Manager) forgetAll(ctx context.Context) {
	commands := m.forgets.takeAll()
	var failed atomic.Int64
	shares := slices.Collect(slices.Chunk(commands, 1+len(commands)/forgetConcurrency))
	idle.Each(ctx, shares, func(ctx context.Context, share []backend.Command) error {
		for _, cmd := range share {
			if ctx.Err() != nil || m.tell(ctx, m.resumer.Forget, cmd) != nil {
				failed.Add(1)
			}
		}
		return nil
	})
	if n := failed.Load(); n > 0 {
		m.runner.Log.Warn("some results are left on their nodes", "results", n)
	}
}
