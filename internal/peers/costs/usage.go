package main

import (
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"time"
)

const megabyte = 1e6

// cpuTime returns the user and system time of this process, to a hundredth of
// a second.
func cpuTime() time.Duration {
	stat := string(must(os.ReadFile("/proc/self/stat")))
	fields := strings.Fields(stat[strings.LastIndex(stat, ")")+1:]) // from the third
	return time.Duration(must(strconv.Atoi(fields[11]))+must(strconv.Atoi(fields[12]))) * 10 * time.Millisecond
}

// peakRSS returns the most memory that this process has had resident, in bytes.
// The figure from getrusage will not do: a child inherits its parent's.
func peakRSS() float64 { return memoryStatus("VmHWM:") }

// presentRSS returns the memory that this process has resident, in bytes.
func presentRSS() float64 { return memoryStatus("VmRSS:") }

func memoryStatus(field string) float64 {
	_, line, _ := strings.Cut(string(must(os.ReadFile("/proc/self/status"))), field)
	var kibibytes float64
	must(fmt.Sscan(line, &kibibytes))
	return kibibytes * 1024
}

// liveHeap returns the bytes of heap that are reachable.
func liveHeap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // empties the pools
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}
