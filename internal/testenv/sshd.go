package testenv

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// SSHD starts OpenSSH on loopback, with home as the directory of its files and
// the HOME of its sessions, and returns its address. The options are lines of
// sshd_config, and must include a HostKey and an AuthorizedKeysFile.
func SSHD(t testing.TB, home string, options ...string) (address string) {
	t.Helper()
	sshd := Program(t, "sshd", "apt-get install openssh-server", "/usr/sbin/sshd")
	if os.Geteuid() == 0 {
		_ = os.MkdirAll("/run/sshd", 0o755) // Debian's needs it, and leaves making it to the service.
	}
	address = FreeAddress(t)
	options = slices.Concat(options, []string{
		"ListenAddress " + address, "PidFile none", "StrictModes no", "UsePAM no",
		"PasswordAuthentication no", "KbdInteractiveAuthentication no", "SetEnv HOME=" + home,
	})
	config := filepath.Join(home, "sshd_config")
	require.NoError(t, os.WriteFile(config, []byte(strings.Join(options, "\n")+"\n"), 0o600))
	Serve(t, exec.CommandContext(context.Background(), sshd, "-D", "-e", "-f", config), address)
	return address
}
