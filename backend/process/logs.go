//go:build linux || darwin

package process

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// logs is a directory that holds each instance's output: ID.log, and the part
// before it in ID.log.1.
type logs string

// keptLogs is how many terminated instances keep their logs.
const keptLogs = 100

func (d logs) path(id string) string { return filepath.Join(string(d), id+".log") }

// prune removes the oldest logs of instances that have no record. A failure is
// left for the next call.
func (d logs) prune(recorded []name) {
	entries, _ := os.ReadDir(string(d))
	exists := make(map[string]bool, len(recorded))
	for _, n := range recorded {
		exists[n.id] = true
	}
	var ended []os.FileInfo
	for _, entry := range entries {
		if id, isLog := strings.CutSuffix(entry.Name(), ".log"); isLog && !exists[id] {
			if info, err := entry.Info(); err == nil {
				ended = append(ended, info)
			}
		}
	}
	slices.SortFunc(ended, func(a, b os.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, info := range ended[min(keptLogs, len(ended)):] {
		path := filepath.Join(string(d), info.Name())
		_ = os.Remove(path + ".1")
		_ = os.Remove(path)
	}
}
