package workspace

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/sandbox"
)

// caches are what tools leave behind unasked, and nobody misses.
var caches = map[string]bool{
	"__pycache__": true, ".pytest_cache": true, ".mypy_cache": true, ".ruff_cache": true, ".hypothesis": true, ".tox": true, ".nox": true,
	".coverage": true, ".nyc_output": true, ".eslintcache": true, ".stylelintcache": true, ".parcel-cache": true, ".turbo": true,
	".gradle": true, ".DS_Store": true,
}

func inCache(name string) bool {
	return strings.Contains("/"+name+"/", "/node_modules/.cache/") || strings.Contains("/"+name+"/", "/node_modules/.vite/") ||
		slices.ContainsFunc(strings.Split(name, "/"), func(part string) bool { return caches[part] })
}

// noise reports whether a write is never kept, and never worth a word.
func noise(w sandbox.Write) bool {
	// Python takes bytecode for current if the source has the same size and second, as it can after a quick fix.
	stale := !w.Deleted && strings.Contains("/"+w.Path+"/", "/__pycache__/")
	// git refreshes its index even when it only reads.
	return stale || w.Path == ".git" && w.Mode.IsDir() || w.Path == ".git/index"
}

// write is one path that a command changed in its private view.
type write struct {
	step
	// holder is set for a folder that has other writes in it, and shares their fate.
	holder bool
	// raced is set if someone else changed the real file while the command ran.
	raced bool
	// hidden is set if the command could not see what is really there.
	hidden bool
}

func (w write) name() string { return string(w.Path) }

// compare sets a command's writes against the real tree, and leaves out those that change nothing.
func (t *Tree) compare(d disk, r *ran) (all []write) {
	hidden, present := setOf(r.hidden), sync.OnceValue(func() map[string]bool { return setOf(r.present) })
	holders := map[string]bool{}
	for _, staged := range r.Writes {
		addFolders(holders, staged.Path)
	}
	for _, staged := range r.Writes {
		w := write{step: step{Path: filename(staged.Path)}}
		if noise(staged) {
			continue
		}
		for at := staged.Path; at != "." && !w.hidden; at = path.Dir(at) {
			w.hidden = hidden[at] || t.scope.DeniedItself(at)
		}
		var unread error
		// What is hidden is not compared, or a command could learn its content by guessing.
		if !w.hidden {
			w.Before, unread = d.look(staged.Path)
		}
		if err := w.load(staged); err != nil || unread != nil {
			w.raced = true
		} else if w.After.same(w.Before) {
			continue
		} else if w.Before.holdsData() {
			now, err := t.stamp(staged.Path)
			w.raced = err != nil || now.since(r.Began)
		} else {
			w.raced = w.Before.Kind == absent && w.After.holdsData() && present()[staged.Path]
		}
		w.holder = holders[staged.Path] && w.onlyFolder()
		all = append(all, w)
	}
	return all
}

func setOf(names []string) map[string]bool {
	set := make(map[string]bool, len(names))
	for _, name := range names {
		set[name] = true
	}
	return set
}

// addFolders adds to a set the folders above a path.
func addFolders(set map[string]bool, name string) {
	for above := path.Dir(name); !set[above]; above = path.Dir(above) {
		set[above] = true
	}
}

// load fills in what a command left at the path.
func (w *write) load(staged sandbox.Write) (err error) {
	switch {
	case staged.Deleted:
		return nil
	case staged.Mode.IsDir():
		w.After = version{Kind: folder, Mode: staged.Mode.Perm() | 0o700} // or else a rollback could not empty it
		return nil
	}
	info, err := os.Lstat(staged.Staged)
	if err != nil {
		return err
	}
	w.content, w.Time = fromFile(staged.Staged), info.ModTime()
	w.After, err = w.content(io.Discard)
	w.After.Mode, w.After.Owner = staged.Mode.Perm()|0o400, w.Before.Owner // what cannot be read cannot be rolled back
	return err
}

// escapes returns why a link may not be kept, or nil.
func (c *checkpoint) escapes(w write) error {
	raw, _, err := w.content.read(maxFileBytes)
	target, name := string(raw), w.name()
	if err != nil {
		return err
	}
	outside := fmt.Errorf("%s is a link to %s, which is outside the scope", name, target)
	// A ".." after a name goes up from wherever that name leads, which a later change can alter.
	if rest := strings.TrimLeft(target, "./"); slices.Contains(strings.Split(rest, "/"), "..") {
		return outside
	}
	if inside, ok := strings.CutPrefix(target, c.place.Root+"/"); ok {
		target = path.Clean(inside)
	} else if !path.IsAbs(target) {
		target = path.Join(path.Dir(name), target)
	}
	if path.IsAbs(target) || within(target, "..") || c.scope.Read(target) != nil {
		return outside
	}
	if resolved, err := c.resolve(target, true); err != nil || c.scope.Read(resolved) != nil {
		return outside
	}
	return nil
}

// withoutJournal judges the writes of an agent that only runs commands beside the files. None is kept.
func (a *action) withoutJournal(r *ran, may rights) *sorted {
	var names []string
	for _, w := range a.compare(a.disk, r) {
		if !w.holder && !inCache(w.name()) {
			names = append(names, w.name())
		}
	}
	s := &sorted{}
	if len(names) > 0 && may.write {
		s.refuse(event.CodeOutOfScope, errors.New("the command wrote "+some(names)+", which was discarded: a tool that writes in the workspace needs scope.allowed_paths"))
	} else {
		s.dropped(names)
	}
	return s
}
