//go:build linux || darwin

package process

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
)

// records is a directory with a file, KEY.ID.json, for each instance. A file
// appears whole and never changes, so only creating one needs the lock.
type records string

type name struct{ key, id string }

type record struct {
	name     name
	Process  identity
	Instance backend.Instance
}

func absoluteDir(dir string) (string, error) {
	if dir == "" {
		return "", fleetkit.Invalid("Dir", "is required")
	}
	return filepath.Abs(dir)
}

func openRecords(dir string) (records, error) {
	dir, err := absoluteDir(dir)
	if err != nil {
		return "", err
	}
	dir = filepath.Join(dir, "instances")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", &fleetkit.FieldError{Field: "Dir", Err: err}
	}
	// Whoever can write a record chooses what gets killed.
	var info syscall.Stat_t
	if err := syscall.Stat(dir, &info); err != nil || int(info.Uid) != os.Geteuid() || info.Mode&0o022 != 0 {
		return "", fleetkit.Invalid("Dir", "%s must belong to this user, and be writable by no other", dir)
	}
	return records(dir), nil
}

// lock excludes other creators, in this program or another.
func (d records) lock(ctx context.Context) (unlock func(), err error) {
	dir, err := os.Open(string(d))
	if err != nil {
		return nil, err
	}
	unlock = func() { _ = dir.Close() }
	err = poll(ctx, func() (bool, error) {
		err := syscall.Flock(int(dir.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if errors.Is(err, syscall.EWOULDBLOCK) {
			return false, nil
		}
		return true, err
	})
	if err != nil {
		unlock()
		return nil, err
	}
	return unlock, nil
}

func (d records) path(n name) string { return filepath.Join(string(d), n.key+"."+n.id+".json") }

func (d records) names() ([]name, error) {
	entries, err := os.ReadDir(string(d))
	var names []name
	for _, entry := range entries {
		if parts := strings.Split(entry.Name(), "."); len(parts) == 3 && parts[2] == "json" {
			names = append(names, name{key: parts[0], id: parts[1]})
		}
	}
	return names, err
}

// read returns the records of the given instances, or of all if none is given.
func (d records) read(ids []string) ([]record, error) {
	names, err := d.names()
	if err != nil {
		return nil, err
	}
	var found []record
	for _, n := range names {
		if len(ids) > 0 && !slices.Contains(ids, n.id) {
			continue
		}
		r := record{name: n}
		data, err := os.ReadFile(d.path(n))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		// To kill, 0 and 1 mean far more than one process.
		if json.Unmarshal(data, &r) != nil || r.Process.PID <= 1 {
			return nil, fmt.Errorf("%s is damaged: stop its process, if any, and remove it", d.path(n))
		}
		found = append(found, r)
	}
	return found, nil
}

// write needs the lock.
func (d records) write(n name, r record) error {
	f, err := os.OpenFile(filepath.Join(string(d), "draft"), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	if err := errors.Join(json.NewEncoder(f).Encode(r), f.Sync(), f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), d.path(n))
}

func (d records) remove(n name) error {
	if err := os.Remove(d.path(n)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// poll calls check until it is done or fails, or ctx ends.
func poll(ctx context.Context, check func() (done bool, err error)) error {
	for pause := time.Millisecond; ; pause = min(2*pause, 20*time.Millisecond) {
		if done, err := check(); done || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
	}
}
