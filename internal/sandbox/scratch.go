package sandbox

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

// scratch is one run's folder. It is locked while in use, so one with no lock was left by a crash.
type scratch struct {
	dir  string
	lock *flock.Flock
}

func newScratch(state string) (*scratch, error) {
	runs := filepath.Join(state, "runs")
	if err := os.MkdirAll(runs, 0o700); err != nil {
		return nil, err
	}
	s, stale, err := claimScratch(runs)
	for _, left := range stale {
		// What cannot go now is tried again by the next run.
		_ = left.remove()
	}
	return s, err
}

// claimScratch locks a new folder in runs, and every folder there that nobody holds.
func claimScratch(runs string) (s *scratch, stale []*scratch, err error) {
	// Without this, another run could take a folder for stale between its making and its locking.
	all := folderLock(runs)
	if err := all.Lock(); err != nil {
		return nil, nil, err
	}
	defer all.Close() //nolint:errcheck // nothing was written
	entries, err := os.ReadDir(runs)
	if err != nil {
		return nil, nil, err
	}
	for _, entry := range entries {
		dir := filepath.Join(runs, entry.Name())
		lock := folderLock(dir)
		if free, _ := lock.TryLock(); free {
			stale = append(stale, &scratch{dir, lock})
		}
	}
	dir, err := os.MkdirTemp(runs, "")
	if err != nil {
		return nil, stale, err
	}
	s = &scratch{dir, folderLock(dir)}
	return s, stale, s.lock.Lock()
}

func folderLock(dir string) *flock.Flock { return flock.New(dir, flock.SetFlag(os.O_RDONLY)) }

func (s *scratch) remove() error {
	if s == nil {
		return nil
	}
	return errors.Join(removeAll(s.dir), s.lock.Close())
}

// removeAll also removes folders that their owner may not enter or change.
func removeAll(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	unlock(root)
	return os.RemoveAll(dir)
}

// unlock opens every folder below root to its owner, however deep, and closes root.
func unlock(root *os.Root) {
	defer root.Close() //nolint:errcheck // nothing was written
	entries, _ := fs.ReadDir(root.FS(), ".")
	for _, entry := range entries {
		if entry.IsDir() && root.Chmod(entry.Name(), 0o700) == nil {
			if below, err := root.OpenRoot(entry.Name()); err == nil {
				unlock(below)
			}
		}
	}
}
