package scope

import (
	"errors"
	"path"
	"regexp"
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
	case pattern == "":
		return errors.New("the pattern is empty")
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

// grant is patterns that permit. They match from the root, in the letter case given.
type grant []string

// newGrant lets a pattern that names a folder stand for all that is in it. One that ends in a
// wildcard does not, or "src/*.go" would admit "src/a.go/run.sh".
func newGrant(written []string) (g grant) {
	for _, pattern := range written {
		clean := tidy(norm.NFC.String(pattern))
		if last := escapes.ReplaceAllString(path.Base(clean), ""); strings.HasSuffix(pattern, "/") && last != "**" {
			clean += "/*/**"
		} else if !strings.ContainsAny(last, "*?") {
			clean += "/**"
		}
		g = append(g, clean)
	}
	return g
}

var escapes = regexp.MustCompile(`\\.`)

func tidy(pattern string) string {
	if pattern = path.Clean(pattern); pattern == "." {
		return "**"
	}
	return pattern
}

func (g grant) match(name string) bool { return name != "." && matchAny(g, norm.NFC.String(name)) }

// reach reports whether something below a folder could match.
func (g grant) reach(folder string) bool {
	steps := strings.Split(norm.NFC.String(folder), "/")
	return slices.ContainsFunc(g, func(pattern string) bool {
		parts := strings.Split(pattern, "/")
		for i, step := range steps {
			// An alternative that spans folders cannot be followed step by step.
			if bare := escapes.ReplaceAllString(parts[i], ""); strings.Contains(bare, "**") || strings.Count(bare, "{") != strings.Count(bare, "}") {
				return true
			}
			if i == len(parts)-1 || !doublestar.MatchUnvalidated(parts[i], step) {
				return false
			}
		}
		return true
	})
}

// ban is patterns that forbid. They match a path or a folder above it, in any spelling.
type ban struct {
	// Folding can undo a match of "?" or "[^a-z]", so patterns with those are tried as written too.
	folded, exact patterns
}

// patterns that are rooted match from the workspace's root, and names match a last component at any depth.
type patterns struct{ rooted, names []string }

func (b *ban) add(pattern string, asName bool) {
	if b.folded.add(Fold(pattern), asName); strings.ContainsAny(pattern, "?[") {
		b.exact.add(pattern, asName)
	}
}

func (p *patterns) add(pattern string, asName bool) {
	if asName {
		p.names = append(p.names, pattern)
	} else {
		p.rooted = append(p.rooted, tidy(pattern))
	}
}

func rooted(written []string) (b ban) {
	for _, pattern := range written {
		b.add(pattern, false)
	}
	return b
}

// anywhere reads patterns as .gitignore does: one with no folder in it matches at any depth.
func anywhere(written []string) (b ban) {
	for _, pattern := range written {
		if name := strings.TrimPrefix(strings.TrimSuffix(pattern, "/"), "**/"); strings.Contains(name, "/") || name == "." {
			b.add(pattern, false)
		} else {
			b.add(name, true)
		}
	}
	return b
}

func (b ban) match(name string) bool { return b.folded.match(Fold(name)) || b.exact.match(name) }

func (b ban) matchItself(name, folded string) bool {
	return b.folded.matchItself(folded) || b.exact.matchItself(name)
}

func (p patterns) match(name string) bool {
	if name == "." {
		return false
	}
	for end := len(name); end > 0; end = strings.LastIndexByte(name[:end], '/') {
		if p.matchItself(name[:end]) {
			return true
		}
	}
	return false
}

func (p patterns) matchItself(name string) bool {
	return matchAny(p.names, name[strings.LastIndexByte(name, '/')+1:]) || matchAny(p.rooted, name)
}

func matchAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		// A walk asks about every file, and most fail at the first letter.
		if pattern != "" && name != "" && pattern[0] != name[0] && strings.IndexByte(`*?[{\`, pattern[0]) < 0 {
			return false
		}
		return doublestar.MatchUnvalidated(pattern, name)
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

// Fold gives one spelling to the names that some file system takes for the same: macOS ignores
// letter case, the composition of accents and, on HFS+, invisible characters.
func Fold(name string) string {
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
