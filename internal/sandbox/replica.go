package sandbox

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

// replica is a whole copy of the workspace, for a system that has no overlays.
type replica struct {
	changes
	// made says how each path stood when the copy was made.
	made map[string]standing
}

// standing changes with every write, and a command cannot set it back.
type standing struct {
	inode   uint64
	changed int64
	size    int64
}

func standingOf(path string) standing {
	var stat unix.Stat_t
	_ = unix.Lstat(path, &stat)
	return standing{stat.Ino, stat.Ctim.Nano(), stat.Size}
}

// newReplica copies root to staged, without its hidden paths. clone copies a file, a link or a whole folder.
func newReplica(root, staged string, hidden pathSet, clone func(from, to string) error) (*replica, error) {
	r := &replica{changes{root: root, staged: staged, hidden: hidden}, map[string]standing{}}
	mixed := pathSet{".": true}
	for path := range hidden {
		for dir := filepath.Dir(path); dir != "."; dir = filepath.Dir(dir) {
			mixed[dir] = true
		}
	}
	if err := r.copy(".", mixed, clone); err != nil {
		return nil, err
	}
	return r, filepath.WalkDir(staged, func(path string, _ fs.DirEntry, err error) error {
		if path != staged {
			r.made[path[len(staged)+1:]] = standingOf(path)
		}
		return err
	})
}

// copy copies a path. The mixed folders hold something hidden, and go entry by entry.
func (r *replica) copy(path string, mixed pathSet, clone func(from, to string) error) error {
	from, to, info := filepath.Join(r.root, path), filepath.Join(r.staged, path), r.original(path)
	if info == nil {
		return nil
	}
	if !mixed[path] || !info.IsDir() {
		return clone(from, to)
	}
	entries, err := os.ReadDir(from)
	err = errors.Join(err, os.MkdirAll(to, 0o700))
	for _, entry := range entries {
		err = errors.Join(err, r.copy(filepath.Join(path, entry.Name()), mixed, clone))
	}
	return errors.Join(err, os.Chmod(to, info.Mode().Perm()))
}

// compare lists what the command changed. What the user changed in the workspace meanwhile is not among that.
func (r *replica) compare() error {
	present := pathSet{}
	if err := r.compareFolder(".", present); err != nil {
		return err
	}
	for path := range r.made {
		if !present[path] {
			if was := r.original(path); was != nil && !r.holdsMore(path, was) {
				r.writes = append(r.writes, Write{Path: path, Deleted: true, Mode: plainMode(was)})
			}
		}
	}
	return nil
}

func (r *replica) compareFolder(dir string, present pathSet) error {
	entries, err := os.ReadDir(filepath.Join(r.staged, dir))
	if err != nil {
		return err
	}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		now, err := entry.Info()
		if err != nil {
			return err
		}
		if path == ".git" || !listable(now) {
			continue
		}
		present[path] = true
		if before, copied := r.made[path]; !copied {
			err = r.put(path, now, nil)
		} else if before != standingOf(filepath.Join(r.staged, path)) {
			err = r.put(path, now, r.original(path))
		}
		if err == nil && now.IsDir() {
			err = r.compareFolder(path, present)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// holdsMore reports whether a folder of the workspace holds anything that the command never saw.
func (r *replica) holdsMore(path string, info fs.FileInfo) bool {
	if !info.IsDir() {
		return false
	}
	entries, _ := os.ReadDir(filepath.Join(r.root, path))
	return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
		below := filepath.Join(path, entry.Name())
		_, copied := r.made[below]
		was := r.original(below)
		return !copied || was == nil || r.holdsMore(below, was)
	})
}
