package workspace

import (
	"context"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"unicode/utf8"

	"github.com/rein-harness/rein/internal/spelling"
)

// excerpt is the result of read_file on a file.
type excerpt struct {
	Path       string `json:"path"`
	Content    string `json:"content"`
	StartLine  int    `json:"start_line"`
	EndLine    int    `json:"end_line"`
	TotalLines int    `json:"total_lines"`
	Note       string `json:"note,omitempty"`
}

func (a *action) readFile(ctx context.Context) (*Outcome, error) {
	name, isFolder, err := a.admitForReading(a.args.Path)
	if err != nil {
		return nil, err
	} else if isFolder {
		return a.readFolder(ctx, name)
	}
	data, v, unread := a.fetch(name)
	// Even a file that cannot be shown has now been looked at, and may be replaced or deleted.
	err = a.locked(ctx, func(c *checkpoint) error {
		if unread != nil {
			v = c.glance(name)
		}
		if s, seen := c.seen[name]; seen && s.known.same(v) && s.noticed.same(v) || !seen && !v.holdsData() {
			return nil
		}
		return c.append(record{Seen: map[filename]version{filename(name): v}})
	})
	text, isText := decode(data)
	switch {
	case err != nil:
		return nil, err
	case unread != nil:
		return nil, unread
	case v.Kind == absent:
		return nil, a.missing(name)
	case !isText:
		return nil, failed("%s is a binary file of %d bytes.", name, len(data))
	}
	const farthest = 1 << 30
	shown := a.conceal.Replace(text)
	e, err := excerptOf(shown, int(min(max(a.args.StartLine, 1), farthest)), int(min(a.args.EndLine, farthest)))
	if err != nil {
		return nil, err
	}
	if e.Path = name; shown != text {
		e.Note = sentences(e.Note, "The value of a variable is shown as its ${NAME}. edit_file keeps the value, and write_file would not.")
	}
	return a.succeed(e)
}

// admitForReading admits a folder that may be listed, or anything else that may be read.
func (a *action) admitForReading(given string) (name string, isFolder bool, err error) {
	if name, err = a.admit(given, a.scope.List, true); err != nil {
		return "", false, err
	}
	if info, err := a.root.Lstat(name); err == nil && info.IsDir() {
		return name, true, nil
	}
	name, err = a.admit(given, a.scope.Read, true)
	return name, false, err
}

// excerptOf returns the lines from first to last, or as many as fit. A last of 0 is the end.
func excerptOf(text string, first, last int) (excerpt, error) {
	e := excerpt{StartLine: first, EndLine: first - 1}
	if last != 0 && last < first {
		return e, failed("end_line is before start_line.")
	}
	var content strings.Builder
	room := resultRoom
	for line := range strings.Lines(text) {
		if e.TotalLines++; e.TotalLines < first || last != 0 && e.TotalLines > last || room < 0 {
			continue
		}
		if room -= encodedSize(line[:min(len(line), resultRoom+1)]); room < 0 && e.TotalLines > first {
			continue
		} else if room < 0 {
			line = head(line, resultRoom)
			e.Note = fmt.Sprintf("Line %d is too long, and is cut after %d bytes: search can show other parts of it.", first, len(line))
		}
		content.WriteString(line)
		e.EndLine = e.TotalLines
	}
	if first > max(e.TotalLines, 1) {
		return e, failed("start_line is past the end: the file has %d lines.", e.TotalLines)
	}
	if e.Content = content.String(); room < 0 && e.EndLine < e.TotalLines {
		e.Note = sentences(e.Note, fmt.Sprintf("The file goes on: read it with start_line %d.", e.EndLine+1))
	}
	if !utf8.ValidString(e.Content) {
		e.Note = sentences(e.Note, "Bytes that are not UTF-8 are shown as \ufffd. edit_file keeps them, and write_file would not.")
	}
	return e, nil
}

// entries lists what may be seen in one folder. A folder's name ends in a slash.
func (a *action) entries(ctx context.Context, dir string) (names []string, listed bool) {
	found, unlisted := a.walk(ctx, dir, func(name string, entry fs.DirEntry) (take, enter bool) {
		return entry.IsDir() && a.scope.List(name) == nil || a.scope.Read(name) == nil, false
	})
	for _, name := range found {
		names = append(names, path.Base(name))
		if info, err := a.root.Lstat(name); err == nil && info.IsDir() {
			names[len(names)-1] += "/"
		}
	}
	return names, len(unlisted) == 0
}

func (a *action) readFolder(ctx context.Context, dir string) (*Outcome, error) {
	names, listed := a.entries(ctx, dir)
	if !listed {
		return nil, failed("%s cannot be listed.", dir)
	}
	result := struct {
		Path    string   `json:"path"`
		Entries []string `json:"entries"`
		Note    string   `json:"note,omitempty"`
	}{Path: dir, Entries: fitting(names)}
	if len(result.Entries) < len(names) {
		result.Note = fmt.Sprintf("These are the first %d of %d entries.", len(result.Entries), len(names))
	}
	return a.succeed(result)
}

// missing is the refusal for a file that is not there, with the nearest name that is.
func (a *action) missing(name string) error {
	beside, _ := a.entries(context.Background(), path.Dir(name))
	if nearest, slip := spelling.Nearest(path.Base(name), beside); slip {
		return failed("%s does not exist. Did you mean %s?", name, path.Join(path.Dir(name), nearest))
	}
	return unreadable(name, fs.ErrNotExist)
}
