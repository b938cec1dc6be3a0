package workspace

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sync/errgroup"
)

// walk reads folders side by side, and returns in order the paths that visit takes. visit is called
// from several goroutines, and says too whether to enter a folder. It follows no link.
func (t *Tree) walk(ctx context.Context, start string, visit func(name string, entry fs.DirEntry) (take, enter bool)) (taken, unlisted []string) {
	var mu sync.Mutex
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	var read func(dir string)
	read = func(dir string) {
		entries, err := readFolder(filepath.Join(t.place.Root, dir))
		prefix := dir + "/"
		if dir == "." {
			prefix = ""
		}
		var names []string
		for _, entry := range entries {
			name := prefix + entry.Name()
			take, enter := visit(name, entry)
			if take {
				names = append(names, name)
			}
			if enter && entry.IsDir() && ctx.Err() == nil && !group.TryGo(func() error { read(name); return nil }) {
				read(name)
			}
		}
		mu.Lock()
		defer mu.Unlock()
		if taken = append(taken, names...); ignoreAbsent(err) != nil {
			unlisted = append(unlisted, dir)
		}
	}
	read(start)
	_ = group.Wait() // no reader fails
	slices.Sort(taken)
	return taken, unlisted
}

// readFolder is os.ReadDir without the sorting.
func readFolder(name string) ([]fs.DirEntry, error) {
	dir, err := os.OpenFile(name, os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW, 0) //nolint:gosec // found by the walk
	if err != nil {
		return nil, err
	}
	defer func() { _ = dir.Close() }()
	return dir.ReadDir(-1)
}

// deniedPaths finds what is denied. A folder that cannot be listed may hold anything, so it counts too.
func (t *Tree) deniedPaths(ctx context.Context, met func(name string)) []string {
	taken, unlisted := t.walk(ctx, ".", func(name string, entry fs.DirEntry) (take, enter bool) {
		met(name)
		take = t.scope.DeniedItself(name)
		return take, !take && entry.Name() != ".git"
	})
	return append(taken, unlisted...)
}

// survey lists what a command must not see, which is what is denied under any of its names, and all that is there.
func (t *Tree) survey(ctx context.Context) (hidden, present []string) {
	var mu sync.Mutex
	var nested []string
	hidden = t.deniedPaths(ctx, func(name string) {
		mu.Lock()
		defer mu.Unlock()
		// The sandbox guards the root's repository. Another's settings may hold credentials.
		if present = append(present, name); strings.HasSuffix(name, "/.git") {
			nested = append(nested, name)
		}
	})
	linked := t.linkedAmong(hidden)
	if hidden = append(hidden, nested...); len(linked) == 0 {
		return hidden, present
	}
	aliases, _ := t.walk(ctx, ".", func(name string, entry fs.DirEntry) (take, enter bool) {
		if t.scope.DeniedItself(name) {
			return false, false
		}
		id, shared := t.inode(name)
		return shared && linked[id], entry.Name() != ".git"
	})
	return append(hidden, aliases...), present
}

type inode struct{ device, number uint64 }

// inode identifies a file, and says whether it has more than one name.
func (t *Tree) inode(name string) (id inode, shared bool) {
	info, err := os.Lstat(filepath.Join(t.place.Root, name))
	if err != nil || !info.Mode().IsRegular() {
		return inode{}, false
	}
	stat := info.Sys().(*syscall.Stat_t)
	return inode{uint64(stat.Dev), stat.Ino}, stat.Nlink > 1 //nolint:unconvert // narrower on macOS
}

// linkedAmong returns the files at or below some paths that have more than one name.
func (t *Tree) linkedAmong(paths []string) map[inode]bool {
	linked := map[inode]bool{}
	for _, start := range paths {
		below, _ := t.walk(context.Background(), start, func(_ string, entry fs.DirEntry) (take, enter bool) { return !entry.IsDir(), true })
		for _, name := range append(below, start) {
			if id, shared := t.inode(name); shared {
				linked[id] = true
			}
		}
	}
	return linked
}

// aliasesDenied reports whether a file is a denied one under another name.
func (a *action) aliasesDenied(name string) bool {
	id, shared := a.inode(name)
	return shared && a.linked()[id]
}
