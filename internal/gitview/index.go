package gitview

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// writeIndex gives the view a copy of the user's index, and returns its visible entries.
// Every other path is as HEAD has it and is marked skip-worktree, so that it never shows as a change.
func (m *maker) writeIndex(head []entry) ([]entry, error) {
	written, err := m.copyIndex()
	if err != nil {
		return nil, err
	}
	out, err := m.view.run("", "ls-files", "--stage", "-z")
	if err != nil {
		return nil, err
	}
	committed := map[string]entry{}
	var skipped []string
	for _, e := range head {
		if e.mode != folderMode && m.sight(e.path) != visible {
			committed[e.path], skipped = e, append(skipped, e.path)
		}
	}
	var shown []entry
	var corrections []string
	for _, record := range records(out, "\x00") {
		about, path, _ := strings.Cut(record, "\t")
		e, merged := entry{about[:len(folderMode)], about[len(folderMode)+1 : len(about)-2], path}, strings.HasSuffix(about, " 0")
		switch {
		case m.sight(path) == visible:
			shown = append(shown, e)
			if e.mode == submoduleMode && merged {
				skipped = append(skipped, path)
			}
		case merged && committed[path] == e:
			delete(committed, path)
		default:
			m.unstaged = append(m.unstaged, e)
			corrections = append(corrections, "0 "+e.id+"\t"+path)
		}
	}
	for _, e := range committed {
		corrections = append(corrections, e.mode+" "+e.id+"\t"+e.path)
	}
	if len(corrections) > 0 {
		if _, err := m.view.run(joined(corrections, "\x00"), "update-index", "-z", "--index-info"); err != nil {
			return nil, err
		}
	}
	// The untracked cache names files that git was never given.
	_, err = m.view.run(joined(skipped, "\x00"), "update-index", "--no-split-index", "--no-untracked-cache", "--no-fsmonitor",
		"--force-write-index", "--skip-worktree", "-z", "--stdin")
	if err != nil {
		return nil, err
	}
	for _, shared := range sharedIndexes(m.dir) {
		err = errors.Join(err, os.Remove(filepath.Join(m.dir, shared)))
	}
	// Git reads the files that are as new as the index, since their times prove nothing.
	return shown, errors.Join(err, os.Chtimes(filepath.Join(m.dir, "index"), written, written))
}

// copyIndex returns when the user's index was written.
func (m *maker) copyIndex() (time.Time, error) {
	index, err := os.Open(filepath.Join(m.Dir, "index"))
	if errors.Is(err, fs.ErrNotExist) {
		return time.Time{}, nil
	} else if err != nil {
		return time.Time{}, err
	}
	defer index.Close() //nolint:errcheck // only read
	info, errStat := index.Stat()
	data, errRead := io.ReadAll(index)
	if err := errors.Join(errStat, errRead, m.write("index", string(data))); err != nil {
		return time.Time{}, err
	}
	for _, shared := range sharedIndexes(m.Dir) {
		err = errors.Join(err, m.write(shared, content(filepath.Join(m.Dir, shared))))
	}
	return info.ModTime(), err
}

// sharedIndexes names the other parts of a split index.
func sharedIndexes(dir string) []string {
	names, _ := fs.Glob(os.DirFS(dir), "sharedindex.*")
	return names
}
