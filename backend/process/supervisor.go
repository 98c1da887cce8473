//go:build linux || darwin

package process

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/fleetkit/fleetkit/backend"
)

//go:embed supervisor.sh
var supervisorScript string

// pendingProgram is a program that has a process ID and has not started yet.
type pendingProgram struct {
	program, supervisor processID
	cmd                 *exec.Cmd
	stdin               io.Closer
}

// prepare starts an instance's supervisor. The caller must end with start or abort.
func (p *provider) prepare(ctx context.Context, n name, env []string) (*pendingProgram, error) {
	pids, pidWriter, err := os.Pipe()
	if err != nil {
		return nil, fmt.Errorf("%w: %w", backend.ErrNoCapacity, err)
	}
	defer func() { _ = pids.Close() }()
	setsid, _ := exec.LookPath("setsid") // macOS has none
	command, env := keepNames(p.cfg.Command, env)
	// The script travels in the environment, to keep the process list readable.
	args := []string{"-c", `eval "unset FLEETKIT_SUPERVISOR; $FLEETKIT_SUPERVISOR"`, "fleetkit-supervisor",
		p.records.path(n), p.records.statusPath(n.id), p.logs.path(n.id), strconv.Itoa(p.cfg.MaxLog / 2), setsid}
	cmd := exec.CommandContext(context.WithoutCancel(ctx), "/bin/sh", append(args, command...)...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	env = append(env, "FLEETKIT_SUPERVISOR="+supervisorScript)
	cmd.Env, cmd.ExtraFiles = env, []*os.File{pidWriter}
	stdin, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	_ = pidWriter.Close()
	if err != nil {
		return nil, fmt.Errorf("%w: %w", backend.ErrNoCapacity, err)
	}
	pending := &pendingProgram{cmd: cmd, stdin: stdin}
	if err := pending.identify(pids); err != nil {
		pending.abort()
		return nil, err
	}
	return pending, nil
}

func (p *pendingProgram) identify(pids io.Reader) (err error) {
	if _, err := fmt.Fscanln(pids, &p.program.PID); err != nil {
		return fmt.Errorf("%w: the supervisor could not start a process: %w", backend.ErrNoCapacity, err)
	}
	if group, _ := syscall.Getpgid(p.program.PID); group != p.program.PID {
		return fmt.Errorf("%w: the program setsid is not installed", backend.ErrPermanent)
	}
	p.supervisor.PID = p.cmd.Process.Pid
	if p.supervisor.Birth, _, err = inspect(p.supervisor.PID); err != nil {
		return err
	}
	p.program.Birth, _, err = inspect(p.program.PID)
	return err
}

// start lets the program run, once its record is written. No goroutine waits
// for the supervisor: it is reaped when the instance is terminated.
func (p *pendingProgram) start() error { return errors.Join(p.stdin.Close(), p.cmd.Process.Release()) }

// abort ends the processes of a program that has no record.
func (p *pendingProgram) abort() {
	_ = p.stdin.Close()
	_ = p.cmd.Wait()
}

// supervisorTimeout is how long a supervisor has, after its program exits, to
// write the exit status and the last of the output.
const supervisorTimeout = time.Second

// exitReason describes how a program that is no longer running ended.
func (p *provider) exitReason(ctx context.Context, r record) (string, error) {
	reason, began := "the program exited, and its status was not recorded", time.Now()
	err := poll(ctx, func() (bool, error) {
		supervised, err := r.Supervisor.alive()
		text, _ := os.ReadFile(p.records.statusPath(r.Instance.ID))
		status, notWritten := strconv.Atoi(strings.TrimSpace(string(text)))
		if notWritten != nil {
			return !supervised || time.Since(began) > supervisorTimeout, err
		}
		reason = fmt.Sprintf("exit status %d", status)
		if signal := unix.SignalName(syscall.Signal(status - 128)); signal != "" {
			reason += ", which is usually " + signal
		}
		return true, err
	})
	return reason, err
}

// stopSupervisor waits for the supervisor of a stopped program. It is killed if
// a process that left the program's group keeps the log open.
func stopSupervisor(ctx context.Context, supervisor processID) error {
	began := time.Now()
	return poll(ctx, func() (bool, error) {
		alive, err := supervisor.alive()
		if alive && time.Since(began) > supervisorTimeout {
			supervisor.signalGroup(syscall.SIGKILL)
		}
		return !alive, err
	})
}
