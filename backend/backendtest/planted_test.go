package backendtest_test

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/backendtest"
	"github.com/fleetkit/fleetkit/backend/memory"
)

// faulty is a sound backend with one fault planted in it.
type faulty struct {
	backend.Compute
	fault string
}

func (f faulty) Launch(ctx context.Context, req backend.LaunchRequest) (backend.LaunchResult, error) {
	switch f.fault {
	case "ignores tokens":
		req.Token = rand.Text()
	case "drops tags":
		req.Tags = nil
	case "ignores weights":
		req.Types = []backend.TypeChoice{{Weight: 1}}
	}
	result, err := f.Compute.Launch(ctx, req)
	if len(result.Failures) > 0 {
		switch f.fault {
		case "hides a partial launch's instances":
			return backend.LaunchResult{}, backend.ErrNoCapacity
		case "hides a partial launch's failure":
			result.Failures = nil
		}
	}
	return result, err
}

func (f faulty) Terminate(ctx context.Context, ids []string) error {
	listed, err := f.List(ctx, backend.Filter{IDs: ids})
	if err != nil || len(ids) == 0 {
		return err
	}
	for _, in := range listed {
		if f.fault == "fails a repeated terminate" && in.State == backend.Terminated {
			return errors.New("already terminated")
		}
	}
	if f.fault == "gives up at an unknown ID" && len(listed) < len(ids) {
		return nil
	}
	return f.Compute.Terminate(ctx, ids)
}

func (f faulty) Identity(context.Context) (string, error) {
	if f.fault == "changes its identity" {
		return rand.Text(), nil
	}
	return "one", nil
}

func (f faulty) CheckLaunch(backend.LaunchRequest) error {
	if f.fault == "refuses a good request" {
		return errors.New("no")
	}
	return nil
}

// A suite that fails would fail this test too, so each runs in a child process.
func TestComputeSuiteCatchesPlantedFaults(t *testing.T) {
	const variable = "BACKENDTEST_PLANTED_FAULT"
	if fault := os.Getenv(variable); fault != "" {
		backendtest.Compute(t, func(t *testing.T) backendtest.ComputeFixture {
			w := memory.New(memory.Config{})
			return backendtest.ComputeFixture{
				Compute:  faulty{w.Compute, fault},
				Limit:    func(n int) { w.Inject(memory.PartialLaunch(n)) },
				Sleep:    func(d time.Duration) { require.NoError(t, w.Advance(t.Context(), d)) },
				Patience: time.Second,
			}
		})
		return
	}

	self, err := os.Executable()
	require.NoError(t, err)
	run := func(fault string) (string, error) {
		cmd := exec.CommandContext(t.Context(), self, "-test.run=^"+t.Name()+"$")
		cmd.Env = append(os.Environ(), variable+"="+fault)
		output, err := cmd.CombinedOutput()
		return string(output), err
	}
	output, err := run("none")
	require.NoError(t, err, output)
	for fault, caughtBy := range map[string]string{
		"ignores tokens":                     "RepeatedTokenLaunchesNothingNew",
		"changes its identity":               "Identifier",
		"refuses a good request":             "LaunchChecker",
		"drops tags":                         "KeepsTags",
		"ignores weights":                    "CountsWeights",
		"hides a partial launch's instances": "ReportsPartialLaunch",
		"hides a partial launch's failure":   "ReportsPartialLaunch",
		"fails a repeated terminate":         "RepeatedTerminateIsNoError",
		"gives up at an unknown ID":          "UnknownIDSparesNoOther",
	} {
		output, err := run(fault)
		require.Error(t, err, "a backend that %s passed", fault)
		assert.Contains(t, output, "--- FAIL: "+t.Name()+"/"+caughtBy, fault)
	}
}
