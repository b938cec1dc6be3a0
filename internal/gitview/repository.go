package gitview

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

// Repository is the user's repository. It is only ever read.
type Repository struct {
	// Top is the top of the working tree: the workspace, or a folder above it.
	Top string
	// Dir holds the working tree's HEAD and index, and Common the rest. They differ in a linked worktree.
	Dir, Common string
	// prefix is the workspace's path from Top with a slash after it, or empty.
	prefix string
}

// Find returns the repository that holds root, a path with no link in it, or nil. It starts no process.
func Find(root string) *Repository {
	for top := root; top != "/"; top = filepath.Dir(top) {
		dir := filepath.Join(top, ".git")
		if pointer, ok := strings.CutPrefix(firstLine(dir), "gitdir: "); ok {
			dir = from(top, pointer)
		}
		if firstLine(filepath.Join(dir, "HEAD")) != "" {
			prefix := strings.TrimPrefix(root+"/", top+"/")
			return &Repository{Top: top, Dir: dir, Common: from(dir, firstLine(filepath.Join(dir, "commondir"))), prefix: prefix}
		}
	}
	return nil
}

func firstLine(path string) string {
	line, _, _ := strings.Cut(content(path), "\n")
	return strings.TrimSuffix(line, "\r")
}

// content is empty for a file that cannot be read.
func content(path string) string {
	data, _ := os.ReadFile(path) //nolint:gosec // the repository's own files, and the view's
	return string(data)
}

func from(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

// stamp changes whenever the view would. Git replaces a file to change it, so size, time and inode tell.
func (r *Repository) stamp(rule string) string {
	const format = 1
	hash := sha256.New()
	_, _ = fmt.Fprintf(hash, "%d %q %q\n", format, r.prefix, rule)
	paths := []string{filepath.Join(os.Getenv("HOME"), ".gitconfig"), userFolder()}
	for dir, names := range [2]string{"HEAD index config.worktree reftable", "config packed-refs shallow reftable info/exclude info/attributes refs/heads refs/tags refs/remotes"} {
		for name := range strings.FieldsSeq(names) {
			paths = append(paths, filepath.Join([2]string{r.Dir, r.Common}[dir], name))
		}
	}
	for _, path := range paths {
		_ = filepath.WalkDir(path, func(path string, _ fs.DirEntry, _ error) error { //nolint:gosec // the user's own settings
			if info, err := os.Stat(path); err == nil && !info.IsDir() {
				_, _ = fmt.Fprintln(hash, path, info.Size(), info.ModTime().UnixNano(), info.Sys().(*syscall.Stat_t).Ino)
			}
			return nil
		})
	}
	return hex.EncodeToString(hash.Sum(nil))
}

// userFolder holds the user's own settings for git.
func userFolder() string {
	if config := os.Getenv("XDG_CONFIG_HOME"); config != "" {
		return filepath.Join(config, "git")
	}
	return filepath.Join(os.Getenv("HOME"), ".config", "git")
}

// program finds git, but never in the working tree, where an agent may have put one.
func (r *Repository) program() string {
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		dir, err := filepath.EvalSymlinks(dir)
		if err != nil || !filepath.IsAbs(dir) || strings.HasPrefix(dir+"/", r.Top+"/"+r.prefix) {
			continue
		}
		if path, err := exec.LookPath(filepath.Join(dir, "git")); err == nil {
			return path
		}
	}
	return ""
}
