package bolt

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strconv"

	"go.etcd.io/bbolt"
)

// opensSuffix names a small file beside the store's, which repeats origin.Opens.
// A store that is behind it was replaced by an older copy. It may be missing.
const opensSuffix = ".opens"

// origin says where the file was when it was last opened.
type origin struct {
	Path  string
	Inode uint64
	Opens int64
}

// doubt returns why a file that was at o, and is now at present, may be a copy.
// A file that is renamed, or mounted elsewhere, keeps its inode. Some file
// systems number their inodes afresh at each mount, so there the path decides.
func (o origin) doubt(present origin, stableInodes bool) string {
	switch {
	case o.Inode != present.Inode && (stableInodes || o.Path != present.Path):
		return fmt.Sprintf("it is a copy of the file that was at %s", o.Path)
	case o.Opens < present.Opens:
		return "it is older than the file that was last opened in its place"
	}
	return ""
}

// recordOrigin notes where the file is now, and marks it if it is a copy. A file
// with no origin is new, or in format 1.
func (s *Store) recordOrigin(meta *bbolt.Bucket) (opens int64, err error) {
	inode, stable, err := inodeOf(s.path)
	if err != nil {
		return 0, err
	}
	present := origin{Path: s.path, Inode: inode}
	if text, err := os.ReadFile(s.path + opensSuffix); err == nil {
		present.Opens, _ = strconv.ParseInt(string(text), 10, 64) // Damage reads as 0, which doubts nothing.
	}
	var stored origin
	if data := meta.Get(originKey); data != nil {
		_ = json.Unmarshal(data, &stored) // A damaged record does not match.
		if reason := cmp.Or(string(meta.Get(unconfirmedKey)), stored.doubt(present, stable)); reason != "" {
			err = meta.Put(unconfirmedKey, []byte(reason))
		}
	}
	present.Opens = max(present.Opens, stored.Opens) + 1
	data, _ := json.Marshal(present) // It cannot fail.
	return present.Opens, errors.Join(err, meta.Put(originKey, data))
}

// Unconfirmed implements [backend.StoreConfirmer]. It notices what Backup wrote,
// a copy of the file, and an older copy put in the file's place. Renaming the
// file, or mounting its disk elsewhere, needs no confirming. It cannot notice a
// snapshot of the whole disk, nor on Windows a copy made without Backup.
func (s *Store) Unconfirmed(ctx context.Context) (reason string, err error) {
	err = s.view(ctx, func(tx *bbolt.Tx) error {
		reason = string(tx.Bucket(metaBucket).Get(unconfirmedKey))
		return nil
	})
	return reason, err
}

// Confirm declares that this is the live store, after it was restored or copied.
// Call it only once no other copy is in use. Managers resume within a second.
func (s *Store) Confirm(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return s.write(func(tx *bbolt.Tx) error { return tx.Bucket(metaBucket).Delete(unconfirmedKey) })
}
