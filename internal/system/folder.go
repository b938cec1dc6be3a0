package system

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"
	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/wire"
)

// ErrInUse means that another process has the data folder.
var ErrInUse = errors.New("another Rein process is using the data folder")

// Folder is a data folder that this process has to itself. The lock ends with the process,
// however that ends, so holding it proves that every earlier holder has stopped.
type Folder struct {
	dir  string
	lock *flock.Flock
}

// Lock makes the folder if need be, and takes it.
func Lock(dir string) (*Folder, error) {
	if dir == "" {
		return nil, errors.New("there is no home folder to keep data in: pass --data DIR")
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("make the data folder: %w", err)
	}
	f := &Folder{dir, flock.New(filepath.Join(dir, "lock"))}
	if locked, err := f.lock.TryLock(); err != nil {
		return nil, fmt.Errorf("lock the data folder: %w", err)
	} else if !locked {
		return nil, fmt.Errorf("%w %s", ErrInUse, dir)
	}
	f.withdraw() // what a killed process left
	return f, nil
}

// Path returns the path of something in the folder.
func (f *Folder) Path(name string) string { return filepath.Join(f.dir, name) }

// Unlock gives the folder up.
func (f *Folder) Unlock() { _ = f.lock.Unlock() }

func (f *Folder) announce(c api.Connection) error {
	raw, err := json.Marshal(c)
	if err != nil {
		return err
	}
	return renameio.WriteFile(f.Path(wire.ConnectionFile), append(raw, '\n'), 0o600, renameio.WithTempDir(f.dir))
}

func (f *Folder) withdraw() { _ = os.Remove(f.Path(wire.ConnectionFile)) }
