package control

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/internal/state"
)

// A replica is dead once an observer has seen its heartbeat stay unchanged for
// deadAfter, by the observer's own clock.
const (
	heartbeatEvery = 3 * time.Second
	deadAfter      = 12 * time.Second
)

// roster is the partition, named for their kind, in which managers meet.
type roster struct {
	env       *Env
	exclusive bool
	partition *state.Partition[rosterModel]
	self      atomic.Pointer[identity]
	live      atomic.Pointer[[]string] // sorted replica IDs

	// Only the heartbeat uses these.
	mu       sync.Mutex
	lastBeat time.Time
	seen     map[string]sighting
}

type rosterModel struct {
	origin   state.Cell[origin]
	replicas *state.Table[heartbeat]
}

// origin names the store, and counts the managers that have opened it.
type origin struct {
	Store  string
	Starts int64
}

type heartbeat struct{ Start, Beat int64 }

type identity struct {
	origin  // as this replica left it
	replica string
}

type sighting struct {
	beat int64
	at   time.Time
}

func newRoster(env *Env, store backend.Store) *roster {
	r := &roster{env: env, exclusive: store.Exclusive()}
	r.live.Store(new([]string))
	r.partition = state.Open(store, env.kind, env.Clock, r, func(s *state.Schema) *rosterModel {
		return &rosterModel{state.NewCell[origin](s, "origin", nil), state.NewTable[heartbeat](s, "replica", nil)}
	})
	return r
}

func (r *roster) Loaded(bool)                    {}
func (r *roster) Event(fleetkit.Event)           {}
func (r *roster) Committed(time.Duration, error) {}
func (r *roster) Failed(time.Time)               {}

// errNoOrigin means that the roster is new, or was lost.
var errNoOrigin = errors.New("the roster has no origin")

// open gives this replica its identity, once. If the roster does not name the
// store, it asks findStoreID for an earlier name before it makes one up.
func (r *roster) open(ctx context.Context, findStoreID func(context.Context) (string, error)) error {
	if r.self.Load() != nil {
		return nil
	}
	if err := r.join(ctx, ""); !errors.Is(err, errNoOrigin) {
		return err
	}
	id, err := findStoreID(ctx)
	if err != nil {
		return err
	}
	return r.join(ctx, cmp.Or(id, r.env.NewID()))
}

// join counts a start. storeID is used if the roster has none.
func (r *roster) join(ctx context.Context, storeID string) error {
	return r.partition.Update(ctx, func(m *rosterModel, tx *state.Tx) error {
		o, _ := m.origin.Get()
		o.Store = cmp.Or(o.Store, storeID)
		if o.Store == "" {
			return errNoOrigin
		}
		o.Starts++
		m.origin.Put(o)
		tx.After(func() {
			if r.self.Load() == nil {
				r.env.reseed(o.Starts)
				r.self.Store(&identity{o, r.env.NewID()})
			}
		})
		return nil
	})
}

// beat writes our heartbeat when it is due and strikes off dead replicas,
// counting no silence from before disrupted. It reports whether the set of
// live replicas changed. The roster is open.
func (r *roster) beat(ctx context.Context, disrupted time.Time) (changed bool, err error) {
	self := r.self.Load()
	err = r.partition.Update(ctx, func(m *rosterModel, tx *state.Tx) error {
		r.mu.Lock()
		defer r.mu.Unlock()
		if o, _ := m.origin.Get(); o.Starts < self.Starts { // a restored backup
			m.origin.Put(self.origin)
		}
		seen := map[string]sighting{}
		for id, h := range m.replicas.Sorted() {
			s, ok := r.seen[id]
			if !ok || s.beat != h.Beat || s.at.Before(disrupted) || s.at.After(tx.Now) {
				s = sighting{h.Beat, tx.Now}
			}
			seen[id] = s
			if r.exclusive && h.Start < self.Starts || !r.exclusive && id != self.replica && tx.Now.Sub(s.at) >= deadAfter {
				m.replicas.Delete(id)
			}
		}
		mine, listed := m.replicas.Get(self.replica)
		beat := !listed || tx.Now.Sub(r.lastBeat).Abs() >= heartbeatEvery
		if r.exclusive {
			beat = m.replicas.Len() == 0
		}
		if beat {
			m.replicas.Put(self.replica, heartbeat{self.Starts, mine.Beat + 1})
		}
		live := liveReplicas(m)
		tx.After(func() {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.seen = seen
			if beat {
				r.lastBeat = tx.Now
			}
			changed = !slices.Equal(*r.live.Swap(&live), live)
		})
		return nil
	})
	return changed, err
}

func liveReplicas(m *rosterModel) []string {
	return slices.Sorted(maps.Keys(maps.Collect(m.replicas.All())))
}

// heldElsewhere reports whether holder is another replica that was live at the
// last beat. If it dies, a later beat reports a change.
func (r *roster) heldElsewhere(holder string) bool {
	return slices.Contains(*r.live.Load(), holder) && holder != r.self.Load().replica
}

// mayTake asks the store whether this replica may take a claim from holder,
// which is empty if there is none.
func (r *roster) mayTake(ctx context.Context, holder string) (may bool, err error) {
	self := r.self.Load()
	if self == nil {
		return false, nil
	}
	err = r.partition.View(ctx, func(m *rosterModel) error {
		may = m.replicas.Ref(self.replica) != nil && (holder == self.replica || m.replicas.Ref(holder) == nil)
		return nil
	})
	return may, err
}

// preferred returns the live replica that should own a partition, by
// rendezvous hashing, and whether it is another than this one.
func (r *roster) preferred(name string) (replica string, other bool) {
	var best uint64
	live := *r.live.Load()
	if len(live) < 2 {
		return "", false
	}
	for _, id := range live {
		if score := hash(id, name); score >= best {
			best, replica = score, id
		}
	}
	return replica, replica != r.self.Load().replica
}

// leave strikes this replica off, which frees all its claims at once.
func (r *roster) leave(ctx context.Context) error {
	self := r.self.Load()
	if self == nil {
		return nil
	}
	r.live.Store(new([]string))
	return r.partition.Update(ctx, func(m *rosterModel, _ *state.Tx) error {
		m.replicas.Delete(self.replica)
		return nil
	})
}

func hash(a, b string) uint64 {
	sum := sha256.Sum256([]byte(a + "/" + b))
	return binary.BigEndian.Uint64(sum[:])
}
