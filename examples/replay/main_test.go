package main

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// TestMain lets the test binary stand in for the command.
func TestMain(m *testing.M) {
	if os.Getenv("REPLAY_TEST_MAIN") != "" {
		main()
	}
	os.Exit(m.Run())
}

// replayIn runs the command in a folder that holds a trace and some documents.
func replayIn(t *testing.T, args string) (dir, stdout, stderr string, code int) {
	t.Helper()
	const key = `"ServiceNamespace": "workspaces", "ScalableDimension": "workspaces:workspacespool:DesiredUserSessions", "ResourceId": `
	dir = t.TempDir()
	for name, content := range map[string]string{
		"trace.csv":   "time,demand\n2024-03-04T09:00:00Z,10\n2024-03-04T09:59:00Z,10\n",
		"bad.csv":     "time,demand\n2024-03-04T09:00:00Z,10\n2024-03-04T09:01:00Z,many\n",
		"jobs.csv":    "start,seconds\n2024-03-04T09:00:00Z,60\n2024-03-04T09:10:00Z,60\n2024-03-04T09:10:00Z,60\n",
		"cpu.json":    `{"TargetValue": 2, "PredefinedMetricSpecification": {"PredefinedMetricType": "ECSServiceAverageCPUUtilization"}}`,
		"half.json":   `{"TargetValue": 50, "PredefinedMetricSpecification": {"PredefinedMetricType": "WorkSpacesAverageUserSessionsCapacityUtilization"}}`,
		"target.json": `{` + key + `"workspacespool/a", "MinCapacity": 2, "MaxCapacity": 15}`,
		"later.json":  `{"ScheduledActionName": "a", "Schedule": "rate(1 hour)", "StartTime": "2030-01-01", "ScalableTargetAction": {"MinCapacity": 5}}`,
		"second.json": `{` + key + `"workspacespool/b", "MinCapacity": 2, "MaxCapacity": 15}`,
	} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	self, err := os.Executable()
	require.NoError(t, err)
	var out, errOut bytes.Buffer
	cmd := exec.CommandContext(t.Context(), self, strings.Fields(args)...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = dir, append(os.Environ(), "REPLAY_TEST_MAIN=1"), &out, &errOut
	_ = cmd.Run()
	return dir, out.String(), errOut.String(), cmd.ProcessState.ExitCode()
}

func TestRunsWithNoArguments(t *testing.T) {
	_, stdout, stderr, code := replayIn(t, "")
	assert.Zero(t, code)
	assert.Contains(t, stderr, "synthetic")
	assert.Contains(t, stdout, "unserved")
}

func TestBoundsComeFromFlagsThenDocumentsThenDefaults(t *testing.T) {
	for args, waste := range map[string]string{
		"half.json":                     "100.0000%",
		"half.json target.json":         " 50.0000%",
		"-max 12 half.json target.json": " 20.0000%",
		"-min 40 half.json":             "300.0000%",
	} {
		_, stdout, stderr, _ := replayIn(t, "-trace trace.csv "+args)
		assert.Contains(t, stdout, waste, "%s: %s", args, stderr)
	}
}

func TestScheduleOutsideTheTraceIsPointedOut(t *testing.T) {
	_, _, stderr, code := replayIn(t, "-trace trace.csv half.json later.json")
	assert.Zero(t, code)
	assert.Contains(t, stderr, `schedule "a" never fires`)
}

func TestWritesATimelineAndAChart(t *testing.T) {
	dir, stdout, stderr, code := replayIn(t, "-trace trace.csv -served 99 -price 1 -timeline t.csv -chart c.png")
	require.Zero(t, code, stderr)
	assert.Contains(t, stdout, "cost")
	assert.FileExists(t, filepath.Join(dir, "c.png"))
	timeline, err := os.ReadFile(filepath.Join(dir, "t.csv"))
	require.NoError(t, err)
	assert.Equal(t, 61, bytes.Count(timeline, []byte("\n")))
}

func TestComparesAGoalWithABufferOnAJobLog(t *testing.T) {
	dir, stdout, stderr, code := replayIn(t, "-trace jobs.csv -boot 30s -single-use -min 0 -served 95 -within 10s -spare 1 -timeline t.csv -chart c.svg")
	require.Zero(t, code, stderr)
	goal, buffer, _ := strings.Cut(stdout, "== a buffer of 1")
	assert.Contains(t, goal, "== a goal of 95%")
	assert.Contains(t, buffer, "50.00% of 2 jobs waited over 10s")
	timeline, err := os.ReadFile(filepath.Join(dir, "t.csv"))
	require.NoError(t, err)
	assert.Contains(t, string(timeline), "time,busy,waiting,idle,booting\n2024-03-04T09:00:00Z,0,1,0,1\n")
}

func TestPlaysTheTraceAsTheTotalOfAMetric(t *testing.T) {
	dir, _, stderr, code := replayIn(t, "-trace trace.csv -timeline t.csv cpu.json")
	require.Zero(t, code, stderr)
	assert.Contains(t, stderr, "total load")
	timeline, err := os.ReadFile(filepath.Join(dir, "t.csv"))
	require.NoError(t, err)
	assert.Contains(t, string(timeline), "09:59:00Z,1,5,0,5\n", "a load of 10 at a target of 2")
}

func TestBadInputExitsWithTwo(t *testing.T) {
	for args, message := range map[string]string{
		"-trace bad.csv":          "bad.csv: line 3",
		"-trace absent.csv":       "absent.csv",
		"-served 95 -within 10s":  "needs a job log",
		"-single-use":             "needs a job log",
		"-served 0":               "Served",
		"-min 9 -max 3":           "below Min",
		"-chart c.gif":            "png or svg",
		"target.json second.json": "one resource",
		"half.json -boot 5m":      "flags go before",
	} {
		_, stdout, stderr, code := replayIn(t, args)
		assert.Equal(t, 2, code, args)
		assert.Contains(t, stderr, message)
		assert.Empty(t, stdout)
	}
}
