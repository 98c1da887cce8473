//go:build linux || darwin

package process_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/backendtest"
	"github.com/fleetkit/fleetkit/backend/process"
)

const patience, pace = 20 * time.Second, 5 * time.Millisecond

// newCompute runs script in dir for each instance, and terminates them all in the end.
func newCompute(t *testing.T, dir, script string) backend.Compute {
	t.Helper()
	return open(t, process.ComputeConfig{
		Dir: dir, Command: []string{"sh", "-c", `cd "$0"; ` + script, dir}, MaxInstances: 20, StopTimeout: 200 * time.Millisecond,
	})
}

func open(t *testing.T, cfg process.ComputeConfig) backend.Compute {
	t.Helper()
	compute, err := process.NewCompute(cfg)
	require.NoError(t, err)
	t.Cleanup(func() {
		for _, in := range list(t, compute) {
			assert.NoError(t, compute.Terminate(context.Background(), []string{in.ID}))
		}
	})
	return compute
}

func request(capacity int) backend.LaunchRequest {
	return backend.LaunchRequest{
		Token: "token", Zone: "a", Market: backend.OnDemand, Types: []backend.TypeChoice{{Weight: 1}}, Capacity: capacity,
	}
}

func launch(t *testing.T, compute backend.Compute, capacity int) []backend.Instance {
	t.Helper()
	result, err := compute.Launch(t.Context(), request(capacity))
	require.NoError(t, err)
	require.Len(t, result.Instances, capacity)
	return result.Instances
}

func list(t *testing.T, compute backend.Compute) []backend.Instance {
	t.Helper()
	instances, err := compute.List(context.Background(), backend.Filter{})
	require.NoError(t, err)
	return instances
}

// words waits until a file holds at least n words.
func words(t *testing.T, path string, n int) (all []string) {
	t.Helper()
	require.Eventually(t, func() bool {
		data, _ := os.ReadFile(path)
		all = strings.Fields(string(data))
		return len(all) >= n
	}, patience, pace)
	return all
}

// dies waits until nothing reads a FIFO, which a zombie does not.
func dies(t *testing.T, fifo string) {
	t.Helper()
	assert.Eventually(t, func() bool {
		f, err := os.OpenFile(fifo, os.O_WRONLY|syscall.O_NONBLOCK, 0)
		return err != nil || f.Close() != nil
	}, patience, pace)
}

func TestComputeConforms(t *testing.T) {
	backendtest.Compute(t, func(t *testing.T) backendtest.ComputeFixture {
		compute := newCompute(t, t.TempDir(), "exec sleep 100")
		return backendtest.ComputeFixture{Compute: compute, Limit: func(n int) { launch(t, compute, 20-n-len(list(t, compute))) }}
	})
}

func TestTerminateKillsAStubbornGroup(t *testing.T) {
	dir := t.TempDir()
	compute := newCompute(t, dir, `trap '' TERM; mkfifo held; exec 3<>held; sleep 100 & echo "$FLEETKIT_NODE_ID $FLEETKIT_ZONE" >up; wait`)
	in := launch(t, compute, 1)[0]
	assert.Equal(t, []string{in.ID, "a"}, words(t, dir+"/up", 2))
	require.NoError(t, compute.Terminate(t.Context(), []string{in.ID}))
	assert.Empty(t, list(t, compute))
	dies(t, dir+"/held")
}

func TestAProgramThatExitsIsStoppedAndItsChildrenGoWithIt(t *testing.T) {
	if runtime.GOOS == "darwin" {
		t.Skip("macOS hides the environment of its own programs, by which the children are known")
	}
	dir := t.TempDir()
	compute := newCompute(t, dir, `mkfifo held; exec 3<>held; sh -c 'echo up >up; read -r _ <&3' &`)
	in := launch(t, compute, 1)[0]
	words(t, dir+"/up", 1)
	require.Eventually(t, func() bool { return list(t, compute)[0].State == backend.Stopped }, patience, pace)
	require.NoError(t, compute.Terminate(t.Context(), []string{in.ID}))
	dies(t, dir+"/held")
}

func TestAReusedPIDIsNeitherAdoptedNorKilled(t *testing.T) {
	dir := t.TempDir()
	compute := newCompute(t, dir, "exit")
	in := launch(t, compute, 1)[0]
	time.Sleep(30 * time.Millisecond) // Start times are kept to a hundredth of a second.
	unrelated := exec.CommandContext(t.Context(), "sleep", "100")
	unrelated.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	require.NoError(t, unrelated.Start())

	paths, _ := filepath.Glob(dir + "/instances/*.json")
	data, err := os.ReadFile(paths[0])
	require.NoError(t, err)
	data = regexp.MustCompile(`"PID":\d+`).ReplaceAll(data, fmt.Appendf(nil, `"PID":%d`, unrelated.Process.Pid))
	require.NoError(t, os.WriteFile(paths[0], data, 0o600))

	assert.Equal(t, backend.Stopped, list(t, compute)[0].State)
	require.NoError(t, compute.Terminate(t.Context(), []string{in.ID}))
	require.NoError(t, unrelated.Process.Signal(syscall.SIGUSR1))
	assert.ErrorContains(t, unrelated.Wait(), syscall.SIGUSR1.String())
}

func TestKillingTheLauncherLeaksAndDoublesNothing(t *testing.T) {
	const script, capacity = `echo $$ >>started; exec sleep 100`, 20
	if dir := os.Getenv("LAUNCH_IN"); dir != "" {
		compute := newCompute(t, dir, script)
		fmt.Println()
		launch(t, compute, capacity)
		time.Sleep(patience)
	}
	dir := t.TempDir()
	compute := newCompute(t, dir, script)
	for i := 0; len(list(t, compute)) < capacity/2; i++ {
		launcher := exec.CommandContext(t.Context(), os.Args[0], "-test.run="+t.Name())
		launcher.Env = append(os.Environ(), "LAUNCH_IN="+dir)
		out, err := launcher.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, launcher.Start())
		_, err = out.Read(make([]byte, 1))
		require.NoError(t, err)
		time.Sleep(time.Duration(i*i) * 300 * time.Microsecond)
		require.NoError(t, launcher.Process.Kill())
		require.Error(t, launcher.Wait())
	}
	var pids []string
	for _, in := range launch(t, compute, capacity) {
		assert.Equal(t, backend.Running, in.State)
		pids = append(pids, in.Address)
	}
	assert.ElementsMatch(t, pids, words(t, dir+"/started", capacity))
}

func TestMaxInstancesIsALackOfCapacity(t *testing.T) {
	result, err := newCompute(t, t.TempDir(), "exec sleep 100").Launch(t.Context(), request(25))
	require.NoError(t, err)
	assert.Len(t, result.Instances, 20)
	assert.ErrorIs(t, result.Failures[0].Err, backend.ErrQuota)
}

func TestADamagedRecordIsAnErrorAndNotAnAbsence(t *testing.T) {
	dir := t.TempDir()
	compute := newCompute(t, dir, "exit")
	path := dir + "/instances/key.id.json"
	require.NoError(t, os.WriteFile(path, []byte("{}"), 0o600))
	_, err := compute.List(t.Context(), backend.Filter{})
	require.ErrorContains(t, err, path)
	require.NoError(t, os.Remove(path))
}

func TestBadConfigNamesTheField(t *testing.T) {
	shared := t.TempDir()
	require.NoError(t, os.Mkdir(shared+"/instances", 0o700))
	require.NoError(t, os.Chmod(shared+"/instances", 0o777))
	for i, c := range []struct {
		field string
		cfg   process.ComputeConfig
	}{
		{"Dir", process.ComputeConfig{Command: []string{"sh"}}},
		{"Dir", process.ComputeConfig{Command: []string{"sh"}, Dir: shared}},
		{"Command", process.ComputeConfig{Dir: t.TempDir()}},
		{"MaxLog", process.ComputeConfig{Dir: t.TempDir(), Command: []string{"sh"}, MaxLog: 100}},
		{"Command", process.ComputeConfig{Dir: t.TempDir(), Command: []string{"no such program"}}},
	} {
		_, err := process.NewCompute(c.cfg)
		var bad *fleetkit.FieldError
		require.ErrorAs(t, err, &bad, strconv.Itoa(i))
		assert.Equal(t, c.field, bad.Field)
	}
}
