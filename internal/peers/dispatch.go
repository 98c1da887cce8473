package main

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/alitto/pond/v2"
	"github.com/panjf2000/ants/v2"
	"golang.org/x/sync/errgroup"

	"github.com/fleetkit/fleetkit/ratecontrol"
)

// concurrency is the limit in the dispatch and durable rows.
const concurrency = 50

// results holds the outcome of each task, by its item.
type results = []ratecontrol.Result[int]

func emptyTask(_ context.Context, item int) (int, error) { return item + 1, nil }

// dispatch runs tasks that do nothing, and keeps their results. The peers
// write them straight into a slice, which is quicker than their own futures.
func dispatch(ctx context.Context, size int) (float64, []figure, error) {
	items := make([]int, size)
	for i := range items {
		items[i] = i
	}
	dispatcher := func(name string, run func(context.Context, []int) (results, error)) contender {
		return contender{name, func(timed func(func())) (err error) {
			var got results
			timed(func() { got, err = run(ctx, items) })
			for i := 0; i < size && err == nil; i++ {
				if got[i].Value != i+1 || got[i].Err != nil {
					err = fmt.Errorf("wrong result for task %d: %v", i, got[i])
				}
			}
			return err
		}}
	}
	return race(ctx, 7, size, time.Nanosecond,
		dispatcher("fleetkit", func(ctx context.Context, items []int) (results, error) {
			opts := ratecontrol.Options{MaxConcurrency: ratecontrol.Count(concurrency), MaxErrors: ratecontrol.Count(3)}
			return ratecontrol.Run(ctx, items, opts, emptyTask)
		}),
		dispatcher("errgroup", dispatchErrgroup),
		dispatcher("ants", dispatchAnts),
		dispatcher("pond", dispatchPond),
	)
}

func dispatchErrgroup(ctx context.Context, items []int) (results, error) {
	out := make(results, len(items))
	var group errgroup.Group
	group.SetLimit(concurrency)
	for _, i := range items {
		group.Go(func() error {
			out[i].Value, out[i].Err = emptyTask(ctx, i)
			return out[i].Err
		})
	}
	return out, group.Wait()
}

// dispatchAnts uses the generic pool, which needs no closure for each task.
func dispatchAnts(ctx context.Context, items []int) (results, error) {
	out := make(results, len(items))
	var pending sync.WaitGroup
	pool, err := ants.NewPoolWithFuncGeneric(concurrency, func(i int) {
		out[i].Value, out[i].Err = emptyTask(ctx, i)
		pending.Done()
	}, ants.WithPreAlloc(true), ants.WithDisablePurge(true))
	if err != nil {
		return nil, err
	}
	defer pool.Release()
	pending.Add(len(items))
	for _, i := range items {
		if err := pool.Invoke(i); err != nil {
			return nil, err
		}
	}
	pending.Wait()
	return out, nil
}

// dispatchPond uses Go, which unlike Submit makes no future.
func dispatchPond(ctx context.Context, items []int) (results, error) {
	out := make(results, len(items))
	pool := pond.NewPool(concurrency)
	defer pool.StopAndWait()
	for _, i := range items {
		if err := pool.Go(func() { out[i].Value, out[i].Err = emptyTask(ctx, i) }); err != nil {
			return nil, err
		}
	}
	return out, nil
}
