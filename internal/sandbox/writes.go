package sandbox

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// changes gathers the differences between the workspace and a command's copy of it.
type changes struct {
	root, staged string
	hidden       pathSet
	writes       []Write
}

// original returns what the command saw at path before it ran, or nil.
// The caller knows that the folder above was a folder too, and no link.
func (c *changes) original(path string) fs.FileInfo {
	if c.hidden.covers(path) {
		return nil
	}
	info, err := os.Lstat(filepath.Join(c.root, path))
	if err != nil || !listable(info) {
		return nil
	}
	return info
}

// listable leaves out sockets, pipes and devices.
func listable(info fs.FileInfo) bool { return info.Mode().Type()&^(fs.ModeDir|fs.ModeSymlink) == 0 }

// plainMode leaves out set-user-ID and its like.
func plainMode(info fs.FileInfo) fs.FileMode { return info.Mode() & (fs.ModeType | fs.ModePerm) }

// put lists what is staged at path, unless it is the same as was, which may be nil.
func (c *changes) put(path string, now, was fs.FileInfo) error {
	staged := filepath.Join(c.staged, path)
	if now.Mode().Type() != fs.ModeSymlink {
		usable := now.Mode().Perm() | 0o400
		if now.IsDir() {
			usable |= 0o700
		}
		if usable != now.Mode()&^fs.ModeType {
			if err := os.Chmod(staged, usable); err != nil {
				return err
			}
		}
	}
	if was == nil || plainMode(was) != plainMode(now) || !sameContent(filepath.Join(c.root, path), staged, was, now) {
		c.writes = append(c.writes, Write{Path: path, Mode: plainMode(now), Staged: staged})
	}
	return nil
}

// sameContent compares two things of one kind. What cannot be read differs.
func sameContent(a, b string, infoA, infoB fs.FileInfo) bool {
	switch {
	case infoA.IsDir():
		return true
	case infoA.Size() != infoB.Size():
		return false
	case infoA.Mode().IsRegular():
		return sameBytes(a, b, infoA.Size())
	}
	targetA, errA := os.Readlink(a)
	targetB, errB := os.Readlink(b)
	return errors.Join(errA, errB) == nil && targetA == targetB
}

func sameBytes(a, b string, size int64) bool {
	var files [2]*os.File
	var chunks [2][]byte
	for i, path := range []string{a, b} {
		file, err := os.Open(path) //nolint:gosec // a regular file of the workspace, or its copy
		if err != nil {
			return false
		}
		defer file.Close() //nolint:errcheck // only read
		files[i], chunks[i] = file, make([]byte, min(size, 64<<10))
	}
	for size > 0 {
		n := min(size, int64(len(chunks[0])))
		_, errA := io.ReadFull(files[0], chunks[0][:n])
		_, errB := io.ReadFull(files[1], chunks[1][:n])
		if errA != nil || errB != nil || !bytes.Equal(chunks[0][:n], chunks[1][:n]) {
			return false
		}
		size -= n
	}
	return true
}

// remove lists path as deleted, with all that was visible in it, and reports whether it is gone.
// A folder that holds something hidden stays.
func (c *changes) remove(path string) (gone bool) {
	was := c.original(path)
	if was == nil || was.IsDir() && !c.empty(path, nil) {
		return false
	}
	c.writes = append(c.writes, Write{Path: path, Deleted: true, Mode: plainMode(was)})
	return true
}

// empty removes everything in dir but the names to keep, and reports whether all of that is gone.
func (c *changes) empty(dir string, keep map[string]bool) bool {
	entries, err := os.ReadDir(filepath.Join(c.root, dir))
	gone := err == nil
	for _, entry := range entries {
		if !keep[entry.Name()] && !c.remove(filepath.Join(dir, entry.Name())) {
			gone = false
		}
	}
	return gone
}

func (c *changes) sorted() []Write {
	slices.SortFunc(c.writes, func(a, b Write) int { return strings.Compare(a.Path, b.Path) })
	return c.writes
}
