package service

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/fleet"
)

// Request asks for a job, which only sleeps.
type Request struct {
	Pool     string  `json:"pool"`
	Seconds  float64 `json:"seconds"`
	Priority int     `json:"priority"`
}

// Job is kept in memory until an hour after it ends.
type Job struct {
	ID      string    `json:"id"`
	State   string    `json:"state"`
	Runner  string    `json:"runner,omitzero"`
	Started time.Time `json:"started,omitzero"`
	Ended   time.Time `json:"ended,omitzero"`
	Error   string    `json:"error,omitzero"`
}

// Submit queues a job, which lasts no longer than ctx.
func (s *Service) Submit(ctx context.Context, req Request) (Job, error) {
	pool := s.pools[req.Pool]
	switch {
	case pool == nil:
		return Job{}, fmt.Errorf(`pool: %q is not "small" or "large", or costs more than the budget`, req.Pool)
	case req.Seconds < 0 || req.Seconds > 86400:
		return Job{}, errors.New("seconds: must be from 0 to 86400")
	}
	job := Job{ID: "job-" + rand.Text()[:10], State: "waiting"}
	s.jobs.Store(job.ID, job)
	go s.run(ctx, pool, job, req)
	return job, nil
}

func (s *Service) run(ctx context.Context, pool *fleet.Pool, job Job, req Request) {
	// If this process is killed, the TTL frees the runner.
	session, err := pool.AcquireWith(ctx, job.ID, fleet.AcquireOptions{Wait: true, Priority: req.Priority, TTL: 15 * time.Second})
	if err == nil {
		defer func() { _ = pool.Release(ctx, session) }() // If it fails, the session expires.
		job.State, job.Runner, job.Started = "running", session.Instance, time.Now()
		s.jobs.Store(job.ID, job)
		err = work(ctx, pool, session, time.Duration(req.Seconds*float64(time.Second)))
	}
	job.State, job.Ended = "succeeded", time.Now()
	if err != nil {
		job.State, job.Error = "failed", err.Error()
	}
	s.jobs.Store(job.ID, job)
	time.AfterFunc(time.Hour, func() { s.jobs.Delete(job.ID) })
}

// work is where a real service would hand the job to its runner. It fails if the
// runner is lost.
func work(ctx context.Context, pool *fleet.Pool, session fleet.Session, length time.Duration) error {
	for end := time.Now().Add(length); time.Now().Before(end) && ctx.Err() == nil; {
		time.Sleep(min(time.Until(end), time.Second))
		if _, err := pool.Renew(ctx, session); errors.Is(err, fleetkit.ErrNotFound) {
			return err
		}
	}
	return ctx.Err()
}

func (s *Service) postJob(ctx context.Context, w http.ResponseWriter, r *http.Request) {
	var req Request
	decoder := json.NewDecoder(http.MaxBytesReader(w, r.Body, 4096))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&req); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
	} else if decoder.More() {
		http.Error(w, "the body must be one JSON object", http.StatusBadRequest)
	} else if job, err := s.Submit(ctx, req); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
	} else {
		reply(w, job)
	}
}

func (s *Service) getJob(w http.ResponseWriter, r *http.Request) {
	if job, ok := s.jobs.Load(r.PathValue("id")); ok {
		reply(w, job.(Job))
	} else {
		http.NotFound(w, r)
	}
}

func reply(w http.ResponseWriter, job Job) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(job) // Only the client's going away fails it.
}
