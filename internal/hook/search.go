package hook

import (
	"cmp"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/rein-harness/rein/internal/manifest"
)

// maxNamed is how many forbidden files and folders a refusal names.
const maxNamed = 20

// search maps Grep, which reads every file below a folder. Even a count of matches tells what a file
// holds, and output that is filtered afterwards leaks if the hook then fails. So it is refused
// while it could open one file that may not be read.
func (p *Project) search(e *Event, in input) (Call, error) {
	target, err := p.judged(e.Cwd, cmp.Or(in.Path, "."), false)
	if err != nil {
		return Call{}, err
	}
	c := propose(manifest.Search, args{"path": target, "pattern": in.Pattern, "glob": in.Glob, "ignore_case": in.Fold})
	if p.standsFor(manifest.ReadFile, manifest.Search) {
		c = propose(manifest.ReadFile, args{"path": target + "/"})
	}
	if listable := !outside(target) && p.scope.List(target) == nil; e.Name != before || !p.bounds.Tools[c.Act.Tool] || !listable {
		return c, nil
	}
	first, names, err := p.forbidden(target, filterOf(in.Glob))
	if err != nil || first == "" {
		return c, err
	}
	c = propose(manifest.ReadFile, args{"path": strings.ToValidUTF8(first, "\uFFFD")})
	c.Refusal = fmt.Sprintf("The search would open a file that it may not: %v.", p.scope.Read(first))
	c.Hint = fmt.Sprintf("Search a narrower folder, or set glob to %q.", strings.TrimSpace(in.Glob+" !"+strings.Join(names, " !")))
	return c, nil
}

// forbidden returns the first file that a search would open and may not, and the names that it must leave out.
// Ignore files are not relied on, since the agent can write them.
func (p *Project) forbidden(target string, f filter) (first string, names []string, err error) {
	project, err := fs.Sub(p.disk, cmp.Or(p.root[1:], "."))
	if err != nil {
		return "", nil, err
	}
	found := ""
	err = fs.WalkDir(project, target, func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || entry.Type() == fs.ModeSymlink:
			return nil //nolint:nilerr // the search cannot read it either, and follows no link
		case name != target && !f.opens(entry) || found != "" && within(found, name):
			if entry.IsDir() {
				return fs.SkipDir
			}
		case !entry.IsDir() && p.scope.Read(name) != nil:
			for first, found = cmp.Or(first, name), name; p.scope.List(path.Dir(found)) != nil; {
				found = path.Dir(found)
			}
			if spelt := unusual.ReplaceAllString(path.Base(found), "*"); !slices.Contains(names, spelt) {
				names = append(names, spelt)
			}
			if len(names) == maxNamed {
				return fs.SkipAll
			}
		}
		return nil
	})
	return first, names, err
}

// filter is ripgrep's globs, of which the last that matches decides. Each is for a file's own name.
type filter []string

var (
	// Only of such globs is it sure what ripgrep makes.
	inclusion = regexp.MustCompile(`^([\w*.-]+/)*([\w*.-]*(\{[\w*.-]+(,[\w*.-]+)+\})?[\w*.-]*)$`)
	exclusion = regexp.MustCompile(`^![\w*.-]+$`)
	unusual   = regexp.MustCompile(`[^\w.-]+`)
)

// filterOf reads Grep's glob, and errs toward opening more.
func filterOf(glob string) filter {
	f := filter{"!.git"}
	for field := range strings.SplitSeq(glob, " ") {
		patterns := []string{field}
		if !strings.Contains(field, "{") {
			patterns = strings.FieldsFunc(field, func(r rune) bool { return r == ',' })
		}
		for _, pattern := range patterns {
			if m := inclusion.FindStringSubmatch(pattern); m != nil && m[2] != "" {
				f = append(f, m[2])
			} else if exclusion.MatchString(pattern) {
				f = append(f, pattern)
			} else {
				f = append(f, "*")
			}
		}
	}
	return f
}

func (f filter) opens(entry fs.DirEntry) bool {
	for _, pattern := range slices.Backward(f) {
		if name, excludes := strings.CutPrefix(pattern, "!"); doublestar.MatchUnvalidated(name, entry.Name()) {
			return !excludes
		}
	}
	return entry.IsDir() || !slices.ContainsFunc(f, func(pattern string) bool { return pattern[0] != '!' })
}
