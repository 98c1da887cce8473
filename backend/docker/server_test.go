//go:build linux

package docker_test

import (
	"archive/tar"
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/internal/testenv"
)

const (
	image          = "localhost/fleetkit-test:latest"
	patience, pace = 2 * time.Minute, 20 * time.Millisecond
)

// podmanPrefix is where conda-forge's Podman is installed, if the tests are to
// run on it in place of Docker.
var podmanPrefix = os.Getenv("FLEETKIT_PODMAN")

// startEngine starts an engine with its own socket and directories, no
// networking and one image. It ends with the test.
func startEngine(t testing.TB) *client.Client {
	t.Helper()
	dir, err := os.MkdirTemp("", "fk") // a test's own is too long for a socket
	require.NoError(t, err)
	t.Cleanup(func() {
		_ = syscall.Unmount(dir+"/root/overlay", syscall.MNT_DETACH) // Podman leaves it
		assert.NoError(t, os.RemoveAll(dir))
	})
	socket := "unix://" + dir + "/engine.sock"
	cmd := engineCommand(t, dir, socket)
	if os.Geteuid() != 0 {
		t.Skip("starting a container engine needs root")
	}
	log, err := os.Create(dir + "/log")
	require.NoError(t, err)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	require.NoError(t, cmd.Start())
	engine := connect(t, socket)
	t.Cleanup(func() {
		removeAll(t, engine)
		_ = cmd.Process.Signal(syscall.SIGTERM)
		_ = cmd.Wait()
		_ = log.Close()
		if output, _ := os.ReadFile(log.Name()); t.Failed() {
			t.Logf("the engine's last output:\n%s", output[max(0, len(output)-2000):])
		}
	})
	require.Eventually(t, func() bool {
		_, err := engine.Ping(t.Context(), client.PingOptions{})
		return err == nil
	}, patience, pace, "the engine did not start")

	progress, err := engine.ImageImport(t.Context(), client.ImageImportSource{Source: busyBoxImage(t), SourceName: "-"}, image, client.ImageImportOptions{})
	require.NoError(t, err)
	_, err = io.Copy(io.Discard, progress)
	require.NoError(t, err)
	require.NoError(t, progress.Close())
	return engine
}

func connect(t testing.TB, socket string) *client.Client {
	t.Helper()
	engine, err := client.New(client.WithHost(socket))
	require.NoError(t, err)
	t.Cleanup(func() { _ = engine.Close() })
	return engine
}

func engineCommand(t testing.TB, dir, socket string) *exec.Cmd {
	t.Helper()
	ctx, name := context.Background(), filepath.Base(dir)
	if podmanPrefix != "" {
		require.NoError(t, os.CopyFS(dir+"/.config/containers", os.DirFS(podmanPrefix+"/etc/containers")))
		cmd := exec.CommandContext(ctx, podmanPrefix+"/bin/podman", "--root", dir+"/root", "--runroot", dir+"/run", "--tmpdir", dir+"/tmp",
			"--network-config-dir", dir+"/net", "--cgroup-manager", "cgroupfs", "--events-backend", "file",
			"--conmon", podmanPrefix+"/bin/conmon", "--runtime", podmanPrefix+"/bin/runc", "system", "service", "--time", "0", socket)
		cmd.Env = append(os.Environ(), "HOME="+dir)
		return cmd
	}
	dockerd := testenv.Program(t, "dockerd", "apt-get install docker.io", "/usr/sbin/dockerd")
	config := []byte("{}")
	if version, _ := exec.CommandContext(ctx, dockerd, "--version").Output(); bytes.Contains(version, []byte("version 20.")) {
		config = fmt.Appendf(nil, `{"deprecated-key-path":%q}`, dir+"/key.json") // or it would use one in /etc
	}
	require.NoError(t, os.WriteFile(dir+"/daemon.json", config, 0o600))
	return exec.CommandContext(ctx, dockerd, "--config-file", dir+"/daemon.json", "-H", socket,
		"--data-root", dir+"/data", "--exec-root", dir+"/x", "--pidfile", dir+"/pid",
		"--containerd-namespace", name, "--containerd-plugins-namespace", name+"-plugins", "--cgroup-parent=/fleetkit-test",
		"--bridge=none", "--iptables=false", "--ip6tables=false", "--ip-forward=false", "--ip-masq=false")
}

// busyBoxImage returns a root file system of this machine's BusyBox and its libraries.
func busyBoxImage(t testing.TB) io.Reader {
	t.Helper()
	busybox := testenv.Program(t, "busybox", "apt-get install busybox")
	applets, err := exec.CommandContext(t.Context(), busybox, "--list").Output()
	require.NoError(t, err)
	libraries, _ := exec.CommandContext(t.Context(), "ldd", busybox).Output() // it fails for a static one
	files := map[string]string{"/bin/busybox": busybox}
	for _, path := range regexp.MustCompile(`/\S+`).FindAllString(string(libraries), -1) {
		files[path] = path
	}

	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	require.NoError(t, w.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: "tmp/", Mode: 0o1777}))
	for path, source := range files {
		data, err := os.ReadFile(source)
		require.NoError(t, err)
		require.NoError(t, w.WriteHeader(&tar.Header{Name: path[1:], Mode: 0o755, Size: int64(len(data))}))
		_, err = w.Write(data)
		require.NoError(t, err)
	}
	for applet := range strings.FieldsSeq(string(applets)) {
		if applet != "busybox" {
			require.NoError(t, w.WriteHeader(&tar.Header{Typeflag: tar.TypeSymlink, Name: "bin/" + applet, Linkname: "busybox"}))
		}
	}
	require.NoError(t, w.Close())
	return &archive
}

func allContainers(t testing.TB, engine *client.Client) []container.Summary {
	t.Helper()
	listed, err := engine.ContainerList(context.Background(), client.ContainerListOptions{All: true})
	assert.NoError(t, err)
	return listed.Items
}

func removeAll(t testing.TB, engine *client.Client) {
	t.Helper()
	for _, c := range allContainers(t, engine) {
		_, _ = engine.ContainerRemove(context.Background(), c.ID, client.ContainerRemoveOptions{Force: true})
	}
}

// script returns the options of a container that runs it, and that stops at once.
func script(text string) client.ContainerCreateOptions {
	return client.ContainerCreateOptions{
		Config:     &container.Config{Image: image, Cmd: []string{"/bin/sh", "-c", text}, StopSignal: "SIGKILL", StopTimeout: new(1)},
		HostConfig: &container.HostConfig{NetworkMode: "none"},
	}
}

func sleeper() client.ContainerCreateOptions { return script("exec sleep 1000") }

func always(options client.ContainerCreateOptions) func(context.Context, backend.CreateRequest) (client.ContainerCreateOptions, error) {
	return func(context.Context, backend.CreateRequest) (client.ContainerCreateOptions, error) {
		return options, nil
	}
}
