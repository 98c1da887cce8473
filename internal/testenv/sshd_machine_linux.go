package testenv

import (
	"context"
	"crypto/ed25519"
	"encoding/pem"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

// RebootMachine is the script that restarts a [Machine], and nothing else.
const RebootMachine = "echo >/home/power; sleep 60"

// machineInit is process 1 of a machine. When it exits, the kernel kills the rest.
const machineInit = `set -e
mount -t proc proc /proc
mount --bind "$1" /home
for file in passwd shadow group sudoers; do mount --bind /home/etc/$file /etc/$file; done
for dir in /run /var/tmp; do mount -t tmpfs tmpfs $dir; done
mkdir /run/sshd
"$2" -D -e -f /home/etc/sshd_config &
sshd=$!
{ read -r _ </home/power; kill $sshd; } &
wait $sshd`

// Machine is OpenSSH on loopback with processes, accounts and sudo rules of its
// own, in Linux namespaces. Its users are root; deploy, who may use sudo; and
// app, who may not and has no home.
type Machine struct {
	Address string
	// Dir is the machine's /home, where root's and deploy's homes are. A machine
	// does not come back from a reboot while the file "dead" is there.
	Dir string
	// KeyFile logs in as any user, and KnownHosts vouches for the machine.
	KeyFile, KnownHosts string
}

// StartMachine starts a machine that lasts until the test ends. It skips the
// test where namespaces cannot be made.
func StartMachine(t testing.TB) *Machine {
	t.Helper()
	sshd := Program(t, "sshd", "apt-get install openssh-server", "/usr/sbin/sshd")
	Program(t, "sudo", "apt-get install sudo")
	if err := isolated(t.Context(), "mount -t proc proc /proc").Run(); err != nil {
		t.Skipf("this test needs root, and the right to make namespaces: %v", err)
	}
	m := &Machine{Address: FreeAddress(t), Dir: t.TempDir()}
	m.KeyFile, m.KnownHosts = filepath.Join(m.Dir, "etc/key"), filepath.Join(m.Dir, "etc/known_hosts")
	m.install(t)

	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	var log []byte
	running.Go(func() {
		for ctx.Err() == nil {
			if _, err := os.Stat(filepath.Join(m.Dir, "dead")); err == nil {
				return
			}
			log, _ = isolated(ctx, machineInit, m.Dir, sshd).CombinedOutput()
			time.Sleep(50 * time.Millisecond) // The start time of process 1 is in hundredths of a second.
		}
	})
	t.Cleanup(func() {
		stop()
		running.Wait()
		if t.Failed() {
			t.Logf("machine %s printed:\n%s", m.Address, log)
		}
	})
	require.Eventually(t, func() bool {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", m.Address)
		return err == nil && conn.Close() == nil
	}, time.Minute, 20*time.Millisecond, "the machine did not start")
	return m
}

func isolated(ctx context.Context, script string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "/bin/sh", append([]string{"-c", script, "init"}, args...)...)
	// Unsharing, unlike cloning, makes the mounts private.
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID, Unshareflags: syscall.CLONE_NEWNS}
	return cmd
}

func (m *Machine) install(t testing.TB) {
	_, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	public, err := ssh.NewPublicKey(private.Public())
	require.NoError(t, err)
	block, err := ssh.MarshalPrivateKey(private, "")
	require.NoError(t, err)
	for _, dir := range []string{"etc", "root", "deploy"} {
		require.NoError(t, os.Mkdir(filepath.Join(m.Dir, dir), 0o755))
	}
	for name, text := range map[string]string{
		"passwd": "root:x:0:0::/home/root:/bin/sh\nsshd:x:100:65534::/run/sshd:/bin/false\n" +
			"deploy:x:61001:61001::/home/deploy:/bin/sh\napp:x:61002:61002::/nonexistent:/bin/sh\n",
		"group":       "root:x:0:\ndeploy:x:61001:\napp:x:61002:\n",
		"shadow":      "root:*:20000::::::\ndeploy:*:20000::::::\napp:*:20000::::::\n",
		"sudoers":     "Defaults !fqdn\nroot,deploy ALL=(ALL) NOPASSWD: ALL\n",
		"authorized":  string(ssh.MarshalAuthorizedKey(public)),
		"known_hosts": knownhosts.Line([]string{m.Address}, public) + "\n",
		"sshd_config": "ListenAddress " + m.Address + "\nHostKey /home/etc/key\nAuthorizedKeysFile /home/etc/authorized\n" +
			"LogLevel ERROR\nPidFile none\nStrictModes no\nUsePAM no\nPasswordAuthentication no\nKbdInteractiveAuthentication no\n",
	} {
		require.NoError(t, os.WriteFile(filepath.Join(m.Dir, "etc", name), []byte(text), 0o444))
	}
	require.NoError(t, os.WriteFile(m.KeyFile, pem.EncodeToMemory(block), 0o600))
	require.NoError(t, os.Chmod(m.Dir, 0o755))
	require.NoError(t, os.Chown(filepath.Join(m.Dir, "deploy"), 61001, 61001))
	require.NoError(t, syscall.Mkfifo(filepath.Join(m.Dir, "power"), 0o600))
}

// Read returns the content of a file under the machine's /home, or "".
func (m *Machine) Read(name string) string {
	text, _ := os.ReadFile(filepath.Join(m.Dir, name))
	return string(text)
}
