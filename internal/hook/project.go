package hook

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/manifest"
	"github.com/rein-harness/rein/internal/scope"
	"github.com/rein-harness/rein/internal/shell"
)

// Folders are absolute paths: the project's, the user's home, and Rein's data folder.
type Folders struct{ Root, Home, Data string }

// Project is the folder that Claude works in, under a manifest.
type Project struct {
	// disk is the whole file system, from "/".
	disk             fs.FS
	root, home, data string
	bounds           api.Bounds
	scope            *scope.Scope
}

// NewProject returns a project. disk is the whole file system, and must read links.
func NewProject(disk fs.FS, at Folders, b api.Bounds) (*Project, error) {
	root, err := locate(disk, "/", at.Root)
	data, bad := locate(disk, "/", at.Data)
	if inside, err := scope.Clean(root, data); err == nil {
		b.Hidden = append(slices.Clip(b.Hidden), inside)
	}
	rules := scope.Rules{Allowed: b.Allowed, ReadOnly: b.ReadOnly, Denied: b.Denied, Guides: b.Guides}
	return &Project{disk: disk, root: root, home: at.Home, data: data, bounds: b, scope: scope.New(rules, b.Protected, b.Hidden)}, errors.Join(err, bad)
}

// The limits of Linux.
const (
	maxLinks     = 40
	maxPathBytes = 4096
)

// locate returns where a path really leads from a folder. What it leads to need not exist.
func locate(disk fs.FS, folder, name string) (string, error) {
	switch {
	case name == "" || len(name) > maxPathBytes:
		return "", fmt.Errorf("a path has 1 to %d bytes", maxPathBytes)
	case strings.HasPrefix(name, "~") || name != strings.TrimSpace(name):
		return "", fmt.Errorf("write %q as an absolute path", name) // Claude's tools would rewrite it
	case !path.IsAbs(name):
		name = folder + "/" + name
	}
	actual, err := follow(disk, name)
	// After a link, ".." means one thing to the kernel and another to a program that tidies the path first.
	if tidied, _ := follow(disk, path.Clean(name)); err == nil && tidied != actual {
		return "", fmt.Errorf(`%s has ".." after a link`, name)
	}
	return actual, err
}

func follow(disk fs.FS, name string) (string, error) {
	actual, links := "/", 0
	for steps := strings.Split(name, "/"); len(steps) > 0; {
		next := path.Join(actual, steps[0])
		target, err := fs.ReadLink(disk, next[1:])
		if steps = steps[1:]; err != nil {
			actual = next
			continue
		}
		if links++; links > maxLinks || !utf8.ValidString(target) {
			return "", fmt.Errorf("the links in %s cannot be followed", name)
		}
		if steps = append(strings.Split(target, "/"), steps...); path.IsAbs(target) {
			actual = "/"
		}
	}
	return actual, nil
}

func within(folder, name string) bool { return strings.HasPrefix(name+"/", folder+"/") }

// judged returns the path that the gatekeeper is asked about: the real one, unless the name itself is
// forbidden, as a .env that is a link is. It is from the root, since the server's root may be elsewhere.
func (p *Project) judged(cwd, name string, writes bool) (string, error) {
	actual, err := locate(p.disk, cwd, name)
	if err != nil {
		return "", err
	} else if within(p.data, actual) {
		return "", fmt.Errorf("%s is in Rein's own data", name)
	}
	if !path.IsAbs(name) {
		name = cwd + "/" + name
	}
	// Each folder on the way may be reached through a link, the root too.
	for above, below := path.Clean(name), ""; above != "/"; above, below = path.Dir(above), path.Join(path.Base(above), below) {
		folder, _ := follow(p.disk, above)
		if named, err := scope.Clean(p.root, path.Join(folder, below)); err == nil && (p.scope.Denied(named) || writes && p.scope.Protected(named)) {
			return named, nil
		}
	}
	return filepath.Rel(p.root, actual)
}

// reached checks the words of a shell line where the gatekeeper cannot: from Claude's current folder, and through links.
func (p *Project) reached(c Call, cwd, line string) (Call, error) {
	segments, _ := shell.Segments(line) // the gatekeeper denies a line that cannot be read
	read, written := shell.Paths(segments)
	if len(written) > 0 && cwd != p.root {
		c.Hint = "A redirection is also judged as if from the project's root: go back there first."
	}
	for i, word := range slices.Concat(written, read) {
		if rest, ok := strings.CutPrefix(word, "~/"); ok {
			word = p.home + "/" + rest
		}
		writes := i < len(written)
		file, err := p.judged(cwd, word, writes)
		if actual, _ := locate(p.disk, cwd, word); err != nil && (writes || within(p.data, actual)) {
			return c, err
		} else if err != nil {
			continue // most words are not paths
		}
		if _, err = scope.Clean(p.root, file); err == nil {
			err = p.scope.Write(file)
		}
		switch {
		case err != nil && writes:
			c = propose(manifest.WriteFile, args{"path": file, "content": ""})
		case !outside(file) && p.scope.Denied(file):
			c = propose(manifest.ReadFile, args{"path": file})
		default:
			continue
		}
		c.Refusal = fmt.Sprintf("The command reaches a file that it may not: %v.", err)
		break
	}
	return c, nil
}

// outside reports whether a path from judged leaves the project.
func outside(file string) bool { return within("..", file) }
