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

	"golang.org/x/sync/semaphore"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
)

// records is a directory with a file, KEY.ID.json, for each instance. A file is
// replaced whole, so readers need no lock. Beside it, the supervisor writes
// ID.exit when the program ends.
type records struct {
	dir   string
	mutex *semaphore.Weighted // saves this program's writers from polling the file lock
}

func newRecords(dir string) *records { return &records{dir, semaphore.NewWeighted(1)} }

type name struct{ key, id string }

func parseName(file string) (n name, ok bool) {
	parts := strings.Split(file, ".")
	if len(parts) != 3 || parts[2] != "json" {
		return name{}, false
	}
	return name{key: parts[0], id: parts[1]}, true
}

type record struct {
	name       name
	Process    processID
	Supervisor processID `json:",omitzero"` // absent from the records of format 1
	Instance   backend.Instance
}

func absoluteDir(dir string) (string, error) {
	if dir == "" {
		return "", fleetkit.Invalid("Dir", "is required")
	}
	return filepath.Abs(dir)
}

// privateDir makes a subdirectory of Dir that only this user can change.
func privateDir(dir, sub string) (string, error) {
	dir, err := absoluteDir(dir)
	if err != nil {
		return "", err
	}
	dir = filepath.Join(dir, sub)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", &fleetkit.FieldError{Field: "Dir", Err: err}
	}
	// Whoever can write a record chooses what gets killed.
	var info syscall.Stat_t
	if err := syscall.Stat(dir, &info); err != nil || int(info.Uid) != os.Geteuid() || info.Mode&0o022 != 0 {
		return "", fleetkit.Invalid("Dir", "%s must belong to this user, and be writable by no other", dir)
	}
	return dir, nil
}

// locked calls change while no other writer, in any program, can run.
func (d *records) locked(ctx context.Context, change func() error) error {
	if err := d.mutex.Acquire(ctx, 1); err != nil {
		return err
	}
	defer d.mutex.Release(1)
	dir, err := os.Open(d.dir)
	if err != nil {
		return err
	}
	defer func() { _ = dir.Close() }()
	err = poll(ctx, func() (bool, error) {
		err := syscall.Flock(int(dir.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if errors.Is(err, syscall.EWOULDBLOCK) {
			return false, nil
		}
		return true, err
	})
	if err != nil {
		return err
	}
	return change()
}

func (d *records) path(n name) string { return filepath.Join(d.dir, n.key+"."+n.id+".json") }

const statusSuffix = ".exit"

func (d *records) statusPath(id string) string { return filepath.Join(d.dir, id+statusSuffix) }

func (d *records) names() ([]name, error) {
	entries, err := os.ReadDir(d.dir)
	var names []name
	for _, entry := range entries {
		if n, ok := parseName(entry.Name()); ok {
			names = append(names, n)
		}
	}
	return names, err
}

// read returns the records of the given instances, or of all if none is given.
func (d *records) read(ids []string) ([]record, error) {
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
		// Signalling group 0 or 1 would reach unrelated processes.
		if json.Unmarshal(data, &r) != nil || r.Process.PID <= 1 {
			return nil, fmt.Errorf("%s is damaged: stop its process, if any, and remove it", d.path(n))
		}
		found = append(found, r)
	}
	return found, nil
}

// write needs the lock, as do replace and remove.
func (d *records) write(r record) error {
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return d.replace(d.path(r.name), data)
}

func (d *records) replace(path string, data []byte) error {
	f, err := os.OpenFile(filepath.Join(d.dir, "draft"), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), path)
}

func (d *records) remove(n name) error {
	for _, path := range []string{d.statusPath(n.id), d.path(n)} {
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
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
