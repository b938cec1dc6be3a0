// Package scope says which paths of a workspace an agent may read and write. It is pure, and so
// knows nothing of links: whoever touches the disk asks again about the path that a link leads to.
package scope

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"
)

// maxPathBytes is PATH_MAX on Linux.
const maxPathBytes = 4096

// harness lists what steers an agent or runs on the user's behalf. No manifest can make it writable.
var harness = []string{".git", ".agent", ".claude", "./harness.yaml", "AGENTS.md", "CLAUDE.md", ".cursorrules", "SKILL.md"}

// Rules are a scope as a manifest states it. Patterns have passed CheckPattern.
type Rules struct {
	Allowed, ReadOnly, Denied []string
	// Guides are paths, not patterns: the guides and the skills' folders. They may be read, and never written.
	Guides []string
	// MaxFiles bounds the files that a task leaves changed.
	MaxFiles int
}

// Scope is compiled rules. Its methods take paths from Clean, and are safe for concurrent use.
type Scope struct {
	rules                                  Rules
	writable, readable                     grant
	denied, hidden, frozen, protected, git ban
}

// New compiles rules. protected and hidden are paths: what may not be written, and what may not even be read.
func New(r Rules, protected, hidden []string) *Scope {
	return &Scope{
		rules:     r,
		writable:  newGrant(r.Allowed),
		readable:  newGrant(slices.Concat(r.Allowed, r.ReadOnly, literally(r.Guides))),
		denied:    anywhere(r.Denied),
		hidden:    rooted(literally(hidden)),
		frozen:    rooted(r.ReadOnly),
		protected: anywhere(slices.Concat(harness, literally(r.Guides), literally(protected))),
		git:       anywhere([]string{".git"}),
	}
}

// Clean turns a path as a model gives it into one from the root, with "/" between its parts and
// no "..". The root itself is ".".
func Clean(root, name string) (string, error) {
	switch {
	case name == "":
		return "", errors.New("the path is empty")
	case len(name) > maxPathBytes:
		return "", fmt.Errorf("the path is longer than %d bytes", maxPathBytes)
	case strings.ContainsFunc(name, unicode.IsControl):
		return "", errors.New("the path holds a control character")
	}
	clean := path.Clean(name)
	if clean == root {
		return ".", nil
	}
	if path.IsAbs(root) {
		clean = strings.TrimPrefix(clean, strings.TrimSuffix(root, "/")+"/")
	}
	if path.IsAbs(clean) || clean == ".." || strings.HasPrefix(clean, "../") || clean == "~" || strings.HasPrefix(clean, "~/") {
		return "", fmt.Errorf("%s is outside the workspace", name)
	}
	return clean, nil
}

// Denied reports whether a path, or a folder above it, is kept from the agent and its commands.
func (s *Scope) Denied(name string) bool { return s.denied.match(name) || s.hidden.match(name) }

// DeniedItself is Denied for a walk, which has already asked about the folders above.
func (s *Scope) DeniedItself(name string) bool {
	folded := Fold(name)
	return s.denied.matchItself(name, folded) || s.hidden.matchItself(name, folded)
}

// Protected reports whether a path may never be written, even where git ignores it.
func (s *Scope) Protected(name string) bool { return s.protected.match(name) || s.frozen.match(name) }

func (s *Scope) denial(name string) error {
	switch {
	case s.denied.match(name):
		return fmt.Errorf("%s is in deny_paths", name)
	case s.hidden.match(name):
		return fmt.Errorf("%s is Rein's own", name)
	}
	return nil
}

// Read returns why a file may not be read, or nil.
func (s *Scope) Read(name string) error {
	switch err := s.denial(name); {
	case err != nil:
		return err
	case s.git.match(name):
		return fmt.Errorf("%s is git's own", name)
	case !s.readable.match(name):
		return fmt.Errorf("%s is outside the paths that may be read: %s", name, list(slices.Concat(s.rules.Allowed, s.rules.ReadOnly)))
	}
	return nil
}

// List returns why a folder may not be listed, or nil. It may be if something in it could be read.
func (s *Scope) List(folder string) error {
	if folder == "." || !s.Denied(folder) && !s.git.match(folder) && s.readable.reach(folder) {
		return nil
	}
	return s.Read(folder)
}

// Write returns why a file may not be written or deleted, or nil.
func (s *Scope) Write(name string) error {
	switch err := s.denial(name); {
	case err != nil:
		return err
	case s.protected.match(name):
		return fmt.Errorf("%s belongs to git, the guides or the harness, and can never be written", name)
	case s.frozen.match(name):
		return fmt.Errorf("%s may only be read", name)
	case !s.writable.match(name):
		return fmt.Errorf("%s is outside allowed_paths: %s", name, list(s.rules.Allowed))
	}
	return nil
}

// WriteFolder returns why an empty folder may not be made or removed, or nil. It may be if something in it could be written.
func (s *Scope) WriteFolder(name string) error {
	if name != "." && !s.Denied(name) && !s.Protected(name) && s.writable.reach(name) {
		return nil
	}
	return s.Write(name)
}

// Count returns why a task may not leave that many files changed, or nil.
func (s *Scope) Count(files int) error {
	if files <= s.rules.MaxFiles {
		return nil
	}
	return fmt.Errorf("that would make %d changed files, and max_files_changed is %d", files, s.rules.MaxFiles)
}

func list(patterns []string) string {
	if len(patterns) == 0 {
		return "none"
	}
	return strings.Join(patterns, ", ")
}
