package guide

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/rein-harness/rein/internal/scope"
)

// foreign folders hold other people's words, which must not outrank the user's.
var foreign = []string{".git", "node_modules", "vendor", "site-packages"}

// personal matches the way to a user's own skills, which projects often have git ignore.
var personal = regexp.MustCompile(`^\.(agents?|claude)(/skills(/[^/]+)?)?$`)

type workspace struct {
	root  *os.Root
	rules *scope.Scope
	found []string
}

// walk finds the guides and skills in a folder and below it. It follows no link, and needs no git.
func (w *workspace) walk(ctx context.Context, folder string, ignores []ignore) error {
	entries, _ := os.ReadDir(filepath.Join(w.root.Name(), folder)) // what the user cannot list, the agent cannot either
	if slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == ".gitignore" && e.Type().IsRegular() }) {
		text, _ := w.text(path.Join(folder, ".gitignore")) // one that cannot be read ignores nothing
		ignores = append(slices.Clip(ignores), parseIgnores(folder, text)...)
	}
	for _, entry := range entries {
		if !entry.IsDir() && !sought(folder, entry.Name()) {
			continue
		}
		name, err := scope.Clean("", path.Join(folder, entry.Name()))
		switch {
		case err != nil || w.rules.DeniedItself(name) || name != strings.ToValidUTF8(name, ""):
		case !entry.IsDir():
			if w.found = append(w.found, name); len(w.found) > MaxFiles {
				return fmt.Errorf("the workspace has more than %d guides and skills: put the folders that the agent does not need in deny_paths", MaxFiles)
			}
		case !slices.Contains(foreign, entry.Name()) && (!ignored(ignores, name) || personal.MatchString(name)):
			if err := w.walk(ctx, name, ignores); err != nil {
				return err
			}
		}
	}
	return ctx.Err()
}

// ignore is one line of a .gitignore, as it bears on folders.
type ignore struct {
	// prefix is the file's own folder, with a slash, or empty for the root.
	prefix, pattern   string
	anchored, negated bool
}

var braces = strings.NewReplacer("{", `\{`, "}", `\}`)

func parseIgnores(folder, text string) (all []ignore) {
	for line := range strings.Lines(text) {
		line = strings.TrimRight(line, " \n")
		if line == "" || line[0] == '#' {
			continue
		}
		rule := ignore{prefix: strings.TrimPrefix(folder+"/", "./")}
		line, rule.negated = strings.CutPrefix(line, "!")
		line = strings.TrimSuffix(line, "/")
		// To git, "a/**" is what is inside a, and not a itself.
		if strings.HasSuffix(line, "/**") {
			line += "/*"
		}
		rule.pattern, rule.anchored = braces.Replace(strings.TrimPrefix(line, "/")), strings.Contains(line, "/")
		if doublestar.ValidatePattern(rule.pattern) {
			all = append(all, rule)
		}
	}
	return all
}

func ignored(rules []ignore, folder string) bool {
	base := path.Base(folder)
	for _, rule := range slices.Backward(rules) {
		name := base
		if rule.anchored {
			name = folder[len(rule.prefix):]
		}
		if doublestar.MatchUnvalidated(rule.pattern, name) {
			return !rule.negated
		}
	}
	return false
}
