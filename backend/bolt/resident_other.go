//go:build !linux

package bolt

import "go.etcd.io/bbolt"

const leastMap = 0

func unmapPages(*bbolt.Tx) {}
