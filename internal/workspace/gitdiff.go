package workspace

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/sandbox"
)

const diffHeader = "diff --git "

// patches holds the diff of each file that has one. It is only made if there is room for it.
type patches map[string]func() string

func (a *action) gitDiff(ctx context.Context) (*Outcome, error) {
	below, err := a.admit(cmp.Or(a.args.Path, "."), a.scope.List, false)
	if err != nil {
		return nil, err
	}
	repo := a.repository(ctx)
	if repo != nil {
		all, err := a.uncommitted(ctx, repo, below)
		if err != nil {
			return nil, err
		}
		return a.show(all, below, "")
	}
	var outcome *Outcome
	err = a.locked(ctx, func(c *checkpoint) (err error) {
		all := patches{}
		for _, change := range c.changes() {
			all[change.Path] = func() string { return a.patch(change, c.backup(c.entries[change.Path].original)) }
		}
		outcome, err = a.show(all, below, "There is no git repository, so these are the task's own changes.")
		return err
	})
	return outcome, err
}

// uncommitted has git compare what it tracks with HEAD. That can run the repository's filters, so it is done in the sandbox.
func (a *action) uncommitted(ctx context.Context, repo *repository, below string) (patches, error) {
	all, listing := patches{}, []string{"ls-files", "-z", "--exclude-standard", "--others"}
	if commit, _ := repo.head(ctx); commit == "" { // if git fails, so does the listing
		listing = append(listing, "--cached")
	} else {
		r, err := a.run(ctx, sandbox.Spec{SplitOutput: true, Args: []string{
			"git", "--literal-pathspecs", "--no-optional-locks", "-c", "core.quotePath=false", "diff", "--relative", "--no-renames", "--no-color",
			"--no-ext-diff", "--no-textconv", "--submodule=short", "--src-prefix=a/", "--dst-prefix=b/", "HEAD", "--", below,
		}}, nil)
		if err != nil {
			return nil, err
		}
		defer r.close()
		if why := r.failure(); why != "" {
			return nil, failed("git diff failed (%s): %s", why, ends(r.Output, 2000))
		}
		for name, diff := range splitDiff(string(r.Stdout)) {
			all[name] = func() string { return diff }
		}
	}
	added, err := repo.ask(ctx, nil, listing...)
	if err != nil {
		return nil, failed("%s", head(err.Error(), 2000))
	}
	for _, name := range added {
		if !strings.HasSuffix(name, "/") { // a repository of its own
			all[name] = func() string { return a.patch(event.Change{Path: name, Kind: event.FileAdded}, nil) }
		}
	}
	return all, nil
}

// splitDiff cuts git's output into files. No line of content can pass for a header, since each has a sign before it.
func splitDiff(diff string) map[string]string {
	files := map[string]string{}
	for _, part := range strings.Split("\n"+strings.TrimSuffix(diff, "\n"), "\n"+diffHeader)[1:] {
		// With no renames the two names are one, so the first ends in the middle.
		names, _, _ := strings.Cut(part, "\n")
		name := names[:len(names)/2]
		if unquoted, err := strconv.Unquote(name); err == nil {
			name = unquoted
		}
		files[strings.TrimPrefix(name, "a/")] += diffHeader + part + "\n"
	}
	return files
}

// patch compares a file with what it was, in git's form.
func (a *action) patch(change event.Change, before source) string {
	old, now := "a/"+change.Path, "b/"+change.Path
	header := diffHeader + old + " " + now + "\n"
	switch change.Kind {
	case event.FileAdded:
		header, old, before = header+"new file\n", "/dev/null", nil
	case event.FileDeleted:
		header, now = header+"deleted file\n", "/dev/null"
	}
	diff, compared := hunks(before, a.from(change.Path))
	if !compared {
		return header + "The file is binary, or too large to compare.\n"
	}
	return header + "--- " + old + "\n+++ " + now + "\n" + diff
}

// show puts together the patches that the model may read.
func (a *action) show(all patches, below, note string) (*Outcome, error) {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(name string) bool {
		return !within(name, below) || a.scope.Read(name) != nil || a.aliasesDenied(name)
	})
	var diff strings.Builder
	room := resultRoom
	for i, name := range names {
		if room < 2000 {
			note = sentences(note, head(fmt.Sprintf("There is no room for %s.", some(names[i:])), 4000), "Ask for each with path.")
			break
		}
		// One long diff must leave room for the others.
		share := max(room/(len(names)-i), min(room, maxFileDiff))
		patch := wholeLines(a.conceal.Replace(all[name]()), share)
		room -= encodedSize(patch)
		diff.WriteString(patch)
	}
	if len(names) == 0 {
		note = sentences(note, "Nothing has changed.")
	}
	return a.succeed(struct {
		Diff string `json:"diff"`
		Note string `json:"note,omitempty"`
	}{diff.String(), note})
}
