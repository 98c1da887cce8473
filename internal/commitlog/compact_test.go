package commitlog_test

import (
	"bytes"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/internal/commitlog"
)

// log is a partition, beside its contents at each revision.
type log struct {
	head    commitlog.Head
	entries []commitlog.Entry
	states  []map[string][]byte // by Seq
}

func applied(state map[string][]byte, records []backend.Record) map[string][]byte {
	state = maps.Clone(state)
	for _, r := range records {
		if state[r.Key] = r.Value; r.Value == nil {
			delete(state, r.Key)
		}
	}
	return state
}

func (l *log) commit(records []backend.Record) {
	e := commitlog.Next(l.head.Revision, &backend.Commit{ID: l.head.Revision.Seq + 1, Records: records})
	l.head, l.entries = l.head.Add(e), append(l.entries, e)
	l.states = append(l.states, applied(l.states[len(l.states)-1], records))
}

func (l *log) place(seq int64) int {
	i, _ := slices.BinarySearchFunc(l.entries, seq, func(e commitlog.Entry, seq int64) int { return int(e.Revision.Seq - seq) })
	return i
}

func (l *log) merge(t *testing.T, m commitlog.Merge) {
	from, to := l.place(m.From), l.place(m.To)+1
	part, head, err := m.Apply(l.head, l.entries[from:to])
	require.NoError(t, err)
	l.head, l.entries = head, slices.Replace(l.entries, from, to, part)
	var snapshot, tail int64
	for i, e := range l.entries {
		if l.entries[i].Part = e.Revision.Seq < head.Base; e.Revision.Seq <= head.Base {
			snapshot += int64(len(e.Data))
		} else {
			tail += int64(len(e.Data))
		}
	}
	require.Equal(t, [2]int64{snapshot, tail}, [2]int64{head.Snapshot, head.Tail})
}

func (l *log) requireReadableFrom(t *testing.T, seq int64) {
	changes, err := commitlog.Changes(l.head.Revision, backend.Revision{Seq: seq, ID: seq}, func(seq int64) ([]commitlog.Entry, error) {
		return l.entries[l.place(seq):], nil
	})
	require.NoError(t, err)
	if changes.Reset {
		require.Less(t, seq, max(l.head.Base, 1), "a reader within the tail catches up")
		seq = 0
	}
	require.True(t, maps.EqualFunc(l.states[l.head.Revision.Seq], applied(l.states[seq], changes.Records), bytes.Equal))
}

func TestEveryReaderCatchesUpWhereverACompactionStops(t *testing.T) {
	random, l := rand.New(rand.NewPCG(1, 2)), &log{states: []map[string][]byte{{}}}
	parts := 0
	for seq := range 250 {
		records := make([]backend.Record, 1+random.IntN(4))
		for i := range records {
			if records[i].Key = strconv.Itoa(random.IntN(100)); random.IntN(4) > 0 {
				records[i].Value = bytes.Repeat([]byte{byte(seq)}, 1+random.IntN(8<<10))
			}
		}
		if l.commit(records); !l.head.Overgrown() {
			continue
		}
		merges, err := commitlog.Plan(l.entries, 32<<10)
		require.NoError(t, err)
		if random.IntN(2) == 0 {
			merges = merges[:random.IntN(len(merges))]
		}
		for _, m := range merges {
			l.merge(t, m)
			l.requireReadableFrom(t, 0)
			for _, e := range l.entries {
				l.requireReadableFrom(t, e.Revision.Seq)
			}
		}
		parts = max(parts, l.place(l.head.Base))
	}
	require.Greater(t, parts, 5)
}
