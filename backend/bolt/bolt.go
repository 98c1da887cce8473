// Package bolt is a [backend.Store] in one local file, for a host that runs as
// a single process. Every commit is synced to disk before it is acknowledged,
// and commits that arrive together share a sync.
//
//	store, err := bolt.Open("/var/lib/myhost/fleetkit.db")
//	defer store.Close() // after the managers' Run has returned
//
// The file is locked while it is open, so a host that restarts resumes its work
// at once. Keep it on a local disk. For several replicas use package postgres.
package bolt

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/internal/batch"
)

// ErrInUse means that another process, or another [Store], has the file open.
var ErrInUse = errors.New("the file is in use by another process")

// lockWait is how long Open waits for a process that is just exiting.
const lockWait = time.Second

// growBy is how much room is added to the file when it is full.
const growBy = 1 << 20

// The file's top-level buckets. The first holds the format mark, the second a
// head per partition, and the others a bucket per partition.
var (
	metaBucket    = []byte("fleetkit")
	headsBucket   = []byte("partitions")
	commitsBucket = []byte("commits")
	historyBucket = []byte("history")

	formatKey = []byte("format")
)

const format = "1"

// Store is an open file. It is safe for concurrent use.
type Store struct {
	db      *bbolt.DB
	updates batch.Queue[*update]
	pages   trimmer
}

// Open opens the file at path, creating it and its directory, private to the
// user, if need be. It fails with [ErrInUse] if the file is already open, and
// with [fleetkit.ErrUnreadable] if a newer release wrote it.
func Open(path string) (*Store, error) {
	s := new(Store)
	s.updates.Serve = s.serve
	if err := guard(func() error { return s.open(path) }); err != nil {
		if s.db != nil {
			_ = s.db.Close()
		}
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	return s, nil
}

func (s *Store) open(path string) (err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	s.db, err = bbolt.Open(path, 0o600, &bbolt.Options{Timeout: lockWait, FreelistType: bbolt.FreelistMapType, InitialMmapSize: leastMap})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return ErrInUse
	}
	if err != nil {
		return err
	}
	s.db.AllocSize = growBy
	empty := false
	err = s.db.View(func(tx *bbolt.Tx) error {
		first, _ := tx.Cursor().First()
		switch meta := tx.Bucket(metaBucket); {
		case first == nil:
			empty = true
		case meta == nil:
			return errors.New("it is a bolt file, but not a fleetkit store")
		case string(meta.Get(formatKey)) != format:
			return fmt.Errorf("%w: it is in format %s and this release reads format %s: upgrade fleetkit", fleetkit.ErrUnreadable, meta.Get(formatKey), format)
		}
		return nil
	})
	if err != nil || !empty {
		return err
	}
	// A new file survives a power cut only once its directory is synced, which
	// not every system allows.
	if dir, err := os.Open(filepath.Dir(path)); err == nil {
		_, _ = dir.Sync(), dir.Close()
	}
	return s.db.Update(func(tx *bbolt.Tx) error {
		for _, name := range [][]byte{metaBucket, headsBucket, commitsBucket, historyBucket} {
			if _, err := tx.CreateBucket(name); err != nil {
				return err
			}
		}
		return tx.Bucket(metaBucket).Put(formatKey, []byte(format))
	})
}

// Close waits for calls in progress and unlocks the file.
func (s *Store) Close() error { return s.db.Close() }

// Exclusive reports true: only one process can have the file open.
func (s *Store) Exclusive() bool { return true }

// Backup writes a consistent copy of the file while the store stays in use.
func (s *Store) Backup(w io.Writer) error {
	return s.db.View(func(tx *bbolt.Tx) error {
		_, err := tx.WriteTo(w)
		return err
	})
}

// guard calls fn. On a damaged page bbolt panics, or faults in its memory map;
// both become errors.
func guard(fn func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("%w: %v", fleetkit.ErrUnreadable, r)
		}
	}()
	return fn()
}
