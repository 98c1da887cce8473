package postgres

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgconn"
)

const (
	// maxSenders is how many connections carry shared round trips at once.
	maxSenders = 4
	// A shared round trip has at most batchSize requests, and takes no more once
	// it holds batchBytes of commits.
	batchSize  = 64
	batchBytes = 1 << 20
)

// request is a read or a commit that can share a round trip and a transaction
// with others. So it must never wait for a lock.
type request struct {
	queries []*query
	// written is the size of a commit, and 0 for a read.
	written int

	ctx  context.Context
	done chan error
}

// requestQueue holds the requests that arrive while every sender is busy.
type requestQueue struct {
	mu      sync.Mutex
	idle    int // senders
	waiting []*request
}

// BatchSize implements [backend.StoreBatcher].
func (s *Store) BatchSize() int { return batchSize }

// share sends a request: at once if it can, and otherwise together with the
// others that are waiting. After an error its queries must not be touched.
func (s *Store) share(ctx context.Context, r *request) error {
	r.ctx, r.done = ctx, make(chan error, 1)
	if s.requests.sendOrWait(r) {
		err := s.sendTogether(ctx, []*request{r})
		if next := s.requests.take(); next != nil {
			go s.sendWaiting(next)
		}
		return err
	}
	select {
	case err := <-r.done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// sendOrWait makes the caller a sender, or else queues its request.
func (q *requestQueue) sendOrWait(r *request) (send bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.idle == 0 {
		q.waiting = append(q.waiting, r)
		return false
	}
	q.idle--
	return true
}

// take gives a sender its next batch. If there is none, the sender becomes idle.
func (q *requestQueue) take() (batch []*request) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for size := 0; len(q.waiting) > 0 && len(batch) < batchSize && size < batchBytes; {
		r := q.waiting[0]
		q.waiting[0], q.waiting = nil, q.waiting[1:]
		if r.ctx.Err() == nil {
			batch, size = append(batch, r), size+r.written
		}
	}
	if batch == nil {
		q.idle++
	}
	return batch
}

func (s *Store) sendWaiting(batch []*request) {
	for ; batch != nil; batch = s.requests.take() {
		ctx, cancel := untilAllEnd(batch)
		err := s.sendTogether(ctx, batch)
		cancel()
		for _, r := range batch {
			if len(batch) > 1 && badData(err) {
				r.done <- s.sendTogether(r.ctx, []*request{r})
			} else {
				r.done <- err
			}
		}
	}
}

// sendTogether puts the reads first, so that none sees a write that may yet be
// rolled back.
func (s *Store) sendTogether(ctx context.Context, batch []*request) error {
	var reads, writes []*query
	for _, r := range batch {
		if r.written > 0 {
			writes = append(writes, r.queries...)
		} else {
			reads = append(reads, r.queries...)
		}
	}
	if writes == nil {
		return s.sendAlone(ctx, reads...)
	}
	return s.sendAlone(ctx, thenCommit(append(begin(reads...), writes...))...)
}

// untilAllEnd returns a context that ends when those of all the requests have.
func untilAllEnd(batch []*request) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.Background())
	var ended atomic.Int64
	stops := make([]func() bool, len(batch))
	for i, r := range batch {
		stops[i] = context.AfterFunc(r.ctx, func() {
			if ended.Add(1) == int64(len(batch)) {
				cancel()
			}
		})
	}
	return ctx, func() {
		for _, stop := range stops {
			stop()
		}
		cancel()
	}
}

// badData reports whether the server refused one request's values, and so
// certainly rolled back the rest. The classes are data exception, integrity
// constraint violation and program limit exceeded.
func badData(err error) bool {
	e, ok := errors.AsType[*pgconn.PgError](err)
	return ok && (strings.HasPrefix(e.Code, "22") || strings.HasPrefix(e.Code, "23") || strings.HasPrefix(e.Code, "54"))
}
