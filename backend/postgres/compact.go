package postgres

import (
	"context"
	"time"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/internal/commitlog"
)

const compactTimeout = time.Minute

// compactIfDue follows a commit that took a partition's head from before to
// after. Only the commit that crosses the line starts a compaction, so that
// replicas do not all do it, and it does not wait. If that one failed or cannot
// keep up, the log reaches twice its limit, and one commit in sixteen then waits.
//
// A compaction that fails loses nothing, so it is no failure of the update.
func (s *Store) compactIfDue(ctx context.Context, partition string, before, after commitlog.Head) {
	halved := commitlog.Head{Snapshot: after.Snapshot, Tail: after.Tail / 2}
	switch {
	case after.Overgrown() && !before.Overgrown():
		go func() {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), compactTimeout)
			defer cancel()
			_ = s.compact(ctx, partition)
		}()
	case halved.Overgrown() && after.Revision.Seq%16 == 0:
		_ = s.compact(ctx, partition)
	}
}

// compact folds the older part of a log into its snapshot. Commits wait only
// for its last statement, which updates the head.
func (s *Store) compact(ctx context.Context, partition string) error {
	select {
	case s.compacting <- struct{}{}:
		defer func() { <-s.compacting }()
	case <-ctx.Done():
		return ctx.Err()
	}
	read := s.readQuery(partition, backend.Revision{})
	if err := s.sendAlone(ctx, read); err != nil {
		return err
	}
	head, entries, err := logOf(read)
	if err != nil || !head.Overgrown() {
		return err
	}
	snapshot, tail, err := commitlog.Compact(entries)
	if err != nil {
		return err
	}
	return s.sendAlone(ctx, thenCommit(begin(
		newQuery(s.sql.lockFold, partition, s.schema),
		newQuery(s.sql.fold, partition, snapshot.Revision.Seq, snapshot.Revision.ID, compress(snapshot.Data),
			entries[0].Revision.Seq, head.Snapshot, int64(len(snapshot.Data)), head.Tail-tail),
	))...)
}
