//go:build linux || darwin

package main

import (
	"encoding/json"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/process"
	"github.com/fleetkit/fleetkit/examples/internal/clitest"
)

func TestMain(m *testing.M) { clitest.Main(m, main) }

const (
	sizes    = "AutoScalingGroupName: web\nMinSize: 0\nMaxSize: 200\n"
	oneZone  = sizes + "AvailabilityZones: [a]\n"
	template = "LaunchTemplate: {LaunchTemplateName: base}\n"
)

// site is a directory with a group's document. The group goes with the test.
type site struct {
	t   *testing.T
	dir string
}

func newSite(t *testing.T, group string) site {
	t.Parallel()
	s := site{t, t.TempDir()}
	clitest.Write(t, s.dir, "group.yaml", group)
	t.Cleanup(func() { require.Zero(t, s.run("-delete").Code) })
	return s
}

func (s site) run(flags ...string) clitest.Result {
	return clitest.Start(s.t, s.dir, append(flags, "-state", "state", "group.yaml")...).Wait()
}

// pids returns the process of each instance that the directory records.
func (s site) pids() (pids []int) {
	compute, err := process.NewCompute(process.ComputeConfig{Dir: filepath.Join(s.dir, "state"), Command: []string{"sleep"}})
	require.NoError(s.t, err)
	instances, err := compute.List(s.t.Context(), backend.Filter{})
	require.NoError(s.t, err)
	for _, instance := range instances {
		pid, err := strconv.Atoi(instance.Address)
		require.NoError(s.t, err)
		pids = append(pids, pid)
	}
	return pids
}

type response struct {
	AutoScalingGroupName, ClientToken string
	Instances                         []struct {
		MarketType, AvailabilityZone string
		InstanceIDs                  []string
	}
	Errors []struct{ ErrorCode string }
}

func parse(t *testing.T, r clitest.Result, code int) (out response) {
	t.Helper()
	require.Equal(t, code, r.Code, r.Stderr)
	require.NoError(t, json.Unmarshal([]byte(r.Stdout), &out))
	require.Len(t, out.Instances, 1)
	return out
}

func TestOneTokenLaunchesOnce(t *testing.T) {
	s := newSite(t, oneZone+template)
	first := s.run("-capacity", "3", "-token", "job-1")
	out := parse(t, first, 0)
	require.Equal(t, "web job-1 OnDemand a", out.AutoScalingGroupName+" "+out.ClientToken+" "+out.Instances[0].MarketType+" "+out.Instances[0].AvailabilityZone)
	require.Len(t, out.Instances[0].InstanceIDs, 3)
	require.Equal(t, first, s.run("-capacity", "3", "-token", "job-1"))

	other := s.run("-capacity", "4", "-token", "job-1")
	require.Equal(t, 1, other.Code)
	require.Contains(t, other.Stderr, "IdempotentParameterMismatch")
	require.Len(t, s.pids(), 3)
}

func TestDeleteEndsTheProcesses(t *testing.T) {
	s := newSite(t, "AutoScalingGroupName: web\nMinSize: 2\nMaxSize: 9\nDesiredCapacity: 4\n"+template)
	parse(t, s.run("-capacity", "2"), 0)
	parse(t, s.run("-capacity", "1"), 0)
	pids := s.pids()
	require.Len(t, pids, 3, "only what was asked for launches, whatever the desired capacity")
	for _, pid := range pids {
		require.NoError(t, syscall.Kill(pid, 0))
	}
	require.Zero(t, s.run("-delete").Code)
	require.Empty(t, s.pids())
}

func TestPartialLaunchIsPrintedAndFails(t *testing.T) {
	s := newSite(t, oneZone+template)
	out := parse(t, s.run("-capacity", "101"), 1)
	require.Len(t, out.Instances[0].InstanceIDs, 100)
	require.Len(t, out.Errors, 1)
}

func TestRefusalsNameTheCause(t *testing.T) {
	for cause, group := range map[string]string{
		"zone":                 sizes + template + "AvailabilityZones: [a, b]",
		"launch configuration": oneZone + "LaunchConfigurationName: old",
		"warm pool":            oneZone + template + "WarmPoolConfiguration: {PoolState: Running}",
		"spot": oneZone + `
CapacityRebalance: true
MixedInstancesPolicy:
  LaunchTemplate: {LaunchTemplateSpecification: {LaunchTemplateName: base}}
  InstancesDistribution: {OnDemandPercentageAboveBaseCapacity: 50}`,
	} {
		t.Run(cause, func(t *testing.T) {
			s := newSite(t, group)
			r := s.run("-capacity", "1")
			require.NotZero(t, r.Code)
			require.Contains(t, r.Stderr, cause)
			require.Empty(t, r.Stdout)
			require.Empty(t, s.pids())
		})
	}
}

func TestCapacityIsRequiredToLaunch(t *testing.T) {
	require.Equal(t, 2, newSite(t, oneZone).run().Code)
}
