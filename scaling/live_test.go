package scaling_test

import (
	"context"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/benbjohnson/clock"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/scaling"
)

// live is a scaler in a simulated world that has one resource, "r".
type live struct {
	*memory.World
	*scaling.Scaler
	t       *testing.T
	config  scaling.Config
	store   *faultyStore
	counter *memory.Counter

	mu     sync.Mutex
	events []fleetkit.Event
}

func newLive(t *testing.T, desired int, policies ...scaling.Policy) *live {
	t.Helper()
	mock := clock.NewMock()
	mock.Set(start)
	l := &live{World: memory.New(memory.Config{Clock: mock}), t: t}
	l.counter, l.store = l.Resources.Put("r", desired), &faultyStore{Store: l.Store}
	l.config = scaling.Config{
		Resources: l.Resources, Metrics: l.Metrics, Store: l.store, Clock: mock, Policies: policies,
		OnEvent: func(e fleetkit.Event) {
			l.mu.Lock()
			defer l.mu.Unlock()
			l.events = append(l.events, e)
		},
	}
	l.restart()
	return l
}

// restart replaces the scaler, as after a crash.
func (l *live) restart() {
	var err error
	l.Scaler, err = scaling.New(l.config)
	require.NoError(l.t, err)
}

func (l *live) put(spec scaling.Spec) {
	l.t.Helper()
	require.NoError(l.t, l.Put(l.t.Context(), spec))
	l.advance(0)
}

func (l *live) advance(d time.Duration) {
	l.t.Helper()
	require.NoError(l.t, l.Advance(l.t.Context(), d, l.Scaler))
}

// sleep lets time pass with no scaler running.
func (l *live) sleep(d time.Duration) { l.Clock.(*clock.Mock).Add(d) }

func (l *live) get() scaling.Status {
	l.t.Helper()
	status, err := l.Get(l.t.Context(), "r")
	require.NoError(l.t, err)
	return status
}

func (l *live) history() []scaling.Activity {
	l.t.Helper()
	page, err := l.Activities(l.t.Context(), "r", "")
	require.NoError(l.t, err)
	return page.Items
}

func (l *live) outcomes() (outcomes []scaling.ActivityState) {
	for _, a := range l.history() {
		outcomes = append(outcomes, a.State)
	}
	return outcomes
}

// details returns the details of the events of one type.
func details[D fleetkit.Detail](l *live) (found []D) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, e := range l.events {
		if d, ok := e.Detail.(D); ok {
			found = append(found, d)
		}
	}
	return found
}

// faultyStore counts commits, and can fail one before or after it lands.
type faultyStore struct {
	backend.Store
	commits atomic.Int64
	// failAt is the number of the commit that fails, and lands says whether it
	// takes effect all the same.
	failAt int64
	lands  bool
}

func (s *faultyStore) Update(ctx context.Context, name string, since backend.Revision, decide func(backend.Changes) (*backend.Commit, error)) error {
	struck := false
	err := s.Store.Update(ctx, name, since, func(changes backend.Changes) (*backend.Commit, error) {
		commit, err := decide(changes)
		if commit != nil && err == nil {
			if struck = s.commits.Add(1) == s.failAt; struck && !s.lands {
				return nil, nil
			}
		}
		return commit, err
	})
	if struck {
		return memory.ErrNoReply
	}
	return err
}

func itoa(n int) string { return strconv.Itoa(n) }
