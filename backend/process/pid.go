//go:build linux || darwin

package process

import (
	"bytes"
	"context"
	"slices"
	"syscall"
	"time"
)

// processID names one process, even after its PID has been reused.
type processID struct {
	PID int
	// Birth is when it began, in a form that only the same system can compare.
	Birth string
}

func (p processID) alive() (bool, error) {
	if p.PID <= 1 {
		return false, nil
	}
	birth, zombie, err := inspect(p.PID)
	if err != nil || birth != p.Birth {
		return false, err
	}
	if zombie {
		// This fails, harmlessly, if an earlier run of the program was its parent.
		_, _ = syscall.Wait4(p.PID, nil, syscall.WNOHANG, nil)
	}
	return !zombie, nil
}

// stop ends the process and the group that it leads, whose members have the
// given variable in their environment.
func (p processID) stop(ctx context.Context, timeout time.Duration, variable string) error {
	alive, err := p.alive()
	if err != nil {
		return err
	}
	if !alive {
		// With the leader long gone, the group's number may belong to unrelated processes.
		ours := func(pid int) bool { return bytes.Contains(environment(pid), []byte(variable+"\x00")) }
		if syscall.Kill(-p.PID, 0) == nil && slices.ContainsFunc(members(p.PID), ours) {
			p.signalGroup(syscall.SIGKILL)
		}
		return nil
	}
	p.signalGroup(syscall.SIGTERM)
	began := time.Now()
	return poll(ctx, func() (bool, error) {
		alive, err := p.alive()
		if err == nil && (!alive || time.Since(began) > timeout) {
			p.signalGroup(syscall.SIGKILL)
		}
		return !alive, err
	})
}

// signalGroup fails only if no member can be signalled, which the wait for the
// leader then shows.
func (p processID) signalGroup(signal syscall.Signal) { _ = syscall.Kill(-p.PID, signal) }
