package workspace

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"

	"golang.org/x/sync/errgroup"

	"github.com/rein-harness/rein/internal/event"
)

var (
	errNotEmpty = errors.New("the folder is not empty")
	errHeldBack = errors.New("not deleted, since a write failed")
)

// finish applies the pending intent, and records how that went. After a crash it runs again from
// the first step, so each step first looks at what is there.
func (c *checkpoint) finish(recovering bool) error {
	in := c.pending
	errs, modes := make([]error, len(in.Steps)), make([]fs.FileMode, len(in.Steps))
	var broken atomic.Bool
	apply := func(i int) {
		s := in.Steps[i]
		if s.After.Kind == absent && broken.Load() && !in.Restores { // it may be half of a move
			errs[i] = errHeldBack
		} else if modes[i], errs[i] = c.apply(i, recovering); errs[i] != nil && s.After.holdsData() {
			broken.Store(true)
		}
		c.store.between()
	}
	// Files are written side by side, and deleted so. Folders go one by one.
	var group errgroup.Group
	group.SetLimit(flushers)
	for i, s := range in.Steps {
		if i > 0 && (s.onlyFolder() || in.Steps[i-1].onlyFolder() || s.After.holdsData() != in.Steps[i-1].After.holdsData()) {
			_ = group.Wait()
		}
		group.Go(func() error { apply(i); return nil })
	}
	_ = group.Wait() // errs has the errors
	c.flushFolders(in.Steps)
	if err := c.append(record{Done: in.ended(errs, modes)}); err != nil {
		return err
	}
	c.store.between()
	return os.RemoveAll(filepath.Join(c.dir, stagedFolder))
}

// apply takes one step, and returns the mode that its file has now.
func (c *checkpoint) apply(i int, recovering bool) (fs.FileMode, error) {
	s := c.pending.Steps[i]
	name, temporary := path.Base(string(s.Path)), fmt.Sprintf(".rein-%s-%d", c.ID, i)
	dir, err := c.enter(path.Dir(string(s.Path)))
	if s.After.Kind == absent && errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	defer func() { _ = dir.Close() }()
	if recovering {
		_ = dir.Remove(temporary) // there may be none
	}
	now, err := copyOut(dir, name, io.Discard)
	switch {
	case err != nil:
		return 0, err
	case now.same(s.After):
		return s.After.Mode, nil
	case !now.same(s.Before) && recovering:
		// Someone changed it before or after the step. Either way a rollback leaves it, and keeps the backup.
		return s.After.Mode, nil
	case !now.same(s.Before):
		return 0, errChanged
	case s.After.Kind == absent:
		if err = dir.Remove(name); errors.Is(err, syscall.ENOTEMPTY) {
			err = errNotEmpty
		}
		return 0, err
	case s.After.Kind == folder:
		if err := dir.Mkdir(name, 0o777); err != nil {
			return 0, err
		}
		_, err := dress(dir, name, s.After)
		return s.After.Mode, err
	}
	mode, err := c.prepare(dir, temporary, s)
	if err == nil {
		c.store.between()
		err = dir.Rename(temporary, name)
	}
	if err != nil {
		_ = dir.Remove(temporary)
	}
	return mode, err
}

// prepare makes a step's file or link under another name. Renaming it writes through no link, hard or soft.
func (c *checkpoint) prepare(dir *os.Root, name string, s step) (fs.FileMode, error) {
	content := fromFile(filepath.Join(c.dir, stagedFolder, s.After.Sum))
	if c.pending.Restores {
		content = c.backup(s.After)
	}
	if s.After.Kind == link {
		var target strings.Builder
		if err := content.copyTo(&target, s.After.Sum); err != nil {
			return 0, err
		} else if err := dir.Symlink(target.String(), name); err != nil {
			return 0, err
		}
		return dress(dir, name, s.After)
	}
	f, err := dir.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return 0, err
	}
	defer func() { _ = f.Close() }()
	if err := content.copyTo(f, s.After.Sum); err != nil {
		return 0, err
	}
	mode, err := dress(dir, name, s.After)
	return mode, errors.Join(err, dir.Chtimes(name, s.Time, s.Time), f.Sync())
}

func (j *journal) backup(v version) source {
	return fromFile(filepath.Join(j.dir, originalsFolder, v.Sum))
}

// dress gives a new file its owner and mode, as far as the user and the file system allow, and returns the mode.
func dress(dir *os.Root, name string, v version) (fs.FileMode, error) {
	if len(v.Owner) == 2 && dir.Lchown(name, v.Owner[0], v.Owner[1]) != nil {
		_ = dir.Lchown(name, -1, v.Owner[1])
	}
	if v.Kind == link || v.Kind == folder && v.Mode == 0 {
		return v.Mode, nil
	}
	_ = dir.Chmod(name, v.Mode)
	info, err := dir.Lstat(name)
	if err != nil {
		return 0, err
	}
	return info.Mode() & modeBits, nil
}

func (c *checkpoint) flushFolders(steps []step) {
	flushed := map[string]bool{}
	for _, s := range steps {
		if name := path.Dir(string(s.Path)); !flushed[name] {
			flushed[name] = true
			_ = syncFile(c.root.OpenFile(name, os.O_RDONLY|syscall.O_DIRECTORY, 0)) // it may be gone, and not every file system flushes folders
		}
	}
}

// ended says how a commit went.
func (in *intent) ended(errs []error, modes []fs.FileMode) *done {
	d := &done{Skipped: map[int]bool{}, Modes: map[int]fs.FileMode{}}
	var problems []string
	unchanged := map[string]bool{}
	for i, s := range in.Steps {
		if errs[i] != nil {
			d.Skipped[i] = true
		} else if modes[i] != s.After.Mode {
			d.Modes[i] = modes[i]
		}
		if errs[i] != nil && !errors.Is(errs[i], errNotEmpty) {
			problems, unchanged[string(s.Path)] = append(problems, fmt.Sprintf("%s (%s)", s.Path, cause(errs[i]))), true
		}
	}
	if len(problems) > 0 && in.Outcome != nil {
		amended := *in.Outcome
		if amended.Status == event.OK {
			amended.Status = event.Failed
		}
		if !in.Ran {
			amended.Result = nil
		}
		amended.Reason = sentences(amended.Reason, "Could not change "+some(problems)+".")
		amended.Changes = slices.DeleteFunc(slices.Clone(amended.Changes), func(change event.Change) bool { return unchanged[change.Path] })
		d.Outcome = &amended
	}
	return d
}
