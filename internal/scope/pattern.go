package scope

import (
	"errors"
	"path"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// CheckPattern returns the problem with a pattern of paths, or nil.
func CheckPattern(pattern string) error {
	switch {
	case strings.HasPrefix(pattern, "/") || strings.HasPrefix(pattern, "~") || slices.Contains(strings.Split(pattern, "/"), ".."):
		return errors.New(`a pattern stays inside the workspace, and is written from its root, as in "src/**"`)
	case strings.HasPrefix(pattern, "!"):
		return errors.New(`"!" does not negate here; put what is to be left out in deny_paths or read_only_paths`)
	case backslashSeparates(pattern):
		return errors.New(`folders are separated by "/"`)
	case !doublestar.ValidatePattern(pattern):
		return errors.New("a bracket or a brace is not closed")
	}
	return nil
}

// backslashSeparates tells `src\**` from an escape, as in `app/\[id\]/**`.
func backslashSeparates(pattern string) bool {
	return strings.Contains(strings.NewReplacer(`\[`, "", `\]`, "", `\{`, "", `\}`, "").Replace(pattern), `\`)
}

// patterns match a path if they match it or a folder above it.
type patterns struct {
	// rooted ones match from the workspace's root, and names match a last component at any depth.
	rooted, names []string
}

func rooted(written []string, spell func(string) string) patterns {
	var p patterns
	for _, pattern := range written {
		if pattern = path.Clean(spell(pattern)); pattern == "." {
			pattern = "**"
		}
		p.rooted = append(p.rooted, pattern)
	}
	return p
}

// anywhere reads patterns as .gitignore does: one with no folder in it matches at any depth.
func anywhere(written []string) patterns {
	var names, rest []string
	for _, pattern := range written {
		if name := strings.TrimPrefix(strings.TrimSuffix(pattern, "/"), "**/"); strings.Contains(name, "/") || name == "." {
			rest = append(rest, pattern)
		} else {
			names = append(names, fold(name))
		}
	}
	p := rooted(rest, fold)
	p.names = names
	return p
}

func (p patterns) match(name string) bool {
	for ; name != "."; name = path.Dir(name) {
		if p.matchItself(name) {
			return true
		}
	}
	return false
}

func (p patterns) matchItself(name string) bool {
	base := name[strings.LastIndexByte(name, '/')+1:]
	return slices.ContainsFunc(p.names, func(pattern string) bool { return doublestar.MatchUnvalidated(pattern, base) }) ||
		slices.ContainsFunc(p.rooted, func(pattern string) bool { return doublestar.MatchUnvalidated(pattern, name) })
}

// reach reports whether a rooted pattern could match something below a folder.
func (p patterns) reach(folder string) bool {
	steps := strings.Split(folder, "/")
	return slices.ContainsFunc(p.rooted, func(pattern string) bool {
		parts := strings.Split(pattern, "/")
		for i, step := range steps {
			// An alternative that spans folders cannot be followed step by step.
			if i == len(parts) || parts[i] == "**" || strings.Count(parts[i], "{") != strings.Count(parts[i], "}") {
				return true
			}
			if !doublestar.MatchUnvalidated(parts[i], step) {
				return false
			}
		}
		return true
	})
}

var metacharacters = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "]", `\]`, "{", `\{`, "}", `\}`)

func literally(paths []string) []string {
	escaped := make([]string, len(paths))
	for i, name := range paths {
		escaped[i] = "./" + metacharacters.Replace(name)
	}
	return escaped
}

// fold gives one spelling to the names that some file system takes for the same: macOS ignores
// letter case, the composition of accents and, on HFS+, invisible characters.
func fold(name string) string {
	if !strings.ContainsFunc(name, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return strings.ToLower(name)
	}
	visible := strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Cf, r) {
			return -1
		}
		return r
	}, name)
	return norm.NFC.String(cases.Fold().String(visible))
}
