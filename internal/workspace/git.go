package workspace

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/rein-harness/rein/internal/scope"
)

const gitPatience = time.Minute

// repository is the git repository that a workspace belongs to. Rein only asks it questions.
type repository struct {
	// gitDir is a .git, which no agent can write. top is the folder that holds it.
	gitDir, top string
	// root is the workspace, from the top.
	root string
}

// repository finds the repository, or returns nil. git is not left to look for it, since it would
// take a folder that the agent has filled with HEAD, objects and config for a bare one.
func (t *Tree) repository(ctx context.Context) *repository {
	for top := t.place.Root; ; top = filepath.Dir(top) {
		r := &repository{gitDir: filepath.Join(top, ".git"), top: top}
		if _, err := os.Stat(r.gitDir); err == nil {
			if r.root, _ = filepath.Rel(top, t.place.Root); r.root == "." {
				return r
			}
			// One that tracks nothing here, such as a home folder's, may ignore everything here.
			if tracked, _ := r.ask(ctx, nil, "ls-files", "-z"); len(tracked) > 0 {
				return r
			}
			return nil
		} else if top == "/" {
			return nil
		}
	}
}

// ask runs git outside the sandbox, and splits its answer at each NUL. Only commands that read the
// index and the ignore files belong here: any that reads content may run a configured filter.
func (r *repository) ask(ctx context.Context, input []string, args ...string) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, gitPatience)
	defer cancel()
	options := []string{"--git-dir", r.gitDir, "--work-tree", r.top, "-c", "core.fsmonitor=false", "-c", "core.untrackedCache=false"}
	git := exec.CommandContext(ctx, "git", append(options, args...)...) //nolint:gosec // no argument is the model's
	git.Dir = filepath.Join(r.top, r.root)
	git.Env = append(slices.DeleteFunc(git.Environ(), func(v string) bool { return strings.HasPrefix(v, "GIT_") && !strings.HasPrefix(v, "GIT_CONFIG_") }),
		"GIT_OPTIONAL_LOCKS=0", "GIT_ALLOW_PROTOCOL=none", "GIT_FLUSH=0")
	git.Stdin = strings.NewReader(strings.Join(input, "\x00"))
	out, err := git.Output()
	// With status 1 these commands say that they found nothing.
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() != 1 {
		return nil, fmt.Errorf("git %s: %w: %s", args[0], err, bytes.TrimSpace(exit.Stderr))
	} else if err != nil && !ok {
		return nil, err
	}
	return strings.FieldsFunc(string(out), func(r rune) bool { return r == 0 }), nil
}

// head returns the commit that is checked out, or nothing if there is none.
func (r *repository) head(ctx context.Context) (string, error) {
	if r == nil {
		return "", nil
	}
	answer, err := r.ask(ctx, nil, "rev-parse", "--quiet", "--verify", "HEAD")
	return strings.TrimSpace(strings.Join(answer, "")), err
}

// ignoredOnDisk returns the files, and the outermost folders, that git ignores now.
func (r *repository) ignoredOnDisk(ctx context.Context) (map[string]bool, error) {
	names, err := r.ask(ctx, nil, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
	ignored := map[string]bool{}
	for _, name := range names {
		ignored[path.Clean(name)] = true
	}
	return ignored, err
}

// ignored says which of some paths git ignores. The map says of each whether it is a folder.
// git is shown an otherwise empty tree that holds the .gitignore files as the task found them, so
// that the task cannot grant itself a path.
func (c *checkpoint) ignored(ctx context.Context, isFolder map[string]bool) (map[string]bool, error) {
	if len(isFolder) == 0 {
		return nil, nil
	}
	repo := c.repository(ctx)
	if repo == nil {
		return nil, nil
	}
	top, err := os.MkdirTemp(c.dir, "ignore")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(top) }()
	shadow := &repository{gitDir: repo.gitDir, top: top, root: repo.root}
	if err := c.furnish(shadow, repo, isFolder); err != nil {
		return nil, err
	}
	var asked []string
	for name := range isFolder {
		asked = append(asked, "./"+name) // so that no name is taken for a pathspec's magic
	}
	matched, err := shadow.ask(ctx, asked, "check-ignore", "--no-index", "--stdin", "-z")
	var files []string
	if err == nil && len(matched) > 0 {
		files, err = repo.ask(ctx, nil, "ls-files", "-z", "--recurse-submodules")
	}
	if err != nil {
		return nil, nil // with no git to ask, nothing is ignored
	}
	untracked := map[string]bool{}
	for _, name := range matched {
		untracked[scope.Fold(strings.TrimPrefix(name, "./"))] = true
	}
	for _, name := range files {
		delete(untracked, scope.Fold(name))
	}
	ignored := map[string]bool{}
	for _, name := range matched {
		name = strings.TrimPrefix(name, "./")
		ignored[name] = untracked[scope.Fold(name)]
	}
	return ignored, nil
}

// furnish gives a shadow tree the .gitignore files that bear on some paths, and those paths that are folders.
func (c *checkpoint) furnish(shadow, repo *repository, isFolder map[string]bool) error {
	root := filepath.Join(shadow.top, shadow.root)
	errs := []error{os.MkdirAll(root, 0o700)}
	put := func(name string, from source) {
		if rules, v, err := from.read(maxFileBytes); err == nil && v.Kind == regular {
			errs = append(errs, os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, rules, 0o600))
		}
	}
	for above := repo.root; above != "."; {
		above = path.Dir(above)
		put(filepath.Join(shadow.top, above, ".gitignore"), fromFile(filepath.Join(repo.top, above, ".gitignore")))
	}
	folders := map[string]bool{}
	for name := range isFolder {
		addFolders(folders, name)
	}
	for above := range folders {
		rules := path.Join(above, ".gitignore")
		if e := c.entries[rules]; e.written.same(e.original) {
			put(filepath.Join(root, rules), c.from(rules))
		} else if e.original.Kind == regular {
			put(filepath.Join(root, rules), c.backup(e.original))
		}
	}
	for name, folder := range isFolder {
		if folder {
			_ = os.MkdirAll(filepath.Join(root, name), 0o700) // or else it is judged as a file
		}
	}
	return errors.Join(errs...)
}
