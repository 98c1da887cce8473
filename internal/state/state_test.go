package state_test

import (
	"context"
	"errors"
	"maps"
	"math"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/benbjohnson/clock"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/internal/state"
)

type model struct {
	numbers *state.Table[float64]
	sum     float64 // an index
	log     *state.Log[int]
}

type replica struct {
	*state.Partition[model]
	events []string
}

func (*replica) Loaded(bool)                    {}
func (*replica) Committed(time.Duration, error) {}
func (*replica) Failed(time.Time)               {}
func (r *replica) Event(e fleetkit.Event)       { r.events = append(r.events, e.Message) }

func open(store backend.Store) *replica {
	r := new(replica)
	r.Partition = state.Open(store, "p", clock.New(), r, func(s *state.Schema) *model {
		m := &model{log: state.NewLog[int](s, "entries", state.Retention{Count: 250, Age: time.Hour})}
		m.numbers = state.NewTable(s, "number", func(_ string, before, after *float64) {
			if before != nil {
				m.sum -= *before
			}
			if after != nil {
				m.sum += *after
			}
		})
		return m
	})
	return r
}

func add(key string, n float64) func(*model, *state.Tx) error {
	return func(m *model, tx *state.Tx) error {
		old, _ := m.numbers.Get(key)
		m.numbers.Put(key, old+n)
		tx.Emit("added to "+key, nil)
		return nil
	}
}

func (r *replica) holds(t *testing.T, want map[string]float64) {
	t.Helper()
	require.NoError(t, r.View(t.Context(), func(m *model) error {
		got, sum := map[string]float64{}, 0.0
		for key, n := range m.numbers.All() {
			got[key], sum = *n, sum+*n
		}
		assert.True(t, maps.Equal(want, got), "got %v", got)
		assert.InDelta(t, sum, m.sum, 0, "the index")
		return nil
	}))
}

type decideFunc = func(backend.Changes) (*backend.Commit, error)

// intercepted is a store whose updates a test can tamper with.
type intercepted struct {
	backend.Store
	update func(since backend.Revision, decide decideFunc, proceed func() error) error
}

func (s intercepted) Update(ctx context.Context, name string, since backend.Revision, decide decideFunc) error {
	return s.update(since, decide, func() error { return s.Store.Update(ctx, name, since, decide) })
}

func TestAFailedCallbackLeavesNoTrace(t *testing.T) {
	r := open(memory.NewStore())
	require.NoError(t, r.Update(t.Context(), add("a", 1)))
	for want, fail := range map[string]func(*model) error{
		"refused":           func(*model) error { return errors.New("refused") },
		"panic: oops":       func(*model) error { panic("oops") },
		"unsupported value": func(m *model) error { m.numbers.Put("nan", math.NaN()); return nil },
	} {
		require.ErrorContains(t, r.Update(t.Context(), func(m *model, tx *state.Tx) error {
			m.numbers.Delete("a")
			return errors.Join(add("b", 2)(m, tx), fail(m))
		}), want)
		require.NoError(t, r.Peek(t.Context(), func(m *model) error {
			assert.Equal(t, 1, m.numbers.Len())
			assert.NotNil(t, m.numbers.Ref("a"))
			return nil
		}))
	}
	assert.Equal(t, []string{"added to a"}, r.events)
}

func TestAStaleGuessIsUndoneAndRerun(t *testing.T) {
	store := memory.NewStore()
	guesser := open(intercepted{store, func(since backend.Revision, decide decideFunc, proceed func() error) error {
		_, _ = decide(backend.Changes{Revision: since})
		return proceed()
	}})
	for range 3 {
		require.NoError(t, open(store).Update(t.Context(), add("a", 10)))
		require.NoError(t, guesser.Update(t.Context(), add("a", 1)))
	}
	guesser.holds(t, map[string]float64{"a": 33})
	assert.Len(t, guesser.events, 3)
}

func TestACommitOfUnknownOutcomeIsSettledByRereading(t *testing.T) {
	store, lands := memory.NewStore(), true
	r := open(intercepted{store, func(since backend.Revision, decide decideFunc, proceed func() error) error {
		if lands {
			require.NoError(t, proceed())
		} else {
			_, _ = decide(backend.Changes{Revision: since})
		}
		require.NoError(t, open(store).Update(t.Context(), add("other", 1)))
		return errors.New("connection reset")
	}})
	require.NoError(t, r.Update(t.Context(), add("landed", 1)))
	lands = false
	require.ErrorContains(t, r.Update(t.Context(), add("lost", 1)), "connection reset")
	r.holds(t, map[string]float64{"landed": 1, "other": 2})
	assert.Equal(t, []string{"added to landed"}, r.events)
}

func TestConcurrentUpdatesShareACommit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := open(intercepted{memory.NewStore(), func(_ backend.Revision, _ decideFunc, proceed func() error) error {
			time.Sleep(time.Millisecond)
			return proceed()
		}})
		var wg sync.WaitGroup
		for range 100 {
			wg.Go(func() { assert.NoError(t, r.Update(t.Context(), add("a", 1))) })
		}
		synctest.Wait()
		impatient, cancel := context.WithTimeout(t.Context(), time.Microsecond)
		defer cancel()
		require.ErrorIs(t, r.Update(impatient, add("withdrawn", 1)), context.DeadlineExceeded)
		wg.Wait()
		r.holds(t, map[string]float64{"a": 100})
		assert.LessOrEqual(t, r.Revision().Seq, int64(2))
	})
}

func TestTheCacheFollowsARestoreAndADrop(t *testing.T) {
	store := memory.NewStore()
	r := open(store)
	require.NoError(t, r.Update(t.Context(), add("saved", 1)))
	restore := store.Backup()
	require.NoError(t, r.Update(t.Context(), add("lost", 2)))
	restore()
	require.NoError(t, open(store).Update(t.Context(), add("new", 4)))
	r.holds(t, map[string]float64{"saved": 1, "new": 4})

	require.NoError(t, open(store).Update(t.Context(), func(_ *model, tx *state.Tx) error { tx.Drop(); return nil }))
	r.holds(t, nil)
	require.NoError(t, r.Update(t.Context(), add("again", 8)))
	open(store).holds(t, map[string]float64{"again": 8})
}

func TestUnreadableRecordsAreRefusedUntilMended(t *testing.T) {
	for want, record := range map[string]backend.Record{
		"format 3 and this release reads formats 1 to 2": {Key: "format", Value: []byte("3")},
		`record "number/a"`: {Key: "number/a", Value: []byte("{")},
		"no known kind":     {Key: "novel/a", Value: []byte("1")},
	} {
		store := memory.NewStore()
		r := open(store)
		require.NoError(t, r.Update(t.Context(), add("a", 1)))
		restore := store.Backup()
		require.NoError(t, store.Update(t.Context(), "p", backend.Revision{}, func(backend.Changes) (*backend.Commit, error) {
			return &backend.Commit{Records: []backend.Record{{Key: "number/b", Value: []byte("5")}, record}}, nil
		}))
		for range 2 {
			err := r.Update(t.Context(), add("a", 1))
			require.ErrorIs(t, err, fleetkit.ErrUnreadable)
			require.ErrorContains(t, err, want)
		}
		restore()
		r.holds(t, map[string]float64{"a": 1})
	}
}

func TestHistoryIsPagedAndPruned(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := memory.NewStore()
		r, next := open(store), 0
		write := func(n int) {
			require.NoError(t, r.Update(t.Context(), func(m *model, tx *state.Tx) error {
				for i := range n {
					m.log.Append(tx.Now, next+i+1)
				}
				return nil
			}))
			next += n
		}
		read := func() (all []int) {
			var reader state.Reader[int]
			require.NoError(t, open(store).View(t.Context(), func(m *model) error { reader = m.log.Reader(time.Now()); return nil }))
			for cursor := fleetkit.Cursor(""); ; {
				page, err := reader.Page(t.Context(), cursor, nil)
				require.NoError(t, err)
				require.LessOrEqual(t, len(page.Items), state.PageSize)
				if all, cursor = append(all, page.Items...), page.Next; cursor == "" {
					return all
				}
			}
		}
		stored := func() int {
			records, err := store.History(t.Context(), "p", backend.KeyRange{To: "z"}, math.MaxInt32)
			require.NoError(t, err)
			return len(records)
		}

		for _, n := range []int{1, 7, 300, 1, 129, 1000, 3} {
			write(n)
			got := read()
			require.Len(t, got, min(next, 250), "after "+strconv.Itoa(next))
			for i, n := range got {
				require.Equal(t, next-i, n)
			}
		}
		for range 2000 {
			write(1)
		}
		assert.Less(t, stored(), 450, "pruned by count")

		for range 200 {
			time.Sleep(25 * time.Minute)
			write(1)
		}
		assert.Equal(t, []int{next, next - 1, next - 2}, read())
		assert.Less(t, stored(), 140, "pruned by age")
	})
}
