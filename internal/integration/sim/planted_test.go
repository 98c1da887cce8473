package sim_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var planted = flag.Bool("sim.planted", false, "plant each bug in a build of the product, and expect the simulation to catch it")

// A bug is an edit to one file of the product, which breaks a promise.
type bug struct {
	promise        int
	name           string
	file, old, new string
}

var bugs = []bug{
	{
		1, "a launch is sent again under a new token", "fleet/provider.go",
		"{ return p.compute.Launch(ctx, req) }", "{ req.Token = p.env.NewID(); return p.compute.Launch(ctx, req) }",
	},
	{
		1, "a launch of unknown outcome is taken to have failed", "fleet/internal/plan/answer.go",
		`case kindOf(err) != "" && l.Sends == 1`, "case l.Sends == 1",
	},
	{
		2, "a new owner sends a plain command again", "association/decide_finish.go",
		"return cmd.Worker == sent.Worker && cmd.Number > sent.Number", "return cmd.Number > sent.Number",
	},
	{
		2, "an orphaned command frees its slot at once", "association/decide_finish.go",
		"(d.overdue(n) || d.orphaned(n))", "(d.overdue(n) || d.orphaned(n) || n.State != NodeRunning)",
	},
	{
		2, "failures are not counted", "association/decide_finish.go",
		"c.Admission.Finish(ratecontrol.Failed)", "c.Admission.Finish(ratecontrol.NotRun)",
	},
	{
		3, "an instance with one session is not busy", "fleet/internal/plan/member.go",
		"{ return m.Sessions > 0 }", "{ return m.Sessions > 1 }",
	},
	{
		3, "an instance without a record is terminated", "fleet/worker_lookup.go",
		"w.m.surveyor.report(w.Name, findings.Unknown, latest.at)", "_ = w.m.provider.compute.Terminate(ctx, findings.Unknown)",
	},
	{
		4, "an instance that a listing misses is terminated", "fleet/internal/plan/lookup.go",
		"s.lose(m)", `s.expel(m, "it is missing", true)`,
	},
	{
		4, "a session expires at its stored time", "fleet/internal/plan/timer.go",
		"return seen.Add(t.Period)", "return t.At",
	},
	{
		4, "an absent metric reads as zero", "scaling/fetch.go",
		"for _, sample := range samples {", "if len(samples) == 0 {\nsamples = []backend.Sample{{Time: now}}\n}\nfor _, sample := range samples {",
	},
	{
		5, "a commit of unknown outcome is taken to have landed", "internal/state/commit.go",
		"if err != nil && p.landed(ctx, calls, next) {", "if err != nil {",
	},
	{
		5, "a cooldown is not stored", "scaling/cooldown.go",
		"Until   instant       `json:\",omitzero\"`", "Until instant `json:\"-\"`",
	},
	{
		6, "a dead replica keeps its claims", "internal/control/roster.go",
		"deadAfter      = 12 * time.Second", "deadAfter = 12 * time.Hour",
	},
	{
		6, "an order that failed is never repeated", "fleet/internal/plan/timer.go",
		"func(m *Member) { m.Order.Retry = Timer{} }", "func(m *Member) { m.Order.Retry = s.after(retention) }",
	},
}

// plant returns the flag that builds the product with a bug.
func plant(t *testing.T, path, source string) string {
	dir := t.TempDir()
	overlay, err := json.Marshal(map[string]any{"Replace": map[string]string{path: filepath.Join(dir, "bug.go")}})
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "bug.go"), []byte(source), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "overlay.json"), overlay, 0o600))
	return "-overlay=" + filepath.Join(dir, "overlay.json")
}

func TestPlantedBugsAreCaught(t *testing.T) {
	for _, bug := range bugs {
		t.Run(fmt.Sprintf("promise %d: %s", bug.promise, bug.name), func(t *testing.T) {
			path, err := filepath.Abs(filepath.Join("../../..", bug.file))
			require.NoError(t, err)
			source, err := os.ReadFile(path)
			require.NoError(t, err)
			require.Equal(t, 1, strings.Count(string(source), bug.old), "the text to replace must occur once in %s", bug.file)
			if !*planted {
				t.Skip("it builds the product once for each bug; run with -sim.planted")
			}

			output, err := exec.CommandContext(t.Context(), "go", "test", plant(t, path, strings.Replace(string(source), bug.old, bug.new, 1)),
				"-vet=off", "-failfast", "-run=TestSeedsKeepThePromises", "-sim.seeds=500", fmt.Sprint("-sim.promise=", bug.promise)).CombinedOutput()
			require.Error(t, err, "the bug went unnoticed")
			catch := regexp.MustCompile(fmt.Sprintf(`seed \d+: promise %d is broken.*`, bug.promise)).Find(output)
			require.NotNil(t, catch, "%s", output)
			t.Logf("%s", catch)
		})
	}
}
