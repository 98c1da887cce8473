package bolt

import (
	"slices"

	"golang.org/x/sys/unix"
)

func hasStableInodes(path string) bool {
	const zfs = 0x2fc12fc1
	stable := []uint32{unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, unix.TMPFS_MAGIC, zfs}
	var stat unix.Statfs_t
	return unix.Statfs(path, &stat) == nil && slices.Contains(stable, uint32(stat.Type))
}
