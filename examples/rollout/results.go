//go:build linux || darwin

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/association"
)

// await returns the result of each target, once there is nothing left to run.
func await(ctx context.Context, manager *association.Manager, targets association.Preview, began time.Time) ([]association.NodeResult, error) {
	execution, err := manager.Wait(ctx, name, association.Latest)
	if err != nil {
		return nil, err
	}
	switch {
	case *retry:
		if err := retryFailures(ctx, manager, targets, began); err != nil {
			return nil, err
		}
	case execution.Finished.Before(began):
		fmt.Fprintln(os.Stderr, "this rollout ended in an earlier run, and no node runs twice; -retry repeats those that did not succeed, and a new -state all")
	}
	// Nodes that are new or back online since then run in executions of their own.
	due := func(r association.NodeResult) bool {
		_, online := slices.BinarySearch(targets.Nodes, r.Node)
		missed := r.State == association.NodeUnreachable || r.Cause == association.CauseUntargeted
		untried := r.State == association.NodePending || missed && r.Finished.Before(began)
		return r.State == association.NodeRunning || online && untried
	}
	for first := true; ; first = false {
		results, err := lastResults(ctx, manager, targets)
		if err != nil || !slices.ContainsFunc(results, due) {
			return results, err
		}
		if first {
			fmt.Fprintln(os.Stderr, "waiting for nodes that are new or were unreachable, whose retries are up to 10 minutes apart")
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// retryFailures runs the nodes that have not succeeded again, if an earlier run left any.
func retryFailures(ctx context.Context, manager *association.Manager, targets association.Preview, began time.Time) error {
	results, err := lastResults(ctx, manager, targets)
	failedEarlier := func(r association.NodeResult) bool {
		return r.State != association.NodeSucceeded && !r.Finished.IsZero() && r.Finished.Before(began)
	}
	if err != nil || !slices.ContainsFunc(results, failedEarlier) {
		return err
	}
	id, err := manager.Retry(ctx, name)
	if err == nil {
		_, err = manager.Wait(ctx, name, id)
	}
	return err
}

func lastResults(ctx context.Context, manager *association.Manager, targets association.Preview) ([]association.NodeResult, error) {
	status, err := manager.Get(ctx, name)
	if err != nil {
		return nil, err
	}
	var results []association.NodeResult
	for _, id := range slices.Concat(targets.Nodes, targets.Offline, targets.Missing) {
		result, err := manager.LastResult(ctx, name, id)
		if errors.Is(err, fleetkit.ErrNotFound) || err == nil && result.Version < status.Version {
			result = association.NodeResult{Node: id, State: association.NodePending}
		} else if err != nil {
			return nil, err
		}
		results = append(results, result)
	}
	return results, nil
}

// report prints the nodes that have something to show, and then a summary.
func report(results []association.NodeResult) error {
	counts := map[association.NodeState]int{}
	for _, r := range results {
		counts[r.State]++
		output := outputOf(r)
		if output != "" || r.State != association.NodeSucceeded && r.State != association.NodeDropped {
			fmt.Println(strings.TrimSuffix(fmt.Sprintf("%s: %s: %s", r.Node, r.State, r.Reason), ": "))
		}
		for line := range strings.Lines(output) {
			fmt.Println("    " + strings.TrimSuffix(line, "\n"))
		}
	}
	succeeded := counts[association.NodeSucceeded]
	delete(counts, association.NodeSucceeded)
	fmt.Printf("%d of %d nodes succeeded", succeeded, len(results))
	for _, state := range slices.Sorted(maps.Keys(counts)) {
		fmt.Printf(", %d %s", counts[state], state)
	}
	fmt.Println()
	switch {
	case counts[association.NodeDropped] > 0:
		return errors.New("the rollout stopped, because more nodes failed than MaxErrors allows")
	case len(counts) > 0:
		return errors.New("not every node succeeded")
	}
	return nil
}

// outputOf returns what a node printed, under the names of its steps if it had any.
func outputOf(r association.NodeResult) string {
	var output strings.Builder
	for _, step := range r.Steps {
		if step.Output != "" {
			fmt.Fprintf(&output, "[%s]\n%s\n", step.Name, strings.TrimSuffix(step.Output, "\n"))
		}
	}
	return cmp.Or(output.String(), r.Output)
}

// progress draws a bar for each execution, on standard error.
type progress struct{ bar *progressbar.ProgressBar }

func (p *progress) show(event fleetkit.Event) {
	switch e := event.Detail.(type) {
	case fleetkit.ExecutionStarted:
		p.draw(e.Progress)
	case fleetkit.NodeFinished:
		p.draw(e.Progress)
	case fleetkit.ExecutionFinished:
		p.bar = nil
		fmt.Fprintln(os.Stderr)
	case fleetkit.Stalled:
		fmt.Fprintln(os.Stderr, "\n"+event.Message)
	}
}

func (p *progress) draw(nodes fleetkit.Progress) {
	if p.bar == nil {
		p.bar = progressbar.NewOptions(nodes.Total, progressbar.OptionSetWriter(os.Stderr),
			progressbar.OptionShowCount(), progressbar.OptionThrottle(100*time.Millisecond))
	}
	p.bar.Describe(fmt.Sprintf("%d failed", nodes.Failed))
	_ = p.bar.Set(nodes.Done())
}
