package process

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"syscall"
)

// Positions in /proc/PID/stat, counted from after the command's name.
const (
	statState   = 0
	statThreads = 17
	statStart   = 19
)

// inspect returns when a process began, or "" if there is none, and whether it
// has exited and only waits to be reaped.
func inspect(pid int) (birth string, zombie bool, err error) {
	fields, err := stat(pid)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ESRCH) {
		return "", false, nil
	} else if err != nil {
		return "", false, err
	}
	// The start time counts from boot.
	boot, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	// A process whose first thread alone has ended also shows as Z.
	zombie = fields[statState] == "X" || fields[statState] == "Z" && fields[statThreads] == "1"
	return string(bytes.TrimSpace(boot)) + "+" + fields[statStart], zombie, err
}

func stat(pid int) ([]string, error) {
	data, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return nil, err
	}
	// The command's name is in parentheses, and may hold anything.
	fields := strings.Fields(string(data[bytes.LastIndexByte(data, ')')+1:]))
	if len(fields) <= statStart {
		return nil, fmt.Errorf("/proc/%d/stat is too short", pid)
	}
	return fields, nil
}

// members returns the processes in a group.
func members(group int) (pids []int) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if its, _ := syscall.Getpgid(pid); its == group {
				pids = append(pids, pid)
			}
		}
	}
	return pids
}

// environment returns a process's variables, each ended by NUL, if it can.
func environment(pid int) []byte {
	data, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
	return data
}
