package integration_test

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/benbjohnson/clock"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.etcd.io/bbolt"
	"golang.org/x/sync/errgroup"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/association"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/bolt"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/backend/postgres"
	"github.com/fleetkit/fleetkit/fleet"
	"github.com/fleetkit/fleetkit/internal/testenv"
	"github.com/fleetkit/fleetkit/scaling"
	"github.com/fleetkit/fleetkit/target"
)

const upgradeMessage = "it is in format 3 and this release reads formats 1 to 2: upgrade fleetkit"

func TestStoreOfANewerFormatIsRefused(t *testing.T) {
	check := func(t *testing.T, err error) {
		require.ErrorIs(t, err, fleetkit.ErrUnreadable)
		assert.ErrorContains(t, err, upgradeMessage)
	}
	t.Run("bolt", func(t *testing.T) {
		path := copyOfBoltFile(t, 1)
		editBolt(t, path, func(tx *bbolt.Tx) error { return tx.Bucket([]byte("fleetkit")).Put([]byte("format"), []byte("3")) })
		_, err := bolt.Open(path)
		check(t, err)
	})
	t.Run("postgres", func(t *testing.T) {
		server := testenv.NewPostgres(t)
		openPostgres(t, server, "fleetkit")
		db := connect(t, server)
		_, err := db.Exec(t.Context(), `UPDATE fleetkit.fleetkit_format SET version = 3`)
		require.NoError(t, err)
		_, err = postgres.Open(t.Context(), db, "fleetkit")
		check(t, err)
	})
}

// damages holds what each manager must say of the partition with that name.
var damages = map[string]string{
	"newer":   upgradeMessage,
	"garbled": `record "claim/"`,
	"unknown": `record "mystery/" is of no known kind`,
	"rotten":  "unreadable",
}

var managerKinds = []string{"association", "fleet", "scaling"}

func TestStoreDamageFailsItsOwnPartitionAndNoOther(t *testing.T) {
	t.Run("bolt", func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "fleetkit.db")
		store := openBolt(t, path)
		declareAndDamage(t, store)
		require.NoError(t, store.Close())
		editBolt(t, path, func(tx *bbolt.Tx) error { return rotFirstCommits(tx, "/rotten") })
		checkDamageIsContained(t, openBolt(t, path))
	})
	t.Run("postgres", func(t *testing.T) {
		server := testenv.NewPostgres(t)
		store := openPostgres(t, server, "fleetkit")
		declareAndDamage(t, store)
		_, err := connect(t, server).Exec(t.Context(),
			`UPDATE fleetkit.fleetkit_commits SET data = set_byte(data, 30, get_byte(data, 30) # 1) WHERE partition LIKE '%/rotten'`)
		require.NoError(t, err)
		checkDamageIsContained(t, store)
	})
}

func TestARottenRosterIsMendedAndItsInstancesAreKept(t *testing.T) {
	play := func(t *testing.T, open func() backend.Store, rot func()) {
		c, w := onOwnInstances(open())
		h := mustHost(t, c)
		ctx, stop := context.WithCancel(t.Context())
		var running errgroup.Group
		running.Go(func() error { return h.run(ctx) })
		require.NoError(t, errors.Join(declareTrio(ctx, h, "before")...))
		awaitTrio(t, h, w, "before")
		stop()
		require.NoError(t, running.Wait())

		rot()
		c.store = open()
		h = mustHost(t, c)
		h.start(t)
		require.NoError(t, errors.Join(declareTrio(t.Context(), h, "after")...))
		awaitTrio(t, h, w, "after")
		instances := w.Compute.Instances()
		require.Len(t, instances, 4)
		assert.Equal(t, instances[0].Tags["fleetkit-store"], instances[3].Tags["fleetkit-store"])
	}
	t.Run("bolt", func(t *testing.T) {
		var store *bolt.Store
		path := filepath.Join(t.TempDir(), "fleetkit.db")
		play(t, func() backend.Store { store = openBolt(t, path); return store }, func() {
			require.NoError(t, store.Close())
			editBolt(t, path, func(tx *bbolt.Tx) error { return rotFirstCommits(tx, "") })
		})
	})
	t.Run("postgres", func(t *testing.T) {
		server := testenv.NewPostgres(t)
		play(t, func() backend.Store { return openPostgres(t, server, "fleetkit") }, func() {
			_, err := connect(t, server).Exec(t.Context(), `UPDATE fleetkit.fleetkit_commits SET data = data || 'x' WHERE partition NOT LIKE '%/%'`)
			require.NoError(t, err)
		})
	})
}

// rotFirstCommits flips a bit in each manager's partition whose name has the suffix.
func rotFirstCommits(tx *bbolt.Tx, suffix string) (err error) {
	for _, kind := range managerKinds {
		commits := tx.Bucket([]byte("commits")).Bucket([]byte(kind + suffix))
		key, value := commits.Cursor().First()
		value = slices.Clone(value)
		value[30] ^= 1
		err = errors.Join(err, commits.Put(key, value))
	}
	return err
}

func editBolt(t *testing.T, path string, edit func(*bbolt.Tx) error) {
	db, err := bbolt.Open(path, 0o600, nil)
	require.NoError(t, err)
	require.NoError(t, errors.Join(db.Update(edit), db.Close()))
}

// declareTrio puts a group, a scaler that takes it to two instances, and an
// association that runs on them. It returns each manager's error.
func declareTrio(ctx context.Context, h *host, name string) []error {
	_, err := h.groups.Put(ctx, fleet.Spec{Name: name, Max: 5, Tags: map[string]string{"trio": name}})
	return []error{
		err,
		h.scaler.Put(ctx, scaling.Spec{Resource: name, Min: 2, Max: 5}),
		h.assocs.Put(ctx, association.Spec{Name: name, Document: backend.Shell("true"), Target: target.Tag("trio", name)}),
	}
}

// awaitTrio needs all three managers to be at work.
func awaitTrio(t *testing.T, h *host, w *memory.World, name string) {
	t.Helper()
	eventually(t, func(c *assert.CollectT) {
		status, err := h.assocs.Get(t.Context(), name)
		require.NoError(c, err)
		assert.Equal(c, association.Counts{Succeeded: 2}, status.Nodes)
	})
	assert.Len(t, providerIDs(w, name), 2)
}

// onOwnInstances configures a host on real time whose inventory is its groups.
func onOwnInstances(store backend.Store) (hostConfig, *memory.World) {
	w := memory.New(memory.Config{Clock: clock.New()})
	c := inWorld(w, store)
	c.inventory = nil
	return c, w
}

func declareAndDamage(t *testing.T, store backend.Store) {
	c, _ := onOwnInstances(store)
	h := mustHost(t, c)
	for _, name := range []string{"garbled", "newer", "rotten", "sound", "unknown"} {
		require.NoError(t, errors.Join(declareTrio(t.Context(), h, name)...))
	}
	for name, record := range map[string]backend.Record{
		"newer":   {Key: "format", Value: []byte("3")},
		"garbled": {Key: "claim/", Value: []byte(`{"Replica":`)},
		"unknown": {Key: "mystery/", Value: []byte("{}")},
	} {
		for _, kind := range managerKinds {
			require.NoError(t, store.Update(t.Context(), kind+"/"+name, backend.Revision{}, func(backend.Changes) (*backend.Commit, error) {
				return &backend.Commit{ID: 1, Records: []backend.Record{record}}, nil
			}))
		}
	}
}

func checkDamageIsContained(t *testing.T, store backend.Store) {
	ctx := t.Context()
	before, err := store.Partitions(ctx, "")
	require.NoError(t, err)
	var stalled sync.Map
	c, w := onOwnInstances(store)
	c.onEvent = func(e fleetkit.Event) {
		if d, ok := e.Detail.(fleetkit.Stalled); ok && errors.Is(d.Err, fleetkit.ErrUnreadable) {
			stalled.Store(e.Name, true)
		}
	}
	h := mustHost(t, c)
	h.start(t)
	require.NoError(t, errors.Join(declareTrio(ctx, h, "fresh")...))
	awaitTrio(t, h, w, "sound")
	awaitTrio(t, h, w, "fresh")
	assert.Equal(t, 4, w.Compute.Launched())

	for name, message := range damages {
		for i, err := range slices.Concat(getTrio(ctx, h, name), declareTrio(ctx, h, name)) {
			what := fmt.Sprintf("call %d on %s", i, name)
			assert.ErrorIs(t, err, fleetkit.ErrUnreadable, what)
			assert.ErrorContains(t, err, "/"+name, what)
			assert.ErrorContains(t, err, message, what)
		}
		eventually(t, func(c *assert.CollectT) {
			_, ok := stalled.Load(name)
			assert.True(c, ok, "no event reported %s", name)
		})
		after, err := store.Partitions(ctx, "")
		require.NoError(t, err)
		for _, kind := range managerKinds {
			assert.Equal(t, before[kind+"/"+name], after[kind+"/"+name], "%s/%s was written to", kind, name)
		}
	}
	for _, list := range []func(context.Context) ([]string, error){h.groups.List, h.scaler.List, h.assocs.List} {
		names, err := list(ctx)
		require.NoError(t, err)
		assert.Equal(t, []string{"fresh", "garbled", "newer", "rotten", "sound", "unknown"}, names)
	}
}

func getTrio(ctx context.Context, h *host, name string) []error {
	errs := make([]error, 3)
	_, errs[0] = h.groups.Get(ctx, name)
	_, errs[1] = h.scaler.Get(ctx, name)
	_, errs[2] = h.assocs.Get(ctx, name)
	return errs
}
