// Package testenv finds and starts the real servers that some tests need.
package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Program returns the path of a program, looking on PATH and then at each glob
// pattern. If there is none it skips the test, quoting the install command; in
// CI it fails the test.
func Program(t testing.TB, name, install string, patterns ...string) string {
	t.Helper()
	if path, ok := find(name, patterns...); ok {
		return path
	}
	missing := t.Skipf
	if os.Getenv("CI") != "" {
		missing = t.Fatalf
	}
	missing("%s is missing; install it with: %s", name, install)
	return ""
}

func find(name string, patterns ...string) (path string, ok bool) {
	if path, err := exec.LookPath(name); err == nil {
		return path, true
	}
	for _, pattern := range patterns {
		if paths, _ := filepath.Glob(pattern); len(paths) > 0 {
			return paths[len(paths)-1], true
		}
	}
	return "", false
}
