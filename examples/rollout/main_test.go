//go:build linux || darwin

package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/examples/internal/clitest"
	"github.com/fleetkit/fleetkit/internal/testenv"
	"github.com/fleetkit/fleetkit/target"
)

func TestConcurrencyReachesItsCapAndNoMore(t *testing.T) {
	for name, c := range map[string]struct {
		nodes, limit int
		fields       string
	}{"percent": {200, 20, "MaxConcurrency: 10%"}, "default": {60, 50, ""}} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, c.nodes)
			p := s.start(held, c.fields)
			s.awaitRuns(c.limit)
			s.release()
			require.Zero(t, p.Wait().Code)
			require.Equal(t, tally{runs: c.nodes, nodes: c.nodes, peak: c.limit}, s.tally())
		})
	}
}

func TestStopsOnceFailuresExceedTheThreshold(t *testing.T) {
	for threshold, c := range map[string]struct {
		runs    int
		summary string
	}{"3": {4, "46 dropped, 4 failed"}, "0": {1, "49 dropped, 1 failed"}, "10%": {6, "44 dropped, 6 failed"}} {
		t.Run(threshold, func(t *testing.T) {
			s := newSite(t, 50)
			r := s.run("echo disk full; false", "MaxConcurrency: 1\nMaxErrors: "+threshold)
			requireExit(t, r, 1, "0 of 50 nodes succeeded, "+c.summary)
			require.Contains(t, r.Stdout, "\n    disk full\n")
			require.Equal(t, tally{runs: c.runs, nodes: c.runs, peak: 1}, s.tally())
		})
	}
}

func TestRerunFinishesAnInterruptedRollout(t *testing.T) {
	for name, c := range map[string]struct {
		signal os.Signal
		ssh    bool
	}{"killed": {os.Kill, false}, "killed over SSH": {os.Kill, true}, "Ctrl-C": {os.Interrupt, false}} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, 20, "-state", "state")
			if c.ssh {
				s.overSSH()
			}
			script := `case $FLEETKIT_NODE_ID in n01*) ` + held + `;; esac`
			p := s.start(script, "MaxConcurrency: 4")
			s.awaitRuns(14)
			require.NoError(t, p.Signal(c.signal))
			require.NotZero(t, p.Wait().Code)

			p = s.start(script, "MaxConcurrency: 4")
			s.release()
			requireExit(t, p.Wait(), 0, "20 of 20 nodes succeeded")
			require.Equal(t, tally{runs: 20, nodes: 20, peak: 4}, s.tally())
		})
	}
}

func TestInterruptWithoutStateStopsCommandsAndLeavesNothing(t *testing.T) {
	s := newSite(t, 5)
	p := s.start(held, "MaxConcurrency: 2")
	s.awaitRuns(2)
	state, err := filepath.Glob(filepath.Join(s.dir, "fleetkit-*"))
	require.NoError(t, err)
	require.Len(t, state, 1)
	require.NoError(t, p.Signal(os.Interrupt))
	requireExit(t, p.Wait(), 1, "0 of 5 nodes succeeded, 5 cancelled")
	require.Equal(t, 2, s.tally().runs)
	require.NoDirExists(t, state[0])
}

func TestRerunRepeatsTheVerdictUntilTheDocumentChanges(t *testing.T) {
	s := newSite(t, 3, "-state", "state")
	for range 2 {
		requireExit(t, s.run(`[ $FLEETKIT_NODE_ID != n001 ]`, ""), 1, "2 of 3 nodes succeeded, 1 failed")
		require.Equal(t, 3, s.tally().runs)
	}
	for range 2 {
		requireExit(t, s.run("true", "AssociationName: fixed"), 0, "3 of 3 nodes succeeded")
		require.Equal(t, 6, s.tally().runs)
	}
}

func TestRetryRunsOnlyWhatDidNotSucceed(t *testing.T) {
	s := newSite(t, 4, "-state", "state", "-retry")
	const script, fields = `[ $FLEETKIT_NODE_ID != n001 ] || [ -e fixed ]`, "MaxConcurrency: 1\nMaxErrors: 0"
	requireExit(t, s.run(script, fields), 1, "1 of 4 nodes succeeded, 2 dropped, 1 failed")
	s.write("fixed", "")
	for range 2 {
		requireExit(t, s.run(script, fields), 0, "4 of 4 nodes succeeded")
		require.Equal(t, tally{runs: 5, nodes: 4, peak: 1}, s.tally())
	}
}

func TestACommandDocumentRunsWithItsParameters(t *testing.T) {
	s := newSite(t, 0)
	r := clitest.Start(t, s.dir, "-nodes", s.write("nodes.json", "\uFEFF[\r\n\t{\"id\": 7, \"Tags\": null}\r\n]"),
		s.write("association.yaml", "Name: Greet\nTargets: [{Key: InstanceIds, Values: ['*']}]\nParameters: {who: [world]}"),
		s.write("greet.yaml", `
schemaVersion: "2.2"
parameters: {who: {type: String}}
mainSteps:
- {name: greet, action: "aws:runShellScript", inputs: {runCommand: ["echo hello {{ who }}"]}}
- {name: sign, action: "aws:runShellScript", inputs: {runCommand: ["echo from $FLEETKIT_NODE_ID"]}}
`)).Wait()
	requireExit(t, r, 0, "1 of 1 nodes succeeded")
	require.Regexp(t, `(?s)hello world.*from 7`, r.Stdout)
}

func TestRerunTakesInNodesThatAreNewOrBackOnline(t *testing.T) {
	s := newSite(t, 3, "-state", "state")
	s.nodes[1].Offline = true
	s.nodes[2].Tags["env"] = "test"
	requireExit(t, s.run("true", ""), 1, "1 of 2 nodes succeeded, 1 unreachable")
	s.nodes[1].Offline = false
	s.nodes[2].Tags["env"] = "prod"
	requireExit(t, s.run("true", ""), 0, "3 of 3 nodes succeeded")
	require.Equal(t, 3, s.tally().runs)
}

func TestRerunTakesInANodeThatLostItsTagBeforeItsTurn(t *testing.T) {
	s := newSite(t, 2, "-state", "state")
	p := s.start(held, "MaxConcurrency: 1")
	s.awaitRuns(1)
	require.NoError(t, p.Signal(os.Kill))
	require.NotZero(t, p.Wait().Code)
	s.release()
	s.nodes[1].Tags["env"] = "test"
	requireExit(t, s.run(held, "MaxConcurrency: 1"), 0, "1 of 1 nodes succeeded")
	s.nodes[1].Tags["env"] = "prod"
	requireExit(t, s.run(held, "MaxConcurrency: 1"), 0, "2 of 2 nodes succeeded")
	require.Equal(t, 2, s.tally().runs)
}

func TestNewNodesDoNotRunOnceTheErrorsAreSpent(t *testing.T) {
	s := newSite(t, 1, "-state", "state")
	requireExit(t, s.run("false", "MaxErrors: 0"), 1, "0 of 1 nodes succeeded, 1 failed")
	s.nodes = append(s.nodes, target.Node{ID: "new", Tags: s.nodes[0].Tags})
	requireExit(t, s.run("false", "MaxErrors: 0"), 1, "0 of 2 nodes succeeded, 1 dropped, 1 failed")
	require.Equal(t, 1, s.tally().runs)
}

func TestNodeThatRefusesConnectionsIsReported(t *testing.T) {
	s := newSite(t, 2)
	s.overSSH()
	s.nodes[0].Address = testenv.FreeAddress(t)
	r := s.run(`echo "over ${SSH_CONNECTION%% *}"`, "")
	requireExit(t, r, 1, "n001: succeeded\n    over 127.0.0.1\n1 of 2 nodes succeeded, 1 unreachable")
}

func TestScheduleIsSetAsideWithANote(t *testing.T) {
	s := newSite(t, 1)
	r := s.run("true", "ScheduleExpression: cron(0 2 ? * SUN *)\nApplyOnlyAtCronInterval: true\nDuration: 2")
	requireExit(t, r, 0, "1 of 1 nodes succeeded")
	require.Contains(t, r.Stderr, "ScheduleExpression is not applied")
}

func TestNoMatchingNodeIsAFailure(t *testing.T) {
	s := newSite(t, 1)
	s.nodes[0].Tags["env"] = "Prod"
	r := s.run("true", "")
	require.Equal(t, 1, r.Code)
	require.Contains(t, r.Stderr, `no node matches tag "env" in ("prod")`)
	require.Contains(t, r.Stderr, `node n000 is left out: its tag is "Prod"`)
}

func TestBadInputRunsNothing(t *testing.T) {
	const (
		nodes = `[{"ID": "n1"}]`
		all   = "Targets: [{Key: InstanceIds, Values: ['*']}]\n"
		shell = all + "Name: AWS-RunShellScript\nParameters: {commands: [touch ran]}\n"
	)
	for cause, files := range map[string][2]string{
		"[0].Tag: unknown field; want ID, Tags":        {`[{"ID": "n1", "Tag": {"env": "prod"}}]`, shell},
		`[1].ID: "n1" is given twice`:                  {`[{"ID": "n1"}, {"ID": "n1"}]`, shell},
		"n1 has an Address, so its commands need -ssh": {`[{"ID": "n1", "Address": "10.0.0.1"}]`, shell},
		`"env" already defined`:                        {`[{"ID": "n1", "Tags": {"env": "a", "env": "b"}}]`, shell},
		"[0].ID: is missing":                           {`[{}]`, shell},
		`"n2\r" is not printable text`:                 {`[{"ID": "n1"}, {"ID": "n2\r"}]`, shell},
		"MaxConcurrency":                               {nodes, shell + "MaxConcurrency: 0"},
		"CalendarNames":                                {nodes, shell + "CalendarNames: [freeze]"},
		"only AWS-RunShellScript":                      {nodes, all + "Name: AWS-UpdateSSMAgent"},
		"one association":                              {nodes, shell + "---\n" + shell + "AssociationName: second"},
	} {
		dir := t.TempDir()
		r := clitest.Start(t, dir, "-nodes", clitest.Write(t, dir, "nodes", files[0]), clitest.Write(t, dir, "doc", files[1])).Wait()
		require.Equal(t, 2, r.Code, r.Stderr)
		require.Contains(t, r.Stderr, cause)
		require.Empty(t, r.Stdout)
		require.NoFileExists(t, filepath.Join(dir, "ran"))
	}
}
