package integration_test

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/association"
	"github.com/fleetkit/fleetkit/internal/testenv"
	"github.com/fleetkit/fleetkit/target"
)

// patchNight is machines behind a jump host, and a controller that patches them.
type patchNight struct {
	patchSite
	machines []*testenv.Machine
}

func newPatchNight(t *testing.T, nodes int, kills ...string) *patchNight {
	t.Parallel()
	p := &patchNight{patchSite: patchSite{Dir: t.TempDir(), Kills: kills}}
	require.NoError(t, os.Mkdir(filepath.Join(p.Dir, "kills"), 0o700))
	for i := range nodes + 1 {
		m := testenv.StartMachine(t)
		p.SSH.KeyFiles, p.SSH.KnownHosts = append(p.SSH.KeyFiles, m.KeyFile), append(p.SSH.KnownHosts, m.KnownHosts)
		if i == nodes {
			p.Jump = m.Address
			break
		}
		p.machines = append(p.machines, m)
		p.Nodes = append(p.Nodes, target.Node{ID: fmt.Sprint("n", i), Address: m.Address, Tags: map[string]string{"env": "prod"}})
	}
	return p
}

// run starts the controller again each time that it is killed, until the rollout ends.
func (p *patchNight) run(t *testing.T) (results []association.NodeResult, kills int) {
	program, err := os.Executable()
	require.NoError(t, err)
	site, err := json.Marshal(p.patchSite)
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	for ; ; kills++ {
		cmd := exec.CommandContext(ctx, program, "-test.run=^TestPatchController$")
		cmd.Env = append(os.Environ(), patchControllerEnv+"="+string(site))
		output, err := cmd.CombinedOutput()
		require.NoError(t, os.WriteFile(filepath.Join(p.Dir, fmt.Sprint("log", kills)), output, 0o600))
		if err == nil {
			break
		}
		require.True(t, ctx.Err() == nil && !cmd.ProcessState.Exited(), "%v:\n%s", err, output)
	}
	text, err := os.ReadFile(filepath.Join(p.Dir, "results"))
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &results))
	return results, kills
}

// balancerCalls leaves out repeats, because a function runs at least once.
func (p *patchNight) balancerCalls(t *testing.T) []string {
	text, err := os.ReadFile(filepath.Join(p.Dir, "balancer"))
	require.NoError(t, err)
	return slices.Compact(strings.Split(strings.TrimSpace(string(text)), "\n"))
}

func (p *patchNight) requireAllPatchedOnce(t *testing.T, results []association.NodeResult) {
	var calls []string
	for i, m := range p.machines {
		require.Equal(t, association.NodeSucceeded, results[i].State, "%+v", results[i])
		assert.Regexp(t, `^root \d+\n$`, m.Read("patched"))
		assert.Equal(t, patchFile, m.Read("repo.conf"))
		assert.Equal(t, fmt.Sprintf("%x  -\n", sha256.Sum256([]byte(patchSecret))), m.Read("token.sum"))
		assert.Contains(t, m.Read("processes"), "sshd")
		assert.Contains(t, results[i].Steps[2].Output, "+ echo using ***\nusing ***\n")
		outputs, err := filepath.Glob(filepath.Join(m.Dir, "root/.fleetkit/commands/*.out"))
		require.NoError(t, err)
		assert.Empty(t, outputs, "results were left on the node")
		requireNoSecret(t, m.Dir)
		calls = append(calls, "drain "+results[i].Node, "undrain "+results[i].Node)
	}
	assert.Equal(t, calls, p.balancerCalls(t))
	requireNoSecret(t, p.Dir) // the store, the logs and the results
}

func requireNoSecret(t *testing.T, dir string) {
	require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		text, err := os.ReadFile(path)
		if strings.Contains(string(text), "s3cr3t") || strings.Contains(string(text), "T0KEN") {
			return fmt.Errorf("%s has the secret", path)
		}
		return err
	}))
}

func TestAPatchSurvivesTheControllersDeathInEachStep(t *testing.T) {
	p := newPatchNight(t, 2, duringStep)
	results, kills := p.run(t)
	assert.Equal(t, 2*6, kills)
	p.requireAllPatchedOnce(t, results)
}

func TestAPatchSurvivesTheControllersDeathAroundEachStep(t *testing.T) {
	testenv.Long(t)
	p := newPatchNight(t, 3, beforeStep, duringStep, afterStep)
	results, kills := p.run(t)
	assert.Equal(t, 3*(4*3+2*2), kills)
	p.requireAllPatchedOnce(t, results)
}

func TestACanaryThatNeverComesBackStopsThePatch(t *testing.T) {
	p := newPatchNight(t, 2)
	p.RebootTimeout = 3 * time.Second
	require.NoError(t, os.WriteFile(filepath.Join(p.machines[0].Dir, "dead"), nil, 0o600))
	results, _ := p.run(t)
	assert.Equal(t, association.NodeTimedOut, results[0].State, "%+v", results[0])
	assert.Contains(t, results[0].Reason, "reboot")
	assert.Equal(t, association.NodeDropped, results[1].State)
	assert.Empty(t, p.machines[1].Read("patched"))
	assert.NotContains(t, p.balancerCalls(t), "drain n1")
}
