package nodes

import "github.com/fleetkit/fleetkit/backend"

// Feed is the state of the one watch, or the one poll, that all associations share.
type Feed struct {
	Listed, Failing bool
	// Watching means that a watch has delivered everything and is still open.
	Watching bool
	// Listings are numbered as they begin. Someone waits for number wanted.
	begun, applied, wanted int64
}

// Wanted reports whether someone waits for a new listing.
func (f Feed) Wanted() bool { return f.wanted > f.applied }

// Feed returns the state of the feed.
func (v *Inventory) Feed() Feed {
	v.newsMu.Lock()
	defer v.newsMu.Unlock()
	return v.feed
}

// Ticket asks for a listing that begins after this call. See [Inventory.Current].
func (v *Inventory) Ticket() int64 {
	defer v.lock()()
	v.feed.wanted = v.feed.begun + 1
	return v.feed.wanted
}

// Current reports whether the inventory is as new as the ticket. If not, the
// named association is woken when it may be.
func (v *Inventory) Current(name string, ticket int64) bool {
	v.newsMu.Lock()
	defer v.newsMu.Unlock()
	if v.feed.Watching || v.feed.applied >= ticket {
		return true
	}
	v.waiting[name] = true
	return false
}

// BeginListing returns the number of a listing that is about to be read.
func (v *Inventory) BeginListing() int64 {
	defer v.lock()()
	v.feed.begun++
	return v.feed.begun
}

// ApplyListing takes in a listing, unless something newer has come.
func (v *Inventory) ApplyListing(number int64, listing backend.Listing) {
	defer v.lock()()
	if !v.feed.outdates(number) {
		v.feed.applied = number
		v.apply(backend.InventoryChange{Listing: listing, Reset: true})
	}
}

// FailListing notes that a listing failed, unless something newer has come.
func (v *Inventory) FailListing(number int64) {
	defer v.lock()()
	if !v.feed.outdates(number) && !v.feed.Failing {
		v.feed.Failing = true
		v.wakeWaiting()
	}
}

func (f Feed) outdates(number int64) bool { return f.Watching || number < f.applied }

// ApplyChange takes in what a watch delivers.
func (v *Inventory) ApplyChange(change backend.InventoryChange) {
	defer v.lock()()
	if change.Reset {
		v.feed.begun++
		v.feed.applied, v.feed.Watching = v.feed.begun, true
	}
	v.apply(change)
}

// EndWatch notes that the watch has ended, so that a listing is wanted.
func (v *Inventory) EndWatch() {
	defer v.lock()()
	v.feed.Watching, v.feed.wanted = false, v.feed.begun+1
}
