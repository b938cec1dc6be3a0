// Package gitview makes the .git folder that a sandboxed command sees. It has the user's
// index and recent history, but not the content of denied files, nor remotes, hooks or the stash.
package gitview

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// Rule says which files a view withholds.
type Rule struct {
	// Denies takes a path from the workspace.
	Denies func(path string) bool
	// Key changes whenever Denies does. If it is empty, Denies is asked about every path each time.
	Key string
}

// The files of a stored view.
const (
	gitFolder    = "git"
	stampFile    = "stamp"
	verdictsFile = "verdicts" // each path that the rule was asked about, after a + or a -
	objectsFile  = "objects"  // the ids in the packs
)

// View puts a view of the repository at target, and reports false if git is not installed.
// It keeps the view in state, which is on target's disk, and renews it only when it must.
// The files at target are shared with that, so they must not be written.
func (r *Repository) View(ctx context.Context, rule Rule, state, target string) (bool, error) {
	program := r.program()
	if program == "" {
		return false, nil
	}
	if err := os.MkdirAll(state, 0o700); err != nil {
		return false, err
	}
	lock := flock.New(filepath.Join(state, "lock"))
	if _, err := lock.TryLockContext(ctx, 10*time.Millisecond); err != nil {
		return false, err
	}
	defer lock.Close() //nolint:errcheck // nothing was written

	current, stamp := filepath.Join(state, "current"), r.stamp(rule.Key)
	if content(filepath.Join(current, stampFile)) != stamp || rule.Key == "" && !agrees(rule, current) {
		if err := r.renew(ctx, program, rule, current, stamp); err != nil {
			return false, fmt.Errorf("read the git repository at %s: %w", r.Top, err)
		}
	}
	return true, linkTree(filepath.Join(current, gitFolder), target)
}

// agrees reports whether rule still says what it did when the stored view was made.
func agrees(rule Rule, stored string) bool {
	for _, verdict := range records(content(filepath.Join(stored, verdictsFile)), "\x00") {
		if rule.Denies(verdict[1:]) != (verdict[0] == '-') {
			return false
		}
	}
	return true
}

func (r *Repository) renew(ctx context.Context, program string, rule Rule, current, stamp string) error {
	// The name is new each time, since the git of a killed Rein may still be writing to the last.
	left, _ := os.ReadDir(filepath.Dir(current))
	for _, entry := range left {
		if strings.HasPrefix(entry.Name(), "next") {
			_ = os.RemoveAll(filepath.Join(filepath.Dir(current), entry.Name()))
		}
	}
	next, err := os.MkdirTemp(filepath.Dir(current), "next")
	if err != nil {
		return err
	}
	m := &maker{Repository: r, rule: rule, dir: filepath.Join(next, gitFolder), verdicts: map[string]bool{}}
	empty := filepath.Join(next, "empty")
	m.user, m.view = r.reading(ctx, program, empty), r.making(ctx, program, m.dir, empty)
	for _, dir := range []string{empty, m.dir + "/objects/pack", m.dir + "/refs", m.dir + "/info"} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
	}
	if err := m.make(current); err != nil {
		return err
	}
	var verdicts strings.Builder
	for path, denied := range m.verdicts {
		verdicts.WriteString(map[bool]string{false: "+", true: "-"}[denied] + path + "\x00")
	}
	if err := errors.Join(m.write("../"+verdictsFile, verdicts.String()), m.write("../"+stampFile, stamp)); err != nil {
		return err
	}
	// A crash in between must not leave a stamp on half a view.
	if err := errors.Join(os.RemoveAll(filepath.Join(current, stampFile)), os.RemoveAll(current)); err != nil {
		return err
	}
	return os.Rename(next, current)
}

// maker makes one view.
type maker struct {
	*Repository
	rule       Rule
	user, view git
	// dir is the view's .git folder.
	dir      string
	verdicts map[string]bool
	// unstaged are the entries of the user's index that the view's does not have.
	unstaged []entry
}

func (m *maker) make(previous string) error {
	if err := m.writeSettings(); err != nil {
		return err
	}
	h, err := m.readHistory()
	if err != nil {
		return err
	}
	index, err := m.writeIndex(h.files)
	if err != nil {
		return err
	}
	replacements, err := m.writeObjects(h, index, previous)
	if err != nil {
		return err
	}
	return m.writeRefs(h, replacements)
}

// sight is how much a command sees of a path.
type sight int

const (
	visible sight = iota
	outside       // in the repository, but not in the workspace
	denied
)

func (m *maker) sight(path string) sight {
	path, inside := strings.CutPrefix(path, m.prefix)
	if !inside {
		return outside
	}
	verdict, known := m.verdicts[path]
	if !known {
		verdict = m.rule.Denies(path)
		m.verdicts[path] = verdict
	}
	if verdict {
		return denied
	}
	return visible
}

func (m *maker) write(name, text string) error {
	return os.WriteFile(filepath.Join(m.dir, name), []byte(text), 0o600) //nolint:gosec // in Rein's private folder
}

// linkTree copies a folder by hard links, so that the copy outlasts the next renewal.
func linkTree(from, to string) error {
	return filepath.WalkDir(from, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		target := to + path[len(from):]
		if entry.IsDir() {
			return os.MkdirAll(target, 0o700) //nolint:gosec // in Rein's private folder
		}
		return os.Link(path, target) //nolint:gosec // as above
	})
}
