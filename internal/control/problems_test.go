package control_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/internal/control"
	"github.com/fleetkit/fleetkit/internal/state"
)

// alerts collects Stalled and Recovered events, as "+name source" and "-name source".
type alerts struct {
	mu   sync.Mutex
	seen []string
}

func (a *alerts) record(e fleetkit.Event) {
	a.mu.Lock()
	defer a.mu.Unlock()
	switch d := e.Detail.(type) {
	case fleetkit.Stalled:
		a.seen = append(a.seen, "+"+e.Name+" "+d.Source)
	case fleetkit.Recovered:
		a.seen = append(a.seen, "-"+e.Name+" "+d.Source)
	}
}

func (a *alerts) take() (seen []string) {
	synctest.Wait()
	a.mu.Lock()
	defer a.mu.Unlock()
	seen, a.seen = a.seen, nil
	return seen
}

func (r *replica) problems(t *testing.T, name string) []fleetkit.Problem {
	r.signer(t, name)
	return r.Problems(name)
}

func TestALastingFailureIsReportedOnceAndShownOnEveryReplica(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, events := memory.NewSharedStore(), new(alerts)
		a := start(t, "a", control.Options{Store: store, OnEvent: events.record})
		reader := newReplica(t, "b", control.Options{Store: store}, nil)
		a.put(t, "p", "a")
		a.owner("p").Report("terminate", errors.New("a blip"), time.Minute)
		a.owner("p").Report("terminate", nil, time.Minute)
		time.Sleep(time.Hour)

		began := time.Now().UTC()
		for i := range 100 {
			a.owner("p").Report("terminate", fmt.Errorf("request %d was denied\ndetails", i), time.Minute)
			time.Sleep(time.Second)
		}
		assert.Equal(t, []string{"+p terminate"}, events.take())
		want := []fleetkit.Problem{{Source: "terminate", Message: "request 60 was denied", Since: began}}
		assert.Equal(t, want, a.problems(t, "p"))
		assert.Equal(t, want, reader.problems(t, "p"))

		a.owner("p").Report("terminate", nil, 0)
		assert.Equal(t, []string{"-p terminate"}, events.take())
		assert.Empty(t, reader.problems(t, "p"))

		a.owner("p").Report("terminate", errors.New("denied"), 0)
		synctest.Wait()
		a.stop()
		start(t, "a", control.Options{Store: store})
		assert.Empty(t, reader.problems(t, "p"), "a new owner starts with none")
	})
}

func TestByDefaultOnlyWarningsAreLoggedAndAPanicHasItsStack(t *testing.T) {
	var logged bytes.Buffer
	log.SetOutput(&logged)
	defer log.SetOutput(os.Stderr)
	r, err := control.New(control.Config[model]{Options: control.Options{Store: memory.NewStore()}})
	require.NoError(t, err)
	r.Emit("p", "all is well", nil)
	assert.Empty(t, logged.String())
	require.EqualError(t, control.Do(t.Context(), r.Env, 0, faultyBackend), "panic: a bug")
	assert.Contains(t, logged.String(), "faultyBackend")

	logged.Reset()
	r.Report("listing", control.Recover(func() error { return faultyBackend(t.Context()) }), 0)
	assert.Contains(t, logged.String(), "faultyBackend")
}

func faultyBackend(context.Context) error { panic("a bug") }

func TestAnUnconfirmedStoreHoldsAllBackgroundWork(t *testing.T) {
	for _, newStore := range []func() *memory.Store{memory.NewStore, memory.NewSharedStore} {
		synctest.Test(t, func(t *testing.T) {
			store, events := newStore(), new(alerts)
			store.MarkRestored()
			a := start(t, "a", control.Options{Store: store, OnEvent: events.record})
			a.put(t, "p", "")
			time.Sleep(time.Hour)
			assert.Zero(t, a.steps.Load())
			assert.Equal(t, []string{"+ unconfirmed"}, events.take())
			require.ErrorIs(t, a.Unconfirmed(), fleetkit.ErrUnconfirmed)
			assert.Len(t, newReplica(t, "b", control.Options{Store: store}, nil).problems(t, "p"), 1)

			require.NoError(t, store.Confirm(t.Context()))
			time.Sleep(time.Second)
			assert.Equal(t, "a", a.signer(t, "p"))
			assert.Equal(t, []string{"- unconfirmed"}, events.take())
		})
	}
}

func TestARestoreUnderARunningOwnerIsNoticedBeforeItActs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := memory.NewStore()
		a := start(t, "a", control.Options{Store: struct{ backend.StoreConfirmer }{store}})
		a.put(t, "p", "")
		restore := store.Backup()
		a.put(t, "p", "a")
		restore()
		store.MarkRestored()
		require.ErrorIs(t, a.owner("p").Update(t.Context(), func(*model, *state.Tx) error { return errors.New("it ran") }), control.ErrLost)
	})
}

func TestADamagedRosterIsWrittenAgainWithTheSameStoreID(t *testing.T) {
	garbled := backend.Record{Key: "origin/", Value: []byte("{")}
	for name, c := range map[string]struct {
		commit          backend.Commit
		claimed, mended bool
	}{
		"garbled":                {backend.Commit{Records: []backend.Record{garbled}}, true, true},
		"deleted":                {backend.Commit{Delete: true}, true, true},
		"with the ID lost":       {backend.Commit{Records: []backend.Record{garbled}}, false, false},
		"newer, and not damaged": {backend.Commit{Records: []backend.Record{{Key: "format", Value: []byte("99")}}}, true, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			options := control.Options{Store: memory.NewSharedStore()}
			a := start(t, "a", options)
			if c.claimed {
				a.put(t, "p", "")
			}
			a.stop()
			require.NoError(t, options.Store.Update(t.Context(), "toy", backend.Revision{}, func(backend.Changes) (*backend.Commit, error) { return &c.commit, nil }))

			b := start(t, "b", options)
			if c.mended {
				assert.Equal(t, "b", b.signer(t, "p"), name)
				assert.Equal(t, a.StoreID(), b.StoreID(), name)
			} else {
				assert.ErrorIs(t, b.Update(t.Context(), "p", func(*model, *state.Tx) error { return nil }), fleetkit.ErrUnreadable, name)
			}
		})
	}
}
