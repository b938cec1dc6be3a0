package workspace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

	"github.com/rein-harness/rein/internal/event"
)

// lockPatience bounds the wait for a process that is frozen in the middle of an operation.
const lockPatience = 5 * time.Minute

func lockFolder(ctx context.Context, folder string) (*flock.Flock, error) {
	ctx, cancel := context.WithTimeout(ctx, lockPatience)
	defer cancel()
	lock := flock.New(folder, flock.SetFlag(os.O_RDONLY))
	if _, err := lock.TryLockContext(ctx, 2*time.Millisecond); err != nil {
		return nil, fmt.Errorf("lock %s: %w", folder, err)
	}
	return lock, nil
}

// save replaces a file of the store with one line of JSON, durably.
func save(name string, v any) error {
	line, err := event.Marshal(v)
	folder := filepath.Dir(name)
	if err == nil {
		err = os.MkdirAll(folder, 0o700)
	}
	if err == nil {
		err = renameio.WriteFile(name, append(line, '\n'), 0o600, renameio.WithTempDir(folder))
	}
	if err != nil {
		return err
	}
	return errors.Join(syncFile(os.Open(folder)), syncFile(os.Open(filepath.Dir(folder)))) //nolint:gosec // the store's own
}

func load(name string, v any) error {
	raw, err := os.ReadFile(name) //nolint:gosec // the store's own
	if err != nil {
		return err
	}
	if err := json.Unmarshal(raw, v); err != nil {
		return fmt.Errorf("%s is damaged: %w", name, err)
	}
	return nil
}

// syncFile flushes and closes a file or a folder that was just opened.
func syncFile(f *os.File, err error) error {
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

func ignoreAbsent(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
