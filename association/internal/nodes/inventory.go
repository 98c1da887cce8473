// Package nodes is the association manager's one copy of the inventory. It takes
// in listings and changes, tells each association of those that concern it, and
// gives its decisions a [View] that does not change.
package nodes

import (
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fleetkit/fleetkit/target"
)

// Inventory holds the nodes, and what each association targets.
type Inventory struct {
	maxPerNode int
	now        func() time.Time
	wake       func(association string)
	log        *slog.Logger

	// mu guards what a View reads. It is taken before newsMu.
	mu         sync.RWMutex
	index      *target.Index
	matcher    *target.Matcher
	declared   map[string]*Declaration
	lastRank   int64
	terminated terminationCache
	// addresses caches those of the online nodes, until the next change.
	addresses atomic.Pointer[map[string]bool]

	// A change to feed or terminations takes both mutexes.
	feed         Feed
	terminations int64

	// newsMu guards the rest, which may change while a View is open.
	newsMu     sync.Mutex
	inboxes    map[string]*inbox // of the associations that this replica owns
	waiting    map[string]bool   // those to wake at any news
	running    map[string]bool   // those to wake at a termination
	candidates map[string]*candidates
}

// Declaration is what the inventory knows of an association.
type Declaration struct {
	Target target.Selector
	// Rank orders associations by age.
	Rank int64
}

// New returns an empty inventory, which calls wake when an association has news.
func New(limits target.Limits, maxPerNode int, now func() time.Time, wake func(association string), log *slog.Logger) *Inventory {
	return &Inventory{
		maxPerNode: maxPerNode, now: now, wake: wake, log: log, index: target.NewIndex(limits), matcher: target.NewMatcher(limits),
		declared: map[string]*Declaration{}, inboxes: map[string]*inbox{},
		waiting: map[string]bool{}, running: map[string]bool{}, candidates: map[string]*candidates{},
	}
}

// lock takes both mutexes.
func (v *Inventory) lock() (unlock func()) {
	v.mu.Lock()
	v.newsMu.Lock()
	return func() {
		v.newsMu.Unlock()
		v.mu.Unlock()
	}
}

// Declare sets what an association targets. It fails if that passes this
// replica's limits.
func (v *Inventory) Declare(name string, d Declaration) error {
	defer v.lock()()
	v.undeclare(name)
	if err := v.matcher.Put(name, d.Target); err != nil {
		return err
	}
	v.declared[name], v.lastRank = &d, max(v.lastRank, d.Rank)
	return nil
}

// Remove forgets an association.
func (v *Inventory) Remove(name string) {
	defer v.lock()()
	v.undeclare(name)
	delete(v.inboxes, name)
}

func (v *Inventory) undeclare(name string) {
	if v.declared[name] != nil && len(v.declared) > v.maxPerNode {
		for other, in := range v.inboxes { // its nodes may have room for another
			if in.overLimit {
				v.notifyAll(other)
			}
		}
	}
	v.matcher.Remove(name)
	delete(v.declared, name)
	delete(v.candidates, name)
}

// Rank returns a rank after that of every known association.
func (v *Inventory) Rank(now time.Time) int64 {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return max(now.UnixNano(), v.lastRank+1)
}

// Whereabouts says whether a node can be contacted at its address.
type Whereabouts int

// The whereabouts of a node.
const (
	// Contactable is in the inventory, or the inventory is empty or failing.
	Contactable Whereabouts = iota
	// Unlisted has left it, and its address is the one that it last had.
	Unlisted
	// Displaced is not online, and a node that is has its address.
	Displaced
)

// Locate returns a node as the inventory has it, or else at its last address.
func (v *Inventory) Locate(id, lastAddress string) (target.Node, Whereabouts) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	n, listed := v.index.Get(id)
	if listed && !n.Offline {
		return n, Contactable
	}
	n.ID = id
	if n.Address == "" {
		n.Address = lastAddress
	}
	switch {
	case n.Address != "" && v.onlineAddresses()[n.Address]:
		return n, Displaced
	case listed || !v.credible():
		return n, Contactable
	}
	return n, Unlisted
}

func (v *Inventory) credible() bool { return v.index.Len() > 0 && !v.feed.Failing }

func (v *Inventory) onlineAddresses() map[string]bool {
	if cached := v.addresses.Load(); cached != nil {
		return *cached
	}
	addresses := map[string]bool{}
	for id := range v.index.IDs() {
		if n, _ := v.index.Get(id); !n.Offline {
			addresses[n.Address] = true
		}
	}
	v.addresses.Store(&addresses)
	return addresses
}
