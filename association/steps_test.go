package association_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/association"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/target"
)

type step = association.Step

func script(name string) step { return step{Name: name, Run: backend.Shell(name)} }

func when(s step, w association.When) step { s.When = w; return s }

func steps(list ...step) func(*association.Spec) {
	return func(s *association.Spec) { s.Document, s.Steps = backend.Document{}, list }
}

func patchNight(s *association.Spec) {
	steps(
		step{Name: "drain", Call: "drain"},
		step{Name: "config", File: &association.File{Source: "agent.conf", Path: "/etc/agent.conf", Mode: 0o640}},
		step{Name: "patch", Run: backend.Shell("patch"), Secrets: map[string]string{"TOKEN": "repo"}},
		step{Name: "reboot", Reboot: true},
		step{Name: "healthy", Check: backend.Shell("healthy")},
		when(script("report"), association.AfterFailure),
		step{Name: "undrain", Call: "undrain", When: association.Always},
	)(s)
	s.User, s.Timeout = "root", 10*time.Minute
}

// balancer is the host's side of patchNight. Its calls take ten seconds.
type balancer struct{ drained map[string]bool }

func (b *balancer) install(r *rig) {
	b.drained = map[string]bool{}
	set := func(drained bool) association.Func {
		return func(ctx context.Context, call association.Call) error {
			if err := sleep(ctx, r, 10*time.Second); err != nil {
				return err
			}
			b.drained[call.Node.ID] = drained
			return nil
		}
	}
	r.Resumer.KeepRecordsOnNodes()
	r.config.Funcs = map[string]association.Func{"drain": set(true), "undrain": set(false)}
	r.config.Files = fstest.MapFS{"agent.conf": {Data: []byte("level=1")}}
	r.config.Secrets = func(_ context.Context, name string, n target.Node) (string, error) {
		return "s3cret-" + name + "-" + n.ID, nil
	}
}

func label(cmd backend.Command) string {
	switch {
	case cmd.Reboot:
		return "reboot"
	case cmd.File != nil:
		return "file"
	}
	return cmd.Document.Parameters["commands"][0]
}

// did lists the commands that really started on a node.
func (r *rig) did(node string) (labels []string) {
	for _, run := range r.Executor.Runs() {
		if run.Node.ID == node {
			labels = append(labels, label(run.Command))
		}
	}
	return labels
}

// exits has each named command give these exit codes in turn, and then zero.
func (r *rig) exits(codes map[string][]int) {
	r.Executor.Script(func(cmd backend.Command) memory.Outcome {
		o := memory.Outcome{Duration: time.Minute, Result: backend.Result{Output: label(cmd) + "\n"}}
		if left := codes[label(cmd)]; len(left) > 0 {
			o.Result.ExitCode, codes[label(cmd)] = left[0], left[1:]
		}
		return o
	})
}

func stepStates(result association.NodeResult) string {
	var states []string
	for _, s := range result.Steps {
		states = append(states, s.Name+" "+string(s.State))
	}
	return strings.Join(states, ", ")
}

func TestPatchNightSurvivesACrashAtAnyMoment(t *testing.T) {
	for at := 5 * time.Second; at < 6*time.Minute; at += 20 * time.Second {
		var b balancer
		simulate(t, 2, func(r *rig) {
			r.exits(map[string][]int{"healthy": {1}})
			r.put(patchNight, concurrency(1))
			r.advance(at)
			r.restart()
			r.advance(time.Hour)
			r.requireLatest(association.ExecutionSucceeded, association.Counts{Succeeded: 2})
			require.Equal(r, []string{"file", "patch", "reboot", "healthy", "healthy"}, r.did(id(0)), "crash at %v", at)
			require.Equal(r, []string{id(0), id(1)}, slices.Compact(r.ran()), "a node keeps its slot")
			require.Equal(r, map[string]bool{id(0): false, id(1): false}, b.drained)
			require.Equal(r, "drain succeeded, config succeeded, patch succeeded, reboot succeeded, healthy succeeded, report skipped, undrain succeeded",
				stepStates(r.last(id(0))))
			runs := r.Executor.Runs()
			require.Equal(r, "level=1", string(runs[0].Content))
			require.Equal(r, "root", runs[1].User)
			require.Equal(r, backend.Secrets{"TOKEN": "s3cret-repo-n000"}, runs[1].Secrets)
			require.Empty(r, runs[3].Secrets)
			require.Zero(r, r.Resumer.Unforgotten())
		}, b.install)
	}
}

func TestANodeThatNeverComesBackStopsTheRollout(t *testing.T) {
	var b balancer
	simulate(t, 3, func(r *rig) {
		r.put(patchNight, concurrency(1), maxErrors(0))
		r.advance(2*time.Minute + 30*time.Second)
		r.Inventory.Put(offline(id(0)))
		r.advance(time.Hour)
		r.requireLatest(association.ExecutionFailed, association.Counts{TimedOut: 1, Dropped: 2})
		require.False(r, b.drained[id(0)])
		require.Contains(r, r.last(id(0)).Reason, "offline")
	}, b.install)
}

func TestUnreachableIsAFailureOnlyOnceANodeHasBegun(t *testing.T) {
	eachExecutor(t, 2, func(r *rig) {
		r.Inject(memory.Fail(memory.OpExecute, backend.ErrUnreachable).On(id(0)))
		r.put(steps(script("a"), script("b"), when(script("tidy"), association.Always)))
		r.Inject(memory.Fail(memory.OpExecute, backend.ErrUnreachable).On(id(1)))
		r.advance(time.Hour)
		r.requireLatest(association.ExecutionFailed, association.Counts{Unreachable: 1, Failed: 1})
		require.Equal(r, "a succeeded, b failed, tidy failed", stepStates(r.last(id(1))))
		require.Equal(r, association.NoExitCode, r.last(id(1)).ExitCode)
	})
}

func TestAFailureIsCountedBeforeItsCleanUpEnds(t *testing.T) {
	simulate(t, 3, func(r *rig) {
		r.Executor.Script(func(cmd backend.Command) memory.Outcome {
			switch {
			case cmd.Node.ID != id(0):
				return memory.Outcome{Duration: time.Minute}
			case label(cmd) == "a":
				return memory.Outcome{Duration: time.Second, Result: backend.Result{ExitCode: 1}}
			}
			return memory.Outcome{Duration: 10 * time.Minute}
		})
		r.put(steps(script("a"), when(script("undo"), association.AfterFailure)), concurrency(2), maxErrors(0))
		r.advance(time.Hour)
		r.requireLatest(association.ExecutionFailed, association.Counts{Failed: 1, Succeeded: 1, Dropped: 1})
	})
}

func TestWhatFollowsAStep(t *testing.T) {
	for title, c := range map[string]struct {
		first step
		codes []int
		did   string
		state association.NodeState
	}{
		"success":           {step{}, nil, "a b always", association.NodeSucceeded},
		"failure":           {step{}, []int{1}, "a failed always", association.NodeFailed},
		"fail and continue": {step{OnFailure: association.FailAndContinue}, []int{1}, "a b failed always", association.NodeFailed},
		"ignored failure":   {step{OnFailure: association.Continue}, []int{1}, "a b always", association.NodeSucceeded},
		"finish on failure": {step{OnFailure: association.Finish}, []int{1}, "a always", association.NodeSucceeded},
		"finish on success": {step{OnSuccess: association.Finish}, nil, "a always", association.NodeSucceeded},
		"listed exit code":  {step{OnExit: map[int]association.Then{168: association.Finish}}, []int{168}, "a always", association.NodeSucceeded},
		"timeout":           {step{Timeout: time.Second}, nil, "a failed always", association.NodeTimedOut},
		"asks for a reboot": {step{}, []int{194}, "a reboot a b always", association.NodeSucceeded},
		"reboots for ever":  {step{}, slices.Repeat([]int{194}, 9), strings.Repeat("a reboot ", 5) + "a failed always", association.NodeFailed},
		"194 is overridden": {step{OnExit: map[int]association.Then{194: association.Continue}}, []int{194}, "a b always", association.NodeSucceeded},
	} {
		t.Run(title, func(t *testing.T) {
			eachExecutor(t, 1, func(r *rig) {
				r.exits(map[string][]int{"a": c.codes})
				c.first.Name, c.first.Run = "a", backend.Shell("a")
				r.put(steps(c.first, script("b"), when(script("failed"), association.AfterFailure), when(script("always"), association.Always)))
				r.advance(time.Hour)
				require.Equal(r, c.did, strings.Join(r.did(id(0)), " "))
				require.Equal(r, c.state, r.last(id(0)).State)
			})
		})
	}
}

func TestCleanUpFollowsACancelAndTheWindow(t *testing.T) {
	work := steps(script("a"), script("b"), when(script("failed"), association.AfterFailure), when(script("always"), association.Always))
	for title, stop := range map[string]func(*rig){
		"cancel": func(r *rig) {
			r.put(work, concurrency(1))
			r.advance(30 * time.Second)
			require.NoError(r, r.manager.Cancel(r.ctx, name, association.Latest))
		},
		"window": func(r *rig) {
			r.put(work, concurrency(1), onlyAt(daily), window(30*time.Second))
			r.startByHand()
		},
	} {
		t.Run(title, func(t *testing.T) {
			eachExecutor(t, 2, func(r *rig) {
				stop(r)
				r.advance(time.Hour)
				r.requireLatest(association.ExecutionCancelled, association.Counts{Cancelled: 2})
				require.Equal(r, "a cancelled, b skipped, failed skipped, always succeeded", stepStates(r.last(id(0))))
				require.Empty(r, r.did(id(1)))
			})
		})
	}
}

func TestALostScriptIsNotRepeatedAndCleanUpWaitsForItsDeadline(t *testing.T) {
	simulate(t, 1, func(r *rig) {
		r.put(steps(script("a"), script("b"), when(script("always"), association.Always)))
		r.restart()
		r.advance(2 * time.Hour)
		require.Equal(r, "a unknown, b skipped, always succeeded", stepStates(r.last(id(0))))
		require.Equal(r, []time.Duration{0, time.Hour + time.Minute}, r.starts())
	}, plainExecutor)
}

func TestAnUpdateLetsANodeFinishItsOwnSteps(t *testing.T) {
	simulate(t, 1, func(r *rig) {
		r.put(steps(script("a"), script("b"), script("c")))
		r.put(document("second"))
		r.put(document("third"))
		r.restart()
		r.advance(time.Hour)
		require.Equal(r, []string{"a", "b", "c", "third"}, r.did(id(0)))
	})
}

func TestSecretsAreMaskedAndNeverStored(t *testing.T) {
	var b balancer
	simulate(t, 1, func(r *rig) {
		r.Executor.Script(func(cmd backend.Command) memory.Outcome {
			return memory.Outcome{Result: backend.Result{ExitCode: 1, Output: "+ curl " + cmd.Secrets["TOKEN"]}}
		})
		r.put(func(s *association.Spec) { s.Secrets = map[string]string{"TOKEN": "repo"} })
		require.Equal(r, "+ curl ***", r.last(id(0)).Output)
		require.NotContains(r, r.stored(), "s3cret")
	}, b.install)

	simulate(t, 1, func(r *rig) {
		r.put(func(s *association.Spec) { s.Secrets = map[string]string{"TOKEN": "repo"} })
		require.Contains(r, r.last(id(0)).Reason, `secret "repo": no such secret`)
		require.Equal(r, association.NodeFailed, r.last(id(0)).State)
		require.Empty(r, r.ran())
	}, func(r *rig) {
		r.config.Secrets = func(context.Context, string, target.Node) (string, error) { return "", errors.New("no such secret") }
	})
}

// stored returns all the association's records and history.
func (r *rig) stored() string {
	changes, err := r.Store.Read(r.ctx, "association/"+name, backend.Revision{})
	require.NoError(r, err)
	history, err := r.Store.History(r.ctx, "association/"+name, backend.KeyRange{From: "a", To: "z"}, 1000)
	require.NoError(r, err)
	require.NotEmpty(r, history)
	var all strings.Builder
	for _, record := range append(changes.Records, history...) {
		all.Write(record.Value)
	}
	return all.String()
}

func TestOutputIsFollowedAcrossSteps(t *testing.T) {
	simulate(t, 2, func(r *rig) {
		r.put(steps(script("a"), script("b")), concurrency(1))
		var out bytes.Buffer
		following := r.call(func(ctx context.Context) error { return r.manager.Follow(ctx, name, id(1), &out) })
		for i, want := range []string{"one\n", "one\ntwo\n"} {
			r.advance([]time.Duration{150 * time.Second, time.Minute}[i])
			r.Resumer.Print(id(1), strings.SplitAfter(want, "\n")[i])
			r.advance(0)
			require.Equal(r, want, out.String())
		}
		require.Equal(r, "a succeeded, b running", stepStates(r.last(id(1))))
		r.advance(time.Minute)
		following.requireSuccess(r)
		require.Equal(r, "one\ntwo\n", out.String())
	})
}

type choosy struct{ backend.Executor }

func (choosy) CheckCommand(cmd backend.Command) error {
	if _, ok := cmd.Document.Parameters["commands"]; !ok {
		return fmt.Errorf("%s has no commands", cmd.Document.Name)
	}
	return nil
}

func TestWhatCannotRunIsRefusedByField(t *testing.T) {
	var b balancer
	file := func(source, path string) step {
		return step{Name: "f", File: &association.File{Source: source, Path: path}}
	}
	simulate(t, 1, func(r *rig) {
		for field, change := range map[string]func(*association.Spec){
			"Document":           func(s *association.Spec) { s.Document = backend.Document{Name: "misspelt"} },
			"Steps":              func(s *association.Spec) { s.Steps = []step{script("a")} },
			"Steps[0]":           steps(step{Name: "reboot", Reboot: true}),
			"Steps[1]":           steps(script("a"), step{Name: "nothing"}),
			"Steps[1].Name":      steps(script("a"), script("a")),
			"Steps[0].Call":      steps(step{Name: "a", Call: "unknown"}),
			"Steps[0].When":      steps(when(script("a"), "sometimes")),
			"Steps[0].File.Path": steps(file("agent.conf", "etc/x")),
			"Secrets":            func(s *association.Spec) { s.Secrets = map[string]string{"A B": "x"} },
			"Waves[0].Value":     func(s *association.Spec) { s.Waves = []association.Wave{{Value: "canary"}} },
			"Waves[0].Size":      func(s *association.Spec) { s.Waves = []association.Wave{{}, {}} },
		} {
			_, previewed := r.manager.Preview(r.ctx, spec(change))
			for _, err := range []error{previewed, r.manager.Put(r.ctx, spec(change))} {
				var refusal *fleetkit.FieldError
				require.ErrorAs(r, err, &refusal, field)
				require.Equal(r, field, refusal.Field)
			}
		}
	}, b.install, func(r *rig) { r.config.Executor = choosy{r.Executor} })
	simulate(t, 1, func(r *rig) {
		require.ErrorContains(r, r.manager.Put(r.ctx, spec(steps(file("missing", "/x")))), "Steps[0].File.Source")
	}, b.install)
}

func TestARebootThatAScriptAsksForMayOutlastItsTimeout(t *testing.T) {
	simulate(t, 1, func(r *rig) {
		r.Executor.Script(func(cmd backend.Command) memory.Outcome {
			if cmd.Reboot {
				return memory.Outcome{Duration: 3 * time.Minute}
			}
			return memory.Outcome{Duration: time.Second}
		})
		r.Inject(memory.FailCommand(association.ExitReboot).Once())
		r.put(steps(step{Name: "patch", Run: backend.Shell("patch"), Timeout: 2 * time.Minute}))
		r.advance(time.Hour)
		require.Equal(r, []string{"patch", "reboot", "patch"}, r.did(id(0)))
		require.Equal(r, association.NodeSucceeded, r.last(id(0)).State)
	})
}

func TestAReplicaThatCannotUndrainAnOlderVersionsNodeSaysWhy(t *testing.T) {
	var b balancer
	simulate(t, 1, func(r *rig) {
		r.put(patchNight)
		r.advance(time.Minute)
		r.put()
		funcs := r.config.Funcs
		r.config.Funcs = nil
		r.restart()
		require.ErrorContains(r, r.Advance(r.ctx, time.Minute, r.manager), "is not in Config.Funcs")

		r.config.Funcs = funcs
		r.restart()
		r.advance(time.Hour)
		require.False(r, b.drained[id(0)])

		r.config.Funcs = nil
		r.restart()
		r.startByHand()
		r.advance(time.Hour)
		r.requireLatest(association.ExecutionSucceeded, association.Counts{Succeeded: 1})
	}, b.install)
}
