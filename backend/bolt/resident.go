package bolt

import (
	"sync/atomic"
	"time"

	"go.etcd.io/bbolt"
)

const trimEvery = 100 * time.Millisecond

// trimmer keeps resident memory from growing with the file. bbolt reads through
// a memory map, where every page that was ever touched would stay, though most
// hold history that is not read again.
type trimmer struct{ last atomic.Pointer[time.Time] }

// trim is called in every transaction, and now and then lets the pages go.
func (t *trimmer) trim(tx *bbolt.Tx) {
	if last := t.last.Load(); last == nil || time.Since(*last) >= trimEvery {
		now := time.Now()
		t.last.Store(&now)
		unmapPages(tx)
	}
}

// trimWalk is called at each step of a walk over many keys. The kernel maps the
// neighbours of every page that is touched, so one walk can map most of the file.
func trimWalk(tx *bbolt.Tx, step int) {
	if step%64 == 63 {
		unmapPages(tx)
	}
}
