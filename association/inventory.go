package association

import (
	"cmp"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/fleetkit/fleetkit/target"
)

// inventory is the manager's one copy of the nodes, and of what each
// association targets. It answers the decisions' questions from memory; feed.go
// keeps it up to date.
type inventory struct {
	maxPerNode int
	wake       func(association string)
	log        *slog.Logger

	mu       sync.RWMutex
	index    *target.Index
	matcher  *target.Matcher
	declared map[string]*definition
	lastRank int64
	inboxes  map[string]*inbox // of the associations that this replica owns
	waiting  map[string]bool   // those to wake at any news
	suspects map[string]*suspects
	feed
}

func newInventory(limits target.Limits, maxPerNode int) *inventory {
	return &inventory{
		maxPerNode: maxPerNode, index: target.NewIndex(limits), matcher: target.NewMatcher(limits),
		declared: map[string]*definition{}, inboxes: map[string]*inbox{}, waiting: map[string]bool{},
		suspects: map[string]*suspects{},
	}
}

// declare follows an association's definition. Nil means that it is gone. It
// fails if the target passes this replica's limits.
func (v *inventory) declare(name string, d *definition) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.declared[name] != nil && len(v.declared) > v.maxPerNode {
		for other, in := range v.inboxes { // its nodes may have room for another
			if in.crowded.Load() {
				v.touchAll(other)
			}
		}
	}
	if d == nil {
		delete(v.inboxes, name)
	}
	v.matcher.Remove(name)
	delete(v.declared, name)
	delete(v.suspects, name)
	if d == nil || d.Deleting {
		return nil
	}
	if err := v.matcher.Put(name, d.Spec.Target); err != nil {
		return err
	}
	v.declared[name], v.lastRank = d, max(v.lastRank, d.Rank)
	return nil
}

// rank returns a rank after that of every known association.
func (v *inventory) rank(now time.Time) int64 {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return max(now.UnixNano(), v.lastRank+1)
}

// standing says whether a node can run an association now.
type standing int

const (
	ready standing = iota
	absent
	offline
	untargeted
	crowded
)

func (s standing) String() string {
	return [...]string{
		ready:      "it is ready",
		absent:     "it is not in the inventory",
		offline:    "it is offline",
		untargeted: "it is no longer targeted",
		crowded:    "it has as many older associations as a node may have",
	}[s]
}

// lookUp says whether a node can run anything now.
func (v *inventory) lookUp(id string) (target.Node, standing) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	n, ok := v.index.Get(id)
	switch {
	case !ok:
		return n, absent
	case n.Offline:
		return n, offline
	}
	return n, ready
}

// standing says whether a node can run the named association now.
func (v *inventory) standing(name, id string) (target.Node, standing) {
	n, s := v.lookUp(id)
	if s != ready {
		return n, s
	}
	v.mu.RLock()
	defer v.mu.RUnlock()
	names := v.matcher.Match(n)
	if _, ok := slices.BinarySearch(names, name); !ok {
		return n, untargeted
	}
	if v.outranked(name, names) {
		if in := v.inboxes[name]; in != nil {
			in.crowded.Store(true)
		}
		return n, crowded
	}
	return n, ready
}

// outranked reports whether a node's limit is filled by those of its
// associations that are older than the named one, which need not exist yet.
func (v *inventory) outranked(name string, names []string) bool {
	if len(names) < v.maxPerNode {
		return false
	}
	older, mine := 0, v.declared[name]
	for _, other := range names {
		if mine == nil || cmp.Or(cmp.Compare(v.declared[other].Rank, mine.Rank), cmp.Compare(other, name)) < 0 {
			if older++; older == v.maxPerNode {
				return true
			}
		}
	}
	return false
}

// full reports whether the node has no room for the named association.
func (v *inventory) full(name string, n target.Node) bool {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.outranked(name, v.matcher.Match(n))
}

func (v *inventory) has(id string) bool {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.index.Has(id)
}

// credible reports whether a node's absence means anything.
func (v *inventory) credible() bool {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.index.Len() > 0 && !v.failing
}

func (v *inventory) resolve(s target.Selector) (target.Selection, error) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.index.Select(s)
}

// count returns the number of targets. A missing group has none.
func (v *inventory) count(s target.Selector) int {
	v.mu.RLock()
	defer v.mu.RUnlock()
	n, _ := v.index.Count(s)
	return n
}
