package workspace

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

const maxListed = 1000

func (a *action) listFiles(ctx context.Context) (*Outcome, error) {
	start, files, err := a.files(ctx)
	if err != nil {
		return nil, err
	}
	result := struct {
		Files []string `json:"files"`
		Total int      `json:"total"`
		Note  string   `json:"note,omitempty"`
	}{Files: fitting(files), Total: len(files)}
	if len(result.Files) < len(files) {
		result.Note = sentences(fmt.Sprintf("These are the first %d. Narrow the list with path or glob.", len(result.Files)), overview(start, files))
	}
	return a.succeed(result)
}

// files lists what may be read at or below the path in the arguments, if it matches their glob and git does not ignore it.
func (a *action) files(ctx context.Context) (start string, files []string, err error) {
	glob := strings.TrimPrefix(a.args.Glob, "./")
	if !doublestar.ValidatePattern(glob) {
		return "", nil, failed("glob has a bracket or a brace that is not closed.")
	}
	start, isFolder, err := a.admitForReading(cmp.Or(a.args.Path, "."))
	if err != nil {
		return "", nil, err
	} else if _, err := a.root.Lstat(start); err != nil {
		return "", nil, a.missing(start)
	} else if !isFolder {
		return start, []string{start}, nil
	}
	skipped := a.skipped(ctx)
	files, _ = a.walk(ctx, start, func(name string, entry fs.DirEntry) (take, enter bool) {
		switch {
		case skipped(name):
			return false, false
		case entry.IsDir():
			return false, a.scope.List(name) == nil
		}
		return entry.Type()&^fs.ModeSymlink == 0 && matches(glob, start, name) && a.scope.Read(name) == nil, false
	})
	if ctx.Err() != nil {
		return "", nil, failed("There was no time to list all the files. Narrow the path.")
	}
	return start, files, nil
}

// skipped tells what git ignores. With no repository to ask, it tells what any would.
func (a *action) skipped(ctx context.Context) func(name string) bool {
	if repo := a.repository(ctx); repo != nil {
		if ignored, err := repo.ignoredOnDisk(ctx); err == nil {
			return func(name string) bool { return ignored[name] }
		}
	}
	return func(name string) bool {
		return caches[path.Base(name)] || slices.Contains([]string{"node_modules", ".venv"}, path.Base(name))
	}
}

// matches reads a glob as a model may mean it: from the root, from the folder listed, or as a name at any depth.
func matches(glob, start, name string) bool {
	if !strings.Contains(glob, "/") {
		return glob == "" || doublestar.MatchUnvalidated(glob, path.Base(name))
	}
	return doublestar.MatchUnvalidated(glob, name) || doublestar.MatchUnvalidated(glob, strings.TrimPrefix(name, start+"/"))
}

// fitting returns as many names as a result has room for.
func fitting(names []string) []string {
	room := resultRoom
	for i, name := range names {
		if room -= encodedSize(name) + len(`"",`); room < 0 || i == maxListed {
			return names[:i]
		}
	}
	return names
}

// overview says where the files are, since the start of a long list shows only one corner.
func overview(start string, files []string) string {
	counts := map[string]int{}
	for _, name := range files {
		if first, _, below := strings.Cut(strings.TrimPrefix(name, start+"/"), "/"); below {
			counts[first]++
		}
	}
	var folders []string
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		folders = append(folders, fmt.Sprintf("%s/ (%d)", name, counts[name]))
	}
	if len(folders) == 0 {
		return ""
	}
	return head("The folders are "+some(folders)+".", 4000)
}
