package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/rein-harness/rein/internal/seatbelt"
)

func clone(from, to string) error {
	if err := unix.Clonefile(from, to, unix.CLONE_NOFOLLOW); err != nil {
		return fmt.Errorf("clone %s: %w (the workspace and Rein's data folder must be on one APFS volume)", from, err)
	}
	return nil
}

// top is the top of the working tree, or else the workspace.
func (j *job) top() string {
	if j.repository != nil {
		return j.repository.Top
	}
	return j.root
}

// copyOfTop is where the clone has the top of the working tree, under its own name.
func (j *job) copyOfTop(dir string) string { return filepath.Join(dir, "tree", filepath.Base(j.top())) }

// furnish makes the command's private places in dir.
func (j *job) furnish(ctx context.Context, dir string) (rooms, *replica, error) {
	top := j.copyOfTop(dir)
	r := rooms{workspace: top + strings.TrimPrefix(j.root, j.top()), home: dir + "/home", tmp: dir + "/tmp", goCache: j.goCache()}
	staged, err := newReplica(j.root, r.workspace, j.hidden, clone)
	if err != nil {
		return r, nil, err
	}
	if !j.warming {
		r.goCache = dir + "/go-build"
		err = clone(j.goCache(), r.goCache)
	}
	_, errGit := j.viewGit(ctx, filepath.Join(top, ".git"))
	err = errors.Join(err, errGit, os.Mkdir(r.tmp, 0o700), os.Mkdir(r.home, 0o700), os.WriteFile(r.home+"/.gitconfig", []byte(gitSettings), 0o600))
	// Tools look in the home folder and above the workspace, so links lead from there to what they may read.
	for _, path := range slices.Concat(j.tools.read, j.tools.stores, j.tools.asked) {
		for original, copied := range map[string]string{j.home: r.home, j.top(): top} {
			if at := copied + strings.TrimPrefix(path, original); within(original, path) && !linked(at, dir) {
				err = errors.Join(err, os.MkdirAll(filepath.Dir(at), 0o700), os.Symlink(path, at))
			}
		}
	}
	return r, staged, err
}

// linked reports whether something is at path already, or a link is above it in dir.
func linked(path, dir string) bool {
	for above := path; above != dir; above = filepath.Dir(above) {
		if info, err := os.Lstat(above); err == nil && (above == path || !info.IsDir()) {
			return true
		}
	}
	return false
}

// rules say what the command may read and write.
func (j *job) rules(dir string, r rooms) (rules []seatbelt.Rule) {
	give := func(access seatbelt.Access, paths ...string) {
		for _, path := range paths {
			rules = append(rules, seatbelt.Rule{Path: path, Access: access})
		}
	}
	// The workspace itself can be read too, since a virtual environment names it by its real path.
	give(seatbelt.Read, slices.Concat(j.tools.read, j.tools.stores, j.tools.asked, []string{j.root, dir + "/tree", j.copyOfTop(dir) + "/.git"})...)
	give(seatbelt.Write, r.workspace, r.home, r.tmp, r.goCache)
	give(seatbelt.None, slices.Concat(j.secret, j.tools.masked)...)
	for _, path := range j.hidden.tops() {
		give(seatbelt.None, filepath.Join(j.root, path))
	}
	return rules
}

// beyond returns the limits for dir that leave out what is there now.
func (l limits) beyond(dir string) limits {
	size, files, _ := footprint(dir)
	l.disk, l.files = l.disk+size, l.files+files
	return l
}
