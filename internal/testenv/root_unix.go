//go:build unix

package testenv

import (
	"os"
	"os/exec"
	"syscall"
)

// dropRoot gives cmd and its directory to nobody if we are root, as which
// PostgreSQL refuses to run.
func dropRoot(cmd *exec.Cmd) error {
	const nobody = 65534
	if os.Geteuid() != 0 {
		return nil
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	return os.Chown(cmd.Dir, nobody, nobody)
}
