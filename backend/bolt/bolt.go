// Package bolt is a [backend.Store] in one local file, for a host that runs as
// a single process. Every commit is synced to disk before it is acknowledged,
// and commits that arrive together share a sync.
//
//	store, err := bolt.Open("/var/lib/myhost/fleetkit.db")
//	defer store.Close() // after the managers' Run has returned
//
// The file is locked while it is open, so a host that restarts resumes its work
// at once. Keep it on a local disk. For several replicas use package postgres.
//
// A backup or a copy of the file holds all background work until [Store.Confirm]
// is called.
package bolt

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"strconv"
	"sync"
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

// The file's top-level buckets. The first holds the keys below, the second a
// head per partition, and the others a bucket per partition.
var (
	metaBucket    = []byte("fleetkit")
	headsBucket   = []byte("partitions")
	commitsBucket = []byte("commits")
	historyBucket = []byte("history")

	formatKey      = []byte("format")
	originKey      = []byte("origin")
	unconfirmedKey = []byte("unconfirmed")
)

// Format 1 has the same buckets, and no origin.
const (
	format       = "2"
	oldestFormat = "1"
)

// Store is an open file. It is safe for concurrent use.
type Store struct {
	db        *bbolt.DB
	path      string // absolute
	updates   batch.Queue[*update]
	backingUp sync.Mutex
}

// Open opens the file at path, creating it and its directory, private to the
// user, if need be. It fails with [ErrInUse] if the file is already open, and
// with [fleetkit.ErrUnreadable] if a newer release wrote it. It raises the format
// mark of an older file, which that release then refuses.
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
	s.path, err = filepath.Abs(path)
	if err != nil {
		return err
	}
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
	var opens int64
	err = s.db.Update(func(tx *bbolt.Tx) error {
		meta, err := initialize(tx)
		if err == nil {
			opens, err = s.recordOrigin(meta)
		}
		return err
	})
	if err != nil {
		return err
	}
	// The store works without these three. The last lets a new file survive a
	// power cut, and not every system allows it.
	_ = os.Remove(s.path + scratchSuffix)
	_ = os.WriteFile(s.path+opensSuffix, strconv.AppendInt(nil, opens, 10), 0o600)
	if dir, err := os.Open(filepath.Dir(s.path)); err == nil {
		_, _ = dir.Sync(), dir.Close()
	}
	return nil
}

// initialize makes the buckets of an empty file, and checks the format of any other.
func initialize(tx *bbolt.Tx) (meta *bbolt.Bucket, err error) {
	if first, _ := tx.Cursor().First(); first == nil {
		for _, name := range [][]byte{metaBucket, headsBucket, commitsBucket, historyBucket} {
			if _, err := tx.CreateBucket(name); err != nil {
				return nil, err
			}
		}
	} else if tx.Bucket(metaBucket) == nil {
		return nil, errors.New("it is a bolt file, but not a fleetkit store")
	} else if stored := string(tx.Bucket(metaBucket).Get(formatKey)); stored != format && stored != oldestFormat {
		return nil, fmt.Errorf("%w: it is in format %s and this release reads formats %s to %s: upgrade fleetkit", fleetkit.ErrUnreadable, stored, oldestFormat, format)
	}
	meta = tx.Bucket(metaBucket)
	return meta, meta.Put(formatKey, []byte(format))
}

// Close waits for calls in progress and unlocks the file.
func (s *Store) Close() error { return s.db.Close() }

// Exclusive reports true: only one process can have the file open.
func (s *Store) Exclusive() bool { return true }

// BatchSize implements [backend.StoreBatcher]: commits share a sync.
func (s *Store) BatchSize() int { return 64 }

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
