package integration_test

import (
	"context"
	"math"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
)

// scales is a store that keeps only the size of each history record. Tens of
// megabytes of history in the heap would hide a leak.
type scales struct{ *memory.Store }

func (s *scales) Update(ctx context.Context, name string, since backend.Revision, decide func(backend.Changes) (*backend.Commit, error)) error {
	return s.Store.Update(ctx, name, since, func(changes backend.Changes) (*backend.Commit, error) {
		commit, err := decide(changes)
		if commit == nil {
			return nil, err
		}
		weighed := *commit
		weighed.History = nil
		for _, r := range commit.History {
			weighed.History = append(weighed.History, backend.Record{Key: r.Key, Value: []byte(strconv.Itoa(len(r.Key) + len(r.Value)))})
		}
		return &weighed, err
	})
}

// pruned returns the number of the oldest entry that each history still stores.
func (s *scales) pruned(t *testing.T) map[string]int64 {
	oldest := map[string]int64{}
	for _, name := range []string{
		"association/patch version", "association/patch execution", "association/patch result",
		"association/configure result", "fleet/desktops activity", "scaling/desktops activity",
	} {
		partition, log, _ := strings.Cut(name, " ")
		kept, err := s.History(t.Context(), partition, backend.KeyRange{From: log + "/", To: log + "0"}, math.MaxInt)
		require.NoError(t, err)
		require.NotEmpty(t, kept, name)
		oldest[name], err = strconv.ParseInt(strings.TrimPrefix(kept[len(kept)-1].Key, log+"/"), 16, 64)
		require.NoError(t, err)
	}
	return oldest
}

// heapPerHistoryRecord is what [scales] still holds: a Record, its key and a size.
const heapPerHistoryRecord = 40 + 32 + 8

type footprint struct{ heap, goroutines, records, history int }

func (s *scales) footprint(t *testing.T) (f footprint) {
	synctest.Wait()
	ctx := t.Context()
	partitions, err := s.Partitions(ctx, "")
	require.NoError(t, err)
	for name := range partitions {
		changes, err := s.Read(ctx, name, backend.Revision{})
		require.NoError(t, err)
		for _, r := range changes.Records {
			f.records += len(r.Key) + len(r.Value)
		}
		history, err := s.History(ctx, name, backend.KeyRange{To: "~"}, math.MaxInt)
		require.NoError(t, err)
		for _, r := range history {
			size, err := strconv.Atoi(string(r.Value))
			require.NoError(t, err)
			f.history += size
			f.heap -= heapPerHistoryRecord
		}
	}
	s.Backup()() // a copy has no spare capacity, which grows in large steps
	runtime.GC()
	runtime.GC() // the second empties the pools
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	f.heap, f.goroutines = f.heap+int(stats.HeapAlloc), runtime.NumGoroutine()
	return f
}
