//go:build linux || darwin

package process

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/fsnotify/fsnotify"

	"github.com/fleetkit/fleetkit/backend"
)

// compute adds the optional extras to the keyed adapter.
type compute struct {
	backend.Compute
	records *records
}

// Identity implements [backend.Identifier], with a random name that is kept
// beside the records.
func (c compute) Identity(ctx context.Context) (string, error) {
	path := filepath.Join(c.records.dir, "identity")
	identity, err := os.ReadFile(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return string(identity), err
	}
	err = c.records.locked(ctx, func() error {
		if _, err := os.Stat(path); err == nil {
			return nil
		}
		return c.records.replace(path, []byte("process/"+strings.ToLower(rand.Text())))
	})
	if err != nil {
		return "", err
	}
	return c.Identity(ctx)
}

// Retag implements [backend.Retagger].
func (c compute) Retag(ctx context.Context, ids []string, set map[string]string, remove []string) error {
	if len(ids) == 0 {
		return nil
	}
	return c.records.locked(ctx, func() error {
		found, err := c.records.read(ids)
		for _, r := range found {
			tags := map[string]string{}
			maps.Copy(tags, r.Instance.Tags)
			for _, key := range remove {
				delete(tags, key)
			}
			maps.Copy(tags, set)
			r.Instance.Tags = tags
			err = errors.Join(err, c.records.write(r))
		}
		return err
	})
}

// WatchInstances implements [backend.InstanceWatcher]. Every change, whichever
// program makes it, touches the instance's record or its exit status.
func (c compute) WatchInstances(ctx context.Context, changed func(id string)) error {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return err
	}
	defer func() { _ = watcher.Close() }()
	if err := watcher.Add(c.records.dir); err != nil {
		return err
	}
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case err := <-watcher.Errors:
			return err
		case event := <-watcher.Events:
			file := filepath.Base(event.Name)
			if n, isRecord := parseName(file); isRecord {
				changed(n.id)
			} else if id, isStatus := strings.CutSuffix(file, statusSuffix); isStatus {
				changed(id)
			}
		}
	}
}
