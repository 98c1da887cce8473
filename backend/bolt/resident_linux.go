package bolt

import (
	"math/bits"

	"go.etcd.io/bbolt"
	"golang.org/x/sys/unix"
)

// leastMap is the address space that the file's map has from the start: a
// gibibyte, or 64 MiB on a 32-bit machine. It takes no memory or disk.
const leastMap = 64 << 20 << (bits.UintSize / 64 * 4)

// unmapPages takes the file's pages out of resident memory. They stay in the
// kernel's cache, and are mapped again when they are next read. The transaction
// keeps the map from moving.
//
// It covers only leastMap, which is certain to be ours. A size that came from a
// damaged file could reach past the map, and would erase whatever lay there.
func unmapPages(tx *bbolt.Tx) {
	_, _, _ = unix.Syscall(unix.SYS_MADVISE, tx.DB().Info().Data, leastMap, unix.MADV_DONTNEED)
}
