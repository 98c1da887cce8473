package backend

import (
	"context"

	"github.com/fleetkit/fleetkit/target"
)

// Inventory lists the nodes that associations can target.
type Inventory interface {
	// Inventory returns every node and resource group, in any order. It may be
	// slightly stale but must be whole: if any page or source fails, it returns
	// an error, never the part that it has. The caller keeps the result and
	// does not modify it; nor may the backend, afterwards.
	Inventory(ctx context.Context) (Listing, error)
}

// Listing is a set of nodes and resource groups.
type Listing struct {
	Nodes  []target.Node
	Groups []target.Group
	// Terminated optionally lists nodes that are known to have ended for good.
	// A command on such a node gives up its slot at once, whereas one on a node
	// that is merely missing keeps it until its deadline. Keep each entry in
	// whole listings for an hour if possible, for callers that poll or restart.
	// An entry counts even while its node is still among Nodes, as offline; one
	// whose node is listed as online is ignored.
	Terminated []Termination
}

// Termination confirms that a node runs nothing, and never will again.
type Termination struct {
	ID string
	// Planned means that its owner chose to remove it, as in a scale-in.
	// Otherwise it died, and a command that was running on it counts as an
	// error, because the command may be the reason.
	Planned bool
	// Reason optionally says why, in words.
	Reason string
}

// Inventory returns l, so a fixed listing is an [Inventory].
func (l Listing) Inventory(context.Context) (Listing, error) { return l, nil }

// InventoryFunc makes a function an [Inventory].
type InventoryFunc func(ctx context.Context) (Listing, error)

// Inventory calls f.
func (f InventoryFunc) Inventory(ctx context.Context) (Listing, error) { return f(ctx) }

// InventoryWatcher is an [Inventory] that reports changes as they happen, so
// that it need not be polled.
type InventoryWatcher interface {
	Inventory
	// WatchInventory calls changed with everything, marked Reset, and then
	// with each change, in order and never concurrently. It returns when ctx
	// ends or when it can no longer keep up; the caller then watches again.
	WatchInventory(ctx context.Context, changed func(InventoryChange)) error
}

// InventoryChange is what an [InventoryWatcher] saw change.
type InventoryChange struct {
	// Listing holds the nodes and groups that are new or different, whole, and
	// the terminations that are new.
	Listing
	// Reset means that Listing holds everything that exists.
	Reset bool
	// RemovedNodes holds the IDs of nodes that are gone.
	RemovedNodes []string
	// RemovedGroups holds the names of groups that are gone.
	RemovedGroups []string
}
