package postgres

import (
	"context"
	"encoding/json"
)

// origin says where the store was when it was created or last confirmed.
type origin struct {
	// Transaction wrote this record. A dump and restore writes the row in another,
	// and usually into another Table. pg_upgrade and physical replicas keep both.
	Transaction, Table int64
	// Database changes in a copy made from a template, and may change in an
	// upgrade to another Major version.
	Database, Major int64
	// Timeline changes at a failover, and when a base backup is recovered.
	Timeline string
	// Recovered is set once a change of timeline was found to be such a recovery,
	// since the server forgets that when it restarts.
	Recovered bool `json:",omitzero"`
}

// locate returns the stored origin, or nil, and what it would be now. The
// present one's Transaction is that which wrote the row.
func (s *Store) locate(ctx context.Context) (stored *origin, present origin, err error) {
	place, timeline := newQuery(s.sql.origin, s.qualify("{schema}.fleetkit_history")), newQuery(timelineSQL)
	r := &request{queries: []*query{place}}
	if s.hasTimeline {
		r.queries = append(r.queries, timeline)
	}
	if err := s.share(ctx, r); err != nil {
		return nil, present, err
	}
	row := place.rows[0]
	present = origin{Table: row.number(2), Database: row.number(3), Major: row.number(4)}
	if s.hasTimeline {
		present.Timeline, present.Recovered = string(timeline.rows[0][0]), timeline.rows[0].flag(1)
	}
	if row[0] != nil {
		present.Transaction, stored = row.number(1), new(origin)
		_ = json.Unmarshal(row[0], stored) // A damaged record matches nothing, and Confirm replaces it.
	}
	return stored, present, nil
}

// putOrigin stores o, unless the record has changed since it was read.
func (s *Store) putOrigin(ctx context.Context, o origin) (written bool, err error) {
	data, err := json.Marshal(o)
	if err != nil {
		return false, err
	}
	put := newQuery(s.sql.putOrigin, string(data), o.Transaction)
	err = s.sendAlone(ctx, thenCommit(begin(put))...)
	return len(put.rows) > 0, err
}

// Unconfirmed implements [backend.StoreConfirmer]. It notices a dump that was
// restored, a database copied from a template, and a base backup recovered to a
// new timeline if the server has not restarted since. A restart, a failover to a
// running standby and pg_upgrade need no confirming. It cannot tell a disk
// snapshot that is started as it is from a restart after a crash.
func (s *Store) Unconfirmed(ctx context.Context) (reason string, err error) {
	const recovered = "the server was recovered from a base backup"
	stored, present, err := s.locate(ctx)
	switch {
	case err != nil:
		return "", err
	case stored == nil || stored.Transaction != present.Transaction || stored.Table != present.Table:
		return "its tables were restored from a dump, or copied", nil
	case stored.Database != present.Database && stored.Major == present.Major:
		return "its database is a copy of another", nil
	case stored.Recovered:
		return recovered, nil
	}
	moved := present.Timeline != "" && present.Timeline != stored.Timeline
	if !moved && stored.Major == present.Major {
		return "", nil
	}
	present.Recovered = present.Recovered && moved && stored.Timeline != ""
	if _, err := s.putOrigin(ctx, present); err != nil || !present.Recovered {
		return "", err
	}
	return recovered, nil
}

// Confirm declares that this is the live store, after it was restored or copied.
// Call it only once no other copy is in use. Every replica resumes within a second.
func (s *Store) Confirm(ctx context.Context) error {
	for {
		_, present, err := s.locate(ctx)
		if err != nil {
			return err
		}
		present.Recovered = false
		if written, err := s.putOrigin(ctx, present); err != nil || written {
			return err
		}
	}
}

// recordOrigin gives a new store, or one in format 1, its origin. Of any other
// it notes a recovery now, before the server can restart.
func (s *Store) recordOrigin(ctx context.Context) error {
	stored, present, err := s.locate(ctx)
	if err != nil {
		return err
	}
	if stored != nil {
		_, err = s.Unconfirmed(ctx)
		return err
	}
	present.Recovered = false
	_, err = s.putOrigin(ctx, present)
	return err
}
