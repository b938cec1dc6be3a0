// Package trace keeps tasks' events in a file of JSON lines, each event once.
//
// The file is the only record of how far each task has been written, so it stays right
// whichever process wrote last, and however that one ended.
package trace

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/wait"
)

// recentEnds is how many ended tasks are remembered. One is offered again only in the moment before it leaves the fold.
const recentEnds = 4096

// lineStart is how each line begins.
var lineStart = []byte(`{"specversion":`)

// File is one trace. It is not safe for concurrent use, but processes may share its file.
type File struct {
	root, name string
	// known is the file whose first bytes, up to read, have been noted.
	known fs.FileInfo
	read  int64
	// open and ended hold each task's last line. An escalated task is open, since it can go on.
	open  map[event.Key]mark
	ended *simplelru.LRU[event.Key, mark]
}

type mark struct {
	id       string
	time     time.Time
	finished bool
	// foreign marks a line that another process wrote.
	foreign bool
}

// New returns the trace at a path from root.
func New(root, name string) *File {
	ended, _ := simplelru.NewLRU[event.Key, mark](recentEnds, nil) // fails only for a size below 1
	return &File{root: root, name: name, open: map[event.Key]mark{}, ended: ended}
}

// Writer is a trace that is open and locked.
type Writer struct {
	*File
	out *os.File
}

// Open waits for the file's lock, and reads what has been added since it was last open.
func (f *File) Open(ctx context.Context) (*Writer, error) {
	out, err := f.create()
	if err != nil {
		return nil, err
	}
	w := &Writer{f, out}
	for {
		err = syscall.Flock(int(out.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if !errors.Is(err, syscall.EWOULDBLOCK) || wait.For(ctx, 10*time.Millisecond) != nil {
			break
		}
	}
	if err == nil {
		err = w.catchUp()
	}
	if err != nil {
		return nil, errors.Join(err, w.Close())
	}
	return w, nil
}

func (f *File) create() (*os.File, error) {
	root, err := os.OpenRoot(f.root)
	if err != nil {
		return nil, err
	}
	defer func() { _ = root.Close() }()
	// Even inside the workspace, a link could have the trace written into a file that is run.
	for name := f.name; name != "."; name = path.Dir(name) {
		if info, err := root.Lstat(name); err == nil && !info.IsDir() && !info.Mode().IsRegular() {
			return nil, fmt.Errorf("%s is a link or a special file", name)
		}
	}
	if err := root.MkdirAll(path.Dir(f.name), 0o755); err != nil {
		return nil, err
	}
	return root.OpenFile(f.name, os.O_RDWR|os.O_APPEND|os.O_CREATE|syscall.O_NONBLOCK, 0o600)
}

func (w *Writer) catchUp() error {
	info, err := w.out.Stat()
	if err == nil && info.Mode().Perm()&0o077 != 0 {
		err = w.out.Chmod(0o600)
	}
	if err != nil {
		return err
	}
	if !os.SameFile(info, w.known) || info.Size() < w.read {
		w.known, w.read = info, 0 // it has been rotated
	}
	for lines := bufio.NewReaderSize(io.NewSectionReader(w.out, w.read, info.Size()-w.read), 64<<10); ; {
		line, err := lines.ReadBytes('\n')
		switch {
		case err == nil:
			w.note(line, true)
			w.read += int64(len(line))
		case !errors.Is(err, io.EOF):
			return err
		case len(line) == 0:
			return nil
		case bytes.HasPrefix(line, lineStart) || bytes.HasPrefix(lineStart, line):
			return w.out.Truncate(w.read) // its writer died, or met a full disk
		default:
			n, err := w.out.WriteString("\n")
			w.read += int64(n * (len(line) + 1))
			return err
		}
	}
}

// note takes a line for its task's last. Only the envelope is decoded, since the payload may be large.
func (f *File) note(line []byte, foreign bool) {
	envelope, data, _ := bytes.Cut(line, []byte(`,"data":`))
	var e event.Event
	if json.Unmarshal(append(slices.Clip(envelope), '}'), &e) != nil {
		return
	}
	last := mark{e.ID, e.Time, e.Type == event.TaskFinished, foreign}
	if f.open[e.Key()] = last; last.finished && !bytes.HasPrefix(data, []byte(`{"status":"`+event.Escalated)) {
		delete(f.open, e.Key())
		f.ended.Add(e.Key(), last)
	}
}

// Unfinished lists the tasks whose end the file lacks.
func (w *Writer) Unfinished() (keys []event.Key) {
	for key, last := range w.open {
		if !last.finished {
			keys = append(keys, key)
		}
	}
	return keys
}

// Append writes those of a task's events that follow its last line.
func (w *Writer) Append(events []*event.Event) error {
	if len(events) == 0 {
		return nil
	}
	last, found := w.open[events[0].Key()]
	if !found {
		last, _ = w.ended.Peek(events[0].Key())
	}
	had := slices.IndexFunc(events, func(e *event.Event) bool { return e.ID == last.id })
	if had < 0 && last.foreign && last.time.After(events[len(events)-1].Time) {
		return nil // the task's next owner has written past these
	}
	for _, e := range events[had+1:] {
		line, err := event.Marshal(e)
		if err == nil {
			_, err = w.out.Write(append(line, '\n'))
		}
		if err != nil {
			return errors.Join(err, w.catchUp())
		}
		w.note(line, false)
		w.read += int64(len(line)) + 1
	}
	return nil
}

// Close gives up the lock.
func (w *Writer) Close() error { return w.out.Close() }
