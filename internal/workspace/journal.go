package workspace

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/rein-harness/rein/internal/event"
)

// What a journal's folder holds. Content is named by its sum.
const (
	logFile         = "log"
	originalsFolder = "originals"
	stagedFolder    = "staged"
)

var errNoJournal = errors.New("there is no journal")

// header is the first line of a log.
type header struct {
	Format int    `json:"format"`
	ID     string `json:"id"`
	Root   string `json:"root"`
	// Head is the commit that was checked out, or empty.
	Head string `json:"head,omitempty"`
}

// record is any later line. It has one of its fields.
type record struct {
	// Seen holds what the model has read, and Noticed what it was told that others changed.
	Seen    map[filename]version `json:"seen,omitempty"`
	Noticed map[filename]version `json:"noticed,omitempty"`
	Intent  *intent              `json:"intent,omitzero"`
	Done    *done                `json:"done,omitzero"`
}

// intent is a commit that has begun. From here on it can be finished from the journal alone.
type intent struct {
	Action string `json:"action,omitempty"`
	Steps  []step `json:"steps"`
	// Restores marks a rollback, whose content is in the originals.
	Restores bool `json:"restores,omitzero"`
	// Ran marks a command, whose result is true even if a step fails.
	Ran     bool     `json:"ran,omitzero"`
	Outcome *Outcome `json:"outcome,omitzero"`
}

// step changes one path. It never turns a folder into anything else, or the reverse.
type step struct {
	Path    filename  `json:"path"`
	Before  version   `json:"before,omitzero"`
	After   version   `json:"after,omitzero"`
	Counted bool      `json:"counted,omitzero"`
	Time    time.Time `json:"time,omitzero"`
	content source
}

func (s step) onlyFolder() bool { return !s.Before.holdsData() && !s.After.holdsData() }

// done ends a commit, and says by their index which steps went otherwise than intended.
type done struct {
	Skipped map[int]bool `json:"skipped,omitempty"`
	// Modes holds what a file system made of a mode that it cannot store.
	Modes   map[int]fs.FileMode `json:"modes,omitempty"`
	Outcome *Outcome            `json:"outcome,omitzero"`
}

// filename is a path that survives JSON even if it is not UTF-8.
type filename string

func (f filename) MarshalText() ([]byte, error) {
	quoted := strconv.Quote(string(f))
	return []byte(quoted[1 : len(quoted)-1]), nil
}

func (f *filename) UnmarshalText(text []byte) error {
	name, err := strconv.Unquote(`"` + string(text) + `"`)
	*f = filename(name)
	return err
}

// entry is a path that the task has changed.
type entry struct {
	original, written version
	counted           bool
}

// sight is a file that the model has read or written. It differs from noticed if others changed it since.
type sight struct{ known, noticed version }

// journal is a log, folded.
type journal struct {
	header
	dir      string
	size     int64
	entries  map[string]entry
	seen     map[string]sight
	outcomes map[string]*Outcome
	pending  *intent
	stamps   map[string]stamped
}

func (j *journal) fold(r record) {
	for name, v := range r.Seen {
		j.seen[string(name)] = sight{v, v}
	}
	for name, v := range r.Noticed {
		j.seen[string(name)] = sight{j.seen[string(name)].known, v}
	}
	if r.Intent != nil {
		j.pending = r.Intent
	}
	if r.Done == nil || j.pending == nil {
		return
	}
	for i, s := range j.pending.Steps {
		if mode, ok := r.Done.Modes[i]; ok {
			s.After.Mode = mode
		}
		if !r.Done.Skipped[i] {
			j.took(s)
		}
	}
	if j.outcomes[j.pending.Action] = r.Done.Outcome; r.Done.Outcome == nil {
		j.outcomes[j.pending.Action] = j.pending.Outcome
	}
	j.pending = nil
}

func (j *journal) took(s step) {
	name := string(s.Path)
	e := entry{original: j.original(name, s.Before), written: s.After, counted: s.Counted || j.entries[name].counted}
	j.entries[name] = e
	if _, seen := j.seen[name]; seen || e.counted && s.After.holdsData() {
		j.seen[name] = sight{s.After, s.After}
	}
}

// original is what a rollback would bring back, if the task wrote over what is there now. Whatever
// the task did not write itself is the user's latest work.
func (j *journal) original(name string, now version) version {
	if e, ok := j.entries[name]; ok && e.written.same(now) {
		return e.original
	}
	return now
}

// readJournal folds a log, going on from an earlier fold if that was of the same log.
func readJournal(dir string, earlier *journal) (*journal, error) {
	f, err := os.OpenFile(filepath.Join(dir, logFile), os.O_RDWR, 0) //nolint:gosec // the store's own
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errNoJournal
	} else if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	lines := bufio.NewReader(f)
	first, _ := lines.ReadBytes('\n')
	j := &journal{
		dir: dir, size: int64(len(first)),
		entries: map[string]entry{}, seen: map[string]sight{}, outcomes: map[string]*Outcome{}, stamps: map[string]stamped{},
	}
	if json.Unmarshal(first, &j.header) != nil {
		return nil, errNoJournal
	} else if j.Format != format {
		return nil, fmt.Errorf("the journal in %s has format %d, and this version of Rein reads %d", dir, j.Format, format)
	}
	if earlier != nil && earlier.ID == j.ID {
		j = earlier
		lines.Reset(io.NewSectionReader(f, j.size, 1<<62))
	}
	for {
		var r record
		line, err := lines.ReadBytes('\n')
		switch {
		case err != nil && !errors.Is(err, io.EOF):
			return nil, err
		case len(line) == 0:
			return j, nil
		case err == nil && json.Unmarshal(line, &r) == nil:
			j.fold(r)
			j.size += int64(len(line))
		default:
			// A crash tears only the last line, and nothing was done on its strength.
			if _, err := lines.Peek(1); err == nil {
				return nil, errNoJournal
			}
			return j, f.Truncate(j.size)
		}
	}
}

// append adds a record. What the model saw is not flushed, since losing it only asks for another read.
func (j *journal) append(r record) error {
	line, err := event.Marshal(r)
	if err != nil {
		return err
	}
	f, err := os.OpenFile(filepath.Join(j.dir, logFile), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer func() { _ = f.Close() }()
	if _, err = f.WriteAt(append(line, '\n'), j.size); err == nil && (r.Intent != nil || r.Done != nil) {
		err = f.Sync()
	}
	if err != nil {
		return errors.Join(err, f.Truncate(j.size))
	}
	j.fold(r)
	j.size += int64(len(line)) + 1
	return nil
}
