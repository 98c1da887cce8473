package main

import (
	"context"
	"errors"
	"log"
	"log/slog"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/rivermigrate"
	"github.com/riverqueue/river/rivertype"
)

type nodeJob struct{ Node string }

func (nodeJob) Kind() string { return "node" }

// runRiver does the rollout with a River job for each node. It uses River's
// bulk insert, and its shortest wait between fetches in place of the default
// 100 ms.
func runRiver[Tx any](ctx context.Context, w rollout, driver riverdriver.Driver[Tx], schema string, timed func(func())) error {
	quiet := slog.New(slog.DiscardHandler)
	migrator, err := rivermigrate.New(driver, &rivermigrate.Config{Schema: schema, Logger: quiet})
	if err != nil {
		return err
	}
	if _, err := migrator.Migrate(ctx, rivermigrate.DirectionUp, nil); err != nil {
		return err
	}
	workers := river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(func(_ context.Context, job *river.Job[nodeJob]) error {
		w.runs[job.Args.Node].Add(1)
		return nil
	}))
	client, err := river.NewClient(driver, &river.Config{
		Queues:        map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: concurrency}},
		FetchCooldown: time.Millisecond, FetchPollInterval: time.Millisecond,
		JobTimeout: commandTimeout, Workers: workers, Schema: schema, Logger: quiet,
	})
	if err != nil {
		return err
	}
	completed, unsubscribe := client.SubscribeConfig(&river.SubscribeConfig{
		ChanSize: len(w.nodes), Kinds: []river.EventKind{river.EventKindJobCompleted},
	})
	defer unsubscribe()
	jobs := make([]river.InsertManyParams, len(w.nodes))
	for i, n := range w.nodes {
		jobs[i].Args = nodeJob{n.ID}
	}

	start := time.Now()
	timed(func() { _, err = client.InsertManyFast(ctx, jobs) })
	if err != nil {
		return err
	}
	inserting := time.Since(start)
	// Give the query planner the statistics of a table that has long been in use.
	if err := driver.GetExecutor().Exec(ctx, "ANALYZE"); err != nil {
		return err
	}
	start = time.Now()
	timed(func() {
		if err = client.Start(ctx); err != nil {
			return
		}
		for range jobs {
			<-completed // closed if ctx ends, which stops the client
		}
	})
	log.Printf("River took %.2fs to insert its jobs and %.2fs to work them", inserting.Seconds(), time.Since(start).Seconds())
	if err := errors.Join(err, client.Stop(ctx)); err != nil {
		return err
	}
	stored, err := driver.GetExecutor().JobCountByState(ctx, &riverdriver.JobCountByStateParams{Schema: schema, State: rivertype.JobStateCompleted})
	if err != nil {
		return err
	}
	return w.check(stored)
}
