//go:build !unix

package bolt

// leastMap is 0 because Windows would make the file as large as its map.
const leastMap = 0

func inodeOf(string) (inode uint64, stable bool, err error) { return 0, false, nil }
