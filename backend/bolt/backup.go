package bolt

import (
	"errors"
	"io"
	"os"

	"go.etcd.io/bbolt"
)

// scratchSuffix names the copy that Backup works on.
const scratchSuffix = ".backup-in-progress"

// Backup writes a consistent copy of the file while the store stays in use. The
// copy is marked, so that it does nothing when opened until [Store.Confirm].
//
// It first copies the file within its directory, which needs room for that, and
// so a slow w never delays a commit. Calls to Backup take turns.
func (s *Store) Backup(w io.Writer) error {
	s.backingUp.Lock()
	defer s.backingUp.Unlock()
	scratch := s.path + scratchSuffix
	defer os.Remove(scratch) //nolint:errcheck // Open and the next Backup replace what is left.
	err := guard(func() error {
		if err := s.db.View(func(tx *bbolt.Tx) error { return tx.CopyFile(scratch, 0o600) }); err != nil {
			return err
		}
		return markAsBackup(scratch)
	})
	if err != nil {
		return err
	}
	file, err := os.Open(scratch)
	if err != nil {
		return err
	}
	_, err = io.Copy(w, file)
	return errors.Join(err, file.Close())
}

func markAsBackup(path string) (err error) {
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{Timeout: lockWait, NoSync: true, NoGrowSync: true})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	return db.Update(func(tx *bbolt.Tx) error {
		return tx.Bucket(metaBucket).Put(unconfirmedKey, []byte("it was written by Backup"))
	})
}
