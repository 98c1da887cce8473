package process

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// zombieState is SZOMB in sys/proc.h.
const zombieState = 5

// inspect returns when a process began, or "" if there is none, and whether it
// has exited and only waits to be reaped.
func inspect(pid int) (birth string, zombie bool, err error) {
	found, err := unix.SysctlKinfoProcSlice("kern.proc.pid", pid)
	if err != nil || len(found) == 0 {
		return "", false, err
	}
	p := found[0].Proc
	return fmt.Sprintf("%d.%06d", p.P_starttime.Sec, p.P_starttime.Usec), p.P_stat == zombieState, nil
}

// members returns the processes in a group.
func members(group int) (pids []int) {
	found, _ := unix.SysctlKinfoProcSlice("kern.proc.pgrp", group)
	for _, p := range found {
		pids = append(pids, int(p.Proc.P_pid))
	}
	return pids
}

// environment returns a process's arguments and variables, each ended by NUL,
// if it can. The system withholds the variables of programs that it protects.
func environment(pid int) []byte {
	data, _ := unix.SysctlRaw("kern.procargs2", pid)
	return data
}
