package association_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/benbjohnson/clock"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/association"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/internal/idle"
	"github.com/fleetkit/fleetkit/target"
)

const (
	name = "patch"
	day  = 24 * time.Hour
)

// start is when a synctest bubble begins: a Saturday.
var start = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)

// rig is a manager in a simulated world where commands take a minute.
type rig struct {
	*testing.T
	*memory.World
	config  association.Config
	manager *association.Manager
	ctx     context.Context
	crash   context.CancelFunc

	mu     sync.Mutex
	events []fleetkit.Event
}

// simulate runs a test in a bubble, with the given number of nodes tagged env=prod.
func simulate(t *testing.T, nodes int, test func(*rig), options ...func(*rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		w := memory.New(memory.Config{Clock: clock.New(), CommandTime: time.Minute})
		r := &rig{T: t, World: w}
		r.config = association.Config{Store: w.Store, Inventory: w.Inventory, Executor: w.Resumer, Clock: w.Clock, OnEvent: r.record, Seed: 1}
		for i := range nodes {
			w.Inventory.Put(prod(id(i)))
		}
		for _, option := range options {
			option(r)
		}
		r.restart()
		test(r)
	})
}

func plainExecutor(r *rig) { r.config.Executor = r.Executor }
func polled(r *rig)        { r.config.Inventory = backend.InventoryFunc(r.Inventory.Inventory) }

// eachExecutor runs a test with an executor that can resume and one that cannot.
func eachExecutor(t *testing.T, nodes int, test func(*rig)) {
	t.Run("resumer", func(t *testing.T) { simulate(t, nodes, test) })
	t.Run("plain", func(t *testing.T) { simulate(t, nodes, test, plainExecutor) })
}

// eachInventory runs a test with an inventory that is watched and one that is polled.
func eachInventory(t *testing.T, nodes int, test func(*rig)) {
	t.Run("watched", func(t *testing.T) { simulate(t, nodes, test) })
	t.Run("polled", func(t *testing.T) { simulate(t, nodes, test, polled) })
}

func id(i int) string { return fmt.Sprintf("n%03d", i) }

func prod(id string) target.Node { return target.Node{ID: id, Tags: map[string]string{"env": "prod"}} }

func offline(id string) target.Node {
	n := prod(id)
	n.Offline = true
	return n
}

// spec returns a run-once spec for the prod nodes, with the changes applied.
func spec(changes ...func(*association.Spec)) association.Spec {
	s := association.Spec{Name: name, Document: backend.Shell("true"), Target: target.Tag("env", "prod")}
	for _, change := range changes {
		change(&s)
	}
	return s
}

// restart crashes the manager, if there is one, and makes another.
func (r *rig) restart() {
	if r.crash != nil {
		r.crash()
		synctest.Wait()
	}
	r.ctx, r.crash = context.WithCancel(r.Context())
	var err error
	r.manager, err = association.New(r.config)
	require.NoError(r, err)
}

func (r *rig) record(e fleetkit.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.events = append(r.events, e)
}

func details[D fleetkit.Detail](r *rig) (found []D) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, e := range r.events {
		if d, ok := e.Detail.(D); ok {
			found = append(found, d)
		}
	}
	return found
}

// put puts a spec and settles.
func (r *rig) put(changes ...func(*association.Spec)) {
	r.Helper()
	require.NoError(r, r.manager.Put(r.ctx, spec(changes...)))
	r.advance(0)
}

func (r *rig) advance(d time.Duration) {
	r.Helper()
	require.NoError(r, r.Advance(r.ctx, d, r.manager))
}

func (r *rig) startByHand() association.ExecutionID {
	r.Helper()
	id, err := r.manager.Start(r.ctx, name)
	require.NoError(r, err)
	r.advance(0)
	return id
}

func (r *rig) status() association.Status {
	r.Helper()
	s, err := r.manager.Get(r.ctx, name)
	require.NoError(r, err)
	return s
}

func (r *rig) execution(id association.ExecutionID) association.Execution {
	r.Helper()
	e, err := r.manager.Execution(r.ctx, name, id)
	require.NoError(r, err)
	return e
}

// requireLatest checks the latest execution over all targets, and returns it.
func (r *rig) requireLatest(state association.ExecutionState, counts association.Counts) association.Execution {
	r.Helper()
	e := r.execution(association.Latest)
	require.Equal(r, counts, e.Counts)
	require.Equal(r, state, e.State)
	return e
}

func (r *rig) last(node string) association.NodeResult {
	r.Helper()
	result, err := r.manager.LastResult(r.ctx, name, node)
	require.NoError(r, err)
	return result
}

// ran lists the nodes on which commands really started, in order.
func (r *rig) ran() []string {
	var nodes []string
	for _, run := range r.Executor.Runs() {
		nodes = append(nodes, run.Node.ID)
	}
	return nodes
}

// starts lists when commands really started, counted from the start of the test.
func (r *rig) starts() []time.Duration {
	var times []time.Duration
	for _, run := range r.Executor.Runs() {
		times = append(times, run.Start.Sub(start))
	}
	return times
}

// call is a blocking call that the world steps.
type call struct {
	done bool
	err  error
}

func (r *rig) call(fn func(context.Context) error) *call {
	c := new(call)
	r.Go(r.ctx, func(ctx context.Context) { c.err, c.done = fn(ctx), true })
	r.advance(0)
	return c
}

func (r *rig) apply(node string, names ...string) *call {
	return r.call(func(ctx context.Context) error { return r.manager.Apply(ctx, node, names...) })
}

func (c *call) requireSuccess(r *rig) {
	r.Helper()
	require.True(r, c.done)
	require.NoError(r, c.err)
}

// all reads every page of a listing.
func all[T any](r *rig, list func(context.Context, string, fleetkit.Cursor) (fleetkit.Page[T], error)) (items []T) {
	r.Helper()
	for cursor := fleetkit.Cursor(""); ; {
		page, err := list(r.ctx, name, cursor)
		require.NoError(r, err)
		require.LessOrEqual(r, len(page.Items), 100)
		if items, cursor = append(items, page.Items...), page.Next; cursor == "" {
			return items
		}
	}
}

// sleep waits on the world's clock.
func sleep(ctx context.Context, r *rig, d time.Duration) error {
	return idle.Wait(ctx, r.Clock, nil, r.Clock.Now().Add(d))
}
