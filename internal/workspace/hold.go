package workspace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"github.com/rein-harness/rein/internal/event"
)

var errNotHeld = errors.New("the task does not hold its workspace")

// Busy says that another task has the tree, or one above or below it.
type Busy struct {
	// By is a phrase, such as "task t-1".
	By string
	// Record is the file that keeps the tree that task's, or empty if only a process does. Deleting it
	// frees the tree of a task that no log holds any more.
	Record string
}

func (b *Busy) Error() string { return "the workspace is in use by " + b.By }

// owner is the record that keeps a tree a task's own while no process is alive to lock it.
type owner struct {
	Format int       `json:"format"`
	Root   string    `json:"root"`
	Key    event.Key `json:"key"`
}

// hold is this process's locks for one task. They keep out other data folders, which see no owner
// record, and a process that takes the task over from one that is only frozen.
type hold struct {
	locks []*flock.Flock
	// owners holds the contexts that keep the locks, each with the way to stop watching it.
	owners map[<-chan struct{}]func() bool
}

// Hold takes the tree for the task until Release. It is re-entrant, and returns *Busy while another
// task has the tree. This process may write there for as long as owned lasts.
func (t *Tree) Hold(owned context.Context) error {
	if info, err := os.Stat(t.place.Root); !t.place.Exclusive || err != nil || !info.IsDir() {
		return nil // there is nothing to take, and Open says why
	}
	s := t.store
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.holds[t.key] == nil || !t.held() {
		if err := t.take(owned); err != nil {
			if busy, ok := errors.AsType[*Busy](err); ok {
				t.tell(*busy)
			}
			return err
		}
	}
	if h := s.holds[t.key]; h.owners[owned.Done()] == nil {
		h.owners[owned.Done()] = context.AfterFunc(owned, func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			if delete(h.owners, owned.Done()); len(h.owners) == 0 && s.holds[t.key] == h {
				s.drop(t.key)
			}
		})
	}
	return nil
}

// tell logs whom a task waits for, once however often it asks.
func (t *Tree) tell(busy Busy) {
	if told, _ := t.store.told.Get(t.key); told != busy {
		t.store.told.Add(t.key, busy)
		t.store.Log.Warn("a task waits for its workspace", "task", t.key.Task, "workspace", t.place.Root, "held_by", busy.By, "record", busy.Record)
	}
}

func (t *Tree) take(ctx context.Context) error {
	s := t.store
	folder := filepath.Join(s.dir, ownersFolder)
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return err
	}
	lock, err := lockFolder(ctx, folder)
	if err != nil {
		return err
	}
	defer func() { _ = lock.Unlock() }()
	owners, err := s.owners()
	if err != nil {
		return err
	}
	for _, o := range owners {
		switch {
		case o.Key == t.key || !within(o.Root, t.place.Root) && !within(t.place.Root, o.Root):
		case o.Key.Tenant == t.key.Tenant:
			return &Busy{By: "task " + o.Key.Task, Record: s.path(ownersFolder, o.Root)}
		default:
			return &Busy{By: "a task of another tenant", Record: s.path(ownersFolder, o.Root)}
		}
	}
	if s.holds[t.key] == nil {
		s.holds[t.key] = &hold{owners: map[<-chan struct{}]func() bool{}}
		err = s.holds[t.key].lock(t.place.Root)
	}
	if err == nil {
		err = save(s.path(ownersFolder, t.place.Root), owner{format, t.place.Root, t.key})
	}
	if err != nil {
		s.drop(t.key)
	}
	return err
}

// lock takes the root alone and shares the folders above it, so that nested trees exclude each other.
func (h *hold) lock(root string) error {
	for folder, try := root, (*flock.Flock).TryLock; ; folder, try = filepath.Dir(folder), (*flock.Flock).TryRLock {
		lock := flock.New(folder, flock.SetFlag(os.O_RDONLY))
		switch locked, err := try(lock); {
		case locked:
			h.locks = append(h.locks, lock)
		case err == nil:
			return &Busy{By: "another Rein process"}
		case !errors.Is(err, fs.ErrPermission): // a folder that cannot be opened is nobody's workspace
			return fmt.Errorf("lock %s: %w", folder, err)
		}
		if folder == "/" {
			return nil
		}
	}
}

// drop gives up this process's locks for a task. The caller has s.mu.
func (s *Store) drop(key event.Key) {
	if h := s.holds[key]; h != nil {
		for _, stop := range h.owners {
			stop()
		}
		for _, lock := range h.locks {
			_ = lock.Unlock()
		}
		delete(s.holds, key)
	}
}

// held reports whether the owner record names this task.
func (t *Tree) held() bool {
	var o owner
	return load(t.store.path(ownersFolder, t.place.Root), &o) == nil && o.Key == t.key
}

func (t *Tree) letGo(ctx context.Context) error {
	s := t.store
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.drop(t.key)
	folder := filepath.Join(s.dir, ownersFolder)
	lock, err := lockFolder(ctx, folder)
	if err != nil {
		return ignoreAbsent(err)
	}
	defer func() { _ = lock.Unlock() }()
	if !t.held() {
		return nil
	}
	return errors.Join(os.Remove(s.path(ownersFolder, t.place.Root)), syncFile(os.Open(folder))) //nolint:gosec // the store's own
}

func (s *Store) owners() (all []owner, err error) {
	entries, err := os.ReadDir(filepath.Join(s.dir, ownersFolder))
	for _, entry := range entries {
		var o owner
		if strings.HasPrefix(entry.Name(), ".") { // a record that was never finished
			continue
		} else if err := load(filepath.Join(s.dir, ownersFolder, entry.Name()), &o); ignoreAbsent(err) != nil {
			return nil, err
		} else if err == nil {
			all = append(all, o)
		}
	}
	return all, err
}
