//go:build unix

package bolt

import (
	"math/bits"

	"golang.org/x/sys/unix"
)

// leastMap is the address space that the file's map has from the start: a
// gibibyte, or 64 MiB on a 32-bit machine. It takes no memory or disk, and spares
// a commit from waiting for readers in order to enlarge the map.
const leastMap = 64 << 20 << (bits.UintSize / 64 * 4)

// inodeOf also reports whether the file system keeps inode numbers across mounts.
func inodeOf(path string) (inode uint64, stable bool, err error) {
	var stat unix.Stat_t
	err = unix.Stat(path, &stat)
	return stat.Ino, hasStableInodes(path), err
}
