package sim_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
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
		"return p.compute.Launch(ctx, req)", "req.Token = p.env.NewID()\nreturn p.compute.Launch(ctx, req)",
	},
	{
		1, "a launch of unknown outcome is taken to have failed", "fleet/internal/plan/answer.go",
		`case kindOf(err) != "" && l.Sends == 1`, "case l.Sends == 1",
	},
	{
		2, "a launch does not wait for its budget", "fleet/internal/plan/budget.go",
		"return x.prices().affordable(recipe, capacity, x.spendable())", "return capacity",
	},
	{
		3, "an instance with one session is not busy", "fleet/internal/plan/member.go",
		"{ return m.Sessions > 0 ||", "{ return m.Sessions > 1 ||",
	},
	{
		3, "an impaired instance is never busy", "fleet/internal/plan/member.go",
		"{ return m.Sessions > 0 ||", "{ return m.Sessions > 0 && m.Impaired.IsZero() ||",
	},
	{
		3, "an instance that was lost comes back idle", "fleet/internal/plan/session_loss.go",
		"s.Sessions.Put(asideKey(session.ID, session.Generation), session)", "",
	},
	{
		3, "scale-in takes an instance in standby", "fleet/internal/plan/member.go",
		"return (m.State == InService || m.arriving()) && !m.Warm", "return (m.State == InService || m.State == Standby || m.arriving()) && !m.Warm",
	},
	{
		3, "an instance without a record is terminated", "fleet/worker_lookup.go",
		"w.m.surveyor.reportUnknown(w.Name, findings.Unknown, latest.at)", "_ = w.m.provider.compute.Terminate(ctx, findings.Unknown)",
	},
	{
		4, "an instance that a listing misses is terminated", "fleet/internal/plan/lookup.go",
		"s.lose(m)", `s.remove(m, "it is missing", true)`,
	},
	{
		4, "a session expires at its stored time", "fleet/internal/plan/timer.go",
		"case dueAfterWholePeriod:\n\t\treturn t.Period", "case dueAfterWholePeriod:",
	},
	{
		4, "every restart gives a session a whole new TTL", "fleet/internal/plan/grace.go",
		"a.due = times.Earliest(end, s.Now.Add(max(a.timer.Period, grace)))", "a.due = times.Latest(a.due, s.Now.Add(grace))",
	},
	{
		4, "an absent metric reads as zero", "scaling/fetch.go",
		"for _, sample := range f.samples {", "if len(f.samples) == 0 {\nf.samples = []backend.Sample{{Time: now}}\n}\nfor _, sample := range f.samples {",
	},
	{
		5, "a commit of unknown outcome is taken to have landed", "internal/state/commit.go",
		"if err != nil && p.landed(ctx, calls, next) {", "if err != nil {",
	},
	{
		5, "a machine is attached without its sessions", "fleet/internal/plan/attach.go",
		"range a.Sessions {", "range a.Sessions[:0] {",
	},
	{
		5, "a cooldown is not stored", "scaling/internal/engine/cooldown.go",
		"Until   units.Instant `json:\",omitzero\"`", "Until units.Instant `json:\"-\"`",
	},
	{
		6, "a dead replica keeps its claims", "internal/control/roster.go",
		"deadAfter      = 12 * time.Second", "deadAfter = 12 * time.Hour",
	},
	{
		6, "an order that failed is never repeated", "fleet/internal/plan/orders.go",
		"s.edit(k.id, func(m *Member) { m.Order.Retry = Timer{} })", "s.edit(k.id, func(m *Member) { m.Order.Retry = s.after(retention) })",
	},
	{
		7, "an impaired instance goes before the last one's replacement serves", "fleet/internal/plan/pace.go",
		"s.Head.ReadyBefore-s.ready())", "0)",
	},
}

// needsLasting names the lasting fault that some bugs need. Few seeds have it, so
// the search gives it to all.
var needsLasting = map[string]string{
	"every restart gives a session a whole new TTL":                      restartLoop,
	"an impaired instance goes before the last one's replacement serves": noReplacements,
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
	for _, bug := range slices.Concat(bugs, rolloutBugs) {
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
				"-vet=off", "-failfast", "-run=TestSeedsKeepThePromises", "-sim.seeds=3000", "-sim.lasting="+needsLasting[bug.name], fmt.Sprint("-sim.promise=", bug.promise)).CombinedOutput()
			require.Error(t, err, "the bug went unnoticed")
			catch := regexp.MustCompile(fmt.Sprintf(`seed \d+: promise %d is broken.*`, bug.promise)).Find(output)
			require.NotNil(t, catch, "%s", output)
			t.Logf("%s", catch)
		})
	}
}
