//go:build linux || darwin

package process_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/process"
)

type envFunc = func(context.Context, string, backend.CreateRequest) (map[string]string, error)

func fixedEnv(env map[string]string, err error) envFunc {
	return func(context.Context, string, backend.CreateRequest) (map[string]string, error) { return env, err }
}

// exited waits for the only instance to stop, terminates it, and returns its
// reason and its log.
func exited(t *testing.T, compute backend.Compute, dir string) (reason, log string) {
	t.Helper()
	require.Eventually(t, func() bool { return list(t, compute)[0].State == backend.Stopped }, patience, pace)
	in := list(t, compute)[0]
	require.NoError(t, compute.Terminate(t.Context(), []string{in.ID}))
	earlier, _ := os.ReadFile(dir + "/instance-logs/" + in.ID + ".log.1")
	latest, err := os.ReadFile(dir + "/instance-logs/" + in.ID + ".log")
	require.NoError(t, err)
	return in.Reason, string(earlier) + string(latest)
}

func TestEveryVariableReachesTheProgram(t *testing.T) {
	t.Setenv("inherited.name", "kept")
	dir, env := t.TempDir(), map[string]string{
		"a.b": `two words $HOME \n 'x' "y"`, "-odd 'name' \\ ${x} #": "v", "empty.one": "", "PLAIN": "a=b", "PATH": "/nowhere", "size": "7",
	}
	compute := open(t, process.ComputeConfig{Dir: dir, Command: []string{"/usr/bin/env"}, Env: fixedEnv(env, nil)})
	id := launch(t, compute, 1)[0].ID
	_, log := exited(t, compute, dir)
	lines := strings.Split(log, "\n")
	for name, value := range env {
		assert.Contains(t, lines, name+"="+value)
	}
	assert.Subset(t, lines, []string{"inherited.name=kept", "FLEETKIT_NODE_ID=" + id})
	assert.NotContains(t, log, "FLEETKIT_VARIABLE")
	assert.NotContains(t, log, "FLEETKIT_SUPERVISOR")
}

func TestSecretsAreEachInstancesOwnAndAreNotStored(t *testing.T) {
	dir, out := t.TempDir(), t.TempDir()
	compute := open(t, process.ComputeConfig{
		Dir: dir, Command: []string{"sh", "-c", `echo "$TOKEN" >"$0/$FLEETKIT_NODE_ID"; exec sleep 100`, out},
		Env: func(_ context.Context, id string, _ backend.CreateRequest) (map[string]string, error) {
			return map[string]string{"TOKEN": "secret-" + id, "api.token": "secret-" + id}, nil
		},
	})
	for _, in := range launch(t, compute, 2) {
		assert.Equal(t, []string{"secret-" + in.ID}, words(t, out+"/"+in.ID, 1))
	}
	require.NoError(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		data, _ := os.ReadFile(path)
		assert.NotContains(t, string(data), "secret-", path)
		return err
	}))
}

func TestABadEnvironmentLaunchesNothing(t *testing.T) {
	compute := open(t, process.ComputeConfig{Dir: t.TempDir(), Command: []string{"true"}, Env: fixedEnv(nil, assert.AnError)})
	_, err := compute.Launch(t.Context(), request(1))
	require.ErrorIs(t, err, backend.ErrUnreachable)
	require.ErrorIs(t, err, assert.AnError)
	assert.Empty(t, list(t, compute))

	compute = open(t, process.ComputeConfig{Dir: t.TempDir(), Command: []string{"true"}, Env: fixedEnv(map[string]string{"A=secret": ""}, nil)})
	result, err := compute.Launch(t.Context(), request(1))
	require.NoError(t, err)
	require.ErrorIs(t, result.Failures[0].Err, backend.ErrPermanent)
	assert.NotContains(t, result.Failures[0].Err.Error(), "secret")
}

func TestTheLogKeepsTheLatestOutputWithinItsBound(t *testing.T) {
	const bound = 64 << 10
	dir := t.TempDir()
	compute := open(t, process.ComputeConfig{Dir: dir, MaxLog: bound, Command: []string{"sh", "-c", "seq 50000; echo failed >&2; exit 3"}})
	launch(t, compute, 1)
	reason, log := exited(t, compute, dir)
	assert.Equal(t, "exit status 3", reason)
	assert.LessOrEqual(t, len(log), bound)
	assert.Greater(t, len(log), bound/4)
	var all strings.Builder
	for i := range 50000 {
		fmt.Fprintln(&all, i+1)
	}
	assert.True(t, strings.HasSuffix(all.String()+"failed\n", log), "the log is the end of the output")
}

func TestOnlyTheLatestTerminatedInstancesKeepTheirLogs(t *testing.T) {
	dir := t.TempDir()
	compute := newCompute(t, dir, "echo up; exec sleep 100")
	launched := launch(t, compute, 2)
	for i := range 150 {
		require.NoError(t, os.WriteFile(fmt.Sprintf("%s/instance-logs/p-%d.log", dir, i), nil, 0o600))
	}
	words(t, dir+"/instance-logs/"+launched[0].ID+".log", 1)
	require.NoError(t, compute.Terminate(t.Context(), []string{launched[0].ID}))
	kept, _ := filepath.Glob(dir + "/instance-logs/*")
	assert.Len(t, kept, 101)
	for _, in := range launched {
		assert.Equal(t, "up", words(t, dir+"/instance-logs/"+in.ID+".log", 1)[0])
	}
}

func TestAnotherProgramHearsOfADeathAndLearnsWhy(t *testing.T) {
	dir := t.TempDir()
	in := launch(t, newCompute(t, dir, "exec sleep 100"), 1)[0]
	other, announced := newCompute(t, dir, "exit"), make(chan string, 1000)
	go func() {
		_ = other.(backend.InstanceWatcher).WatchInstances(t.Context(), func(id string) { announced <- id })
	}()
	require.Eventually(t, func() bool { // until the watch has begun
		return other.(backend.Retagger).Retag(t.Context(), []string{in.ID}, nil, nil) == nil && len(announced) > 0
	}, patience, pace)
	marker := dir + "/instances/key.marker.json"
	require.NoError(t, os.WriteFile(marker, nil, 0o600))
	require.NoError(t, os.Remove(marker))
	require.Eventually(t, func() bool { return <-announced == "marker" }, patience, time.Millisecond)

	pid, err := strconv.Atoi(in.Address)
	require.NoError(t, err)
	require.NoError(t, syscall.Kill(pid, syscall.SIGKILL))
	require.Eventually(t, func() bool { return <-announced == in.ID }, patience, time.Millisecond)
	assert.Equal(t, "exit status 137, which is usually SIGKILL", list(t, other)[0].Reason)
}

func TestTheIdentityIsTheDirectorys(t *testing.T) {
	identity := func(dir string) string {
		id, err := newCompute(t, dir, "exit").(backend.Identifier).Identity(t.Context())
		require.NoError(t, err)
		return id
	}
	dir := t.TempDir()
	first := identity(dir)
	assert.Equal(t, first, identity(dir))
	assert.NotEqual(t, first, identity(t.TempDir()))
}

func TestARecordOfFormat1Opens(t *testing.T) {
	const format1 = `{"Process":%s,"Instance":{"ID":"p-old","State":"running","Zone":"a","Subnet":"","Type":"",` +
		`"Market":"on-demand","Address":"%s","Tags":{"group":"web"}}}` + "\n"
	source, dir := t.TempDir(), t.TempDir()
	launcher, compute := newCompute(t, source, "exec sleep 100"), newCompute(t, dir, "exit")
	pid := launch(t, launcher, 1)[0].Address
	paths, _ := filepath.Glob(source + "/instances/*.json")
	data, err := os.ReadFile(paths[0])
	require.NoError(t, err)
	var record struct{ Process json.RawMessage }
	require.NoError(t, json.Unmarshal(data, &record))
	require.NoError(t, os.WriteFile(dir+"/instances/fk-old-0.p-old.json", fmt.Appendf(nil, format1, record.Process, pid), 0o600))

	assert.Equal(t, []backend.Instance{{
		ID: "p-old", State: backend.Running, Zone: "a", Market: backend.OnDemand, Address: pid, Tags: map[string]string{"group": "web"},
	}}, list(t, compute))
	require.NoError(t, compute.Terminate(t.Context(), []string{"p-old"}))
	assert.Empty(t, list(t, compute))
	assert.Equal(t, backend.Stopped, list(t, launcher)[0].State)
}
