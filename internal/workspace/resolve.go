package workspace

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/scope"
)

// maxLinks is how many links Linux follows in one path.
const maxLinks = 40

// admit returns the real path of what a model names, if both that and the name pass a rule of the
// scope. With follow, a link at the path's end is followed too.
func (a *action) admit(given string, rule func(string) error, follow bool) (string, error) {
	name, err := scope.Clean(a.place.Root, given)
	if err == nil {
		err = rule(name)
	}
	if err != nil {
		return "", denied(event.CodeOutOfScope, err)
	}
	resolved, err := a.resolve(name, follow)
	if err != nil {
		return "", err
	}
	if err := rule(resolved); err != nil {
		return "", denied(event.CodeOutOfScope, fmt.Errorf("%s leads elsewhere: %w", name, err))
	}
	if a.aliasesDenied(resolved) {
		return "", denied(event.CodeOutOfScope, fmt.Errorf("%s is a hard link to a file in deny_paths", name))
	}
	return resolved, nil
}

// resolve returns a path with no link in it, spelt as the file system spells it. Its end need not exist.
func (d disk) resolve(name string, follow bool) (string, error) {
	outside := denied(event.CodeOutOfScope, fmt.Errorf("%s leads outside the workspace", name))
	at, rest := ".", strings.Split(name, "/")
	for links := 0; len(rest) > 0; {
		next := path.Join(at, rest[0])
		if rest = rest[1:]; next == ".." {
			return "", outside
		}
		info, err := d.root.Lstat(next)
		switch {
		case ignoreAbsent(err) != nil:
			return "", unreadable(name, err)
		case err != nil:
			at = next
		case info.Mode().Type() == fs.ModeSymlink && (follow || len(rest) > 0):
			target, err := d.root.Readlink(next)
			if err != nil {
				return "", unreadable(name, err)
			} else if links++; links > maxLinks {
				return "", failed("%s is a loop of links.", name)
			}
			if path.IsAbs(target) {
				inside, ok := strings.CutPrefix(target+"/", d.root.Name()+"/")
				if !ok {
					return "", outside
				}
				at, target = ".", inside
			}
			rest = append(strings.Split(target, "/"), rest...)
		default:
			at = d.spelling(next, info)
		}
	}
	return at, nil
}

// spelling returns the name under which a folder lists a file. Where letter case is ignored, one
// file would otherwise be journaled and counted under several names.
func (d disk) spelling(name string, info fs.FileInfo) string {
	above, base := path.Dir(name), path.Base(name)
	dir, err := d.root.Open(above)
	if err != nil {
		return name
	}
	defer func() { _ = dir.Close() }()
	listed, _ := dir.Readdirnames(-1) // what cannot be listed keeps its name
	if name == "." || slices.Contains(listed, base) {
		return name
	}
	for _, other := range listed {
		if scope.Fold(other) == scope.Fold(base) {
			if found, err := d.root.Lstat(path.Join(above, other)); err == nil && os.SameFile(info, found) {
				return path.Join(above, other)
			}
		}
	}
	return name
}
