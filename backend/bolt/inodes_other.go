//go:build unix && !linux

package bolt

func hasStableInodes(string) bool { return false }
