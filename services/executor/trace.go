package executor

import (
	"context"
	"errors"
	"path"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/rein-harness/rein/internal/bus"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/screen"
	"github.com/rein-harness/rein/internal/task"
	"github.com/rein-harness/rein/internal/trace"
)

const (
	// tracePatience bounds one round of writing, and so how long a trace can delay a shutdown.
	tracePatience = 20 * time.Second
	// tracedTasks is how many tasks of one trace keep their place. Any other is read again from its start.
	tracedTasks = 4096
)

// traces writes tasks' events to their trace files. That is no job, because a task that has ended
// can leave the fold before a job would start. A file has a goroutine only while it is behind.
type traces struct {
	conn    *bus.Conn
	writing sync.WaitGroup

	mu    sync.Mutex
	files map[string]*traceFile
}

type traceFile struct {
	// behind and busy are guarded by the traces' lock. The rest is the writing goroutine's.
	behind map[event.Key]*task.Task
	busy   bool

	*trace.File
	place           event.Workspace
	tasks           *simplelru.LRU[event.Key, *tracedTask]
	mended, failing bool
}

// tracedTask is how far a task has been read.
type tracedTask struct {
	created time.Time
	packs   int
	screen  *screen.Screen
	// known holds the actions that the screen can judge, or that it need not.
	known map[string]bool
}

func newTraces(conn *bus.Conn) *traces { return &traces{conn: conn, files: map[string]*traceFile{}} }

func (ts *traces) close() { ts.writing.Wait() }

// note hears that a task has changed. It runs inside the fold.
func (ts *traces) note(t *task.Task) {
	if t.Workspace == nil || t.Workspace.Trace == "" {
		return
	}
	ts.mu.Lock()
	defer ts.mu.Unlock()
	name := path.Join(t.Workspace.Root, t.Workspace.Trace)
	f := ts.files[name]
	if f == nil {
		f = &traceFile{File: trace.New(t.Workspace.Root, t.Workspace.Trace), place: *t.Workspace, behind: map[event.Key]*task.Task{}}
		f.tasks, _ = simplelru.NewLRU[event.Key, *tracedTask](tracedTasks, nil) // fails only for a size below 1
		ts.files[name] = f
	}
	if f.behind[t.Key()] = t.Clone(); !f.busy {
		f.busy = true
		ts.writing.Go(func() { ts.keepUp(f, name) })
	}
}

func (ts *traces) keepUp(f *traceFile, name string) {
	for {
		ts.mu.Lock()
		behind := f.behind
		f.behind, f.busy = map[event.Key]*task.Task{}, len(behind) > 0
		if ts.mu.Unlock(); len(behind) == 0 {
			return
		}
		err := ts.round(f, behind)
		if err != nil && !f.failing {
			ts.conn.Logger().Warn("the trace cannot be written, and tasks go on without it", "file", name, "error", err)
		}
		// What was missed is written when its task next changes, or else mended in the next round.
		if f.failing = err != nil; f.failing {
			f.tasks.Purge()
			f.mended = false
		}
	}
}

func (ts *traces) round(f *traceFile, behind map[event.Key]*task.Task) (err error) {
	ctx, cancel := context.WithTimeout(context.Background(), tracePatience)
	defer cancel()
	w, err := f.Open(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, w.Close()) }()
	if !f.mended {
		if err := ts.mend(ctx, f, w); err != nil {
			return err
		}
		f.mended = true
	}
	for key, t := range behind {
		traced, ok := f.tasks.Get(key)
		if !ok || !traced.created.Equal(t.Created) {
			traced = &tracedTask{created: t.Created, screen: screen.New(false), known: map[string]bool{"": true}}
			f.tasks.Add(key, traced)
		}
		events, err := ts.logged(ctx, key, t.Packs[min(traced.packs, len(t.Packs)):])
		if err == nil {
			err = w.Append(traced.pass(t, events))
		}
		if err != nil {
			return err
		}
		if t.End != nil {
			f.tasks.Remove(key)
		}
	}
	return nil
}

// pass returns what a task's user may see of its next events.
func (traced *tracedTask) pass(t *task.Task, events []*event.Event) []*event.Event {
	for _, a := range t.Open {
		traced.known[a.ID] = traced.known[a.ID] || a.Origin != event.FromHarness
	}
	// An action whose proposal has been trimmed from the log could be a fact.
	shown := traced.screen.Pass(slices.DeleteFunc(events, func(e *event.Event) bool {
		traced.known[e.Action] = traced.known[e.Action] || e.Type == event.ActionProposed
		return !traced.known[e.Action]
	}))
	if traced.packs = len(t.Packs); t.End != nil {
		shown = append(shown, traced.screen.Rest()...)
	}
	return shown
}

// mend finishes the tasks that ended while nobody was writing the file.
func (ts *traces) mend(ctx context.Context, f *traceFile, w *trace.Writer) error {
	for _, key := range w.Unfinished() {
		packs, err := ts.conn.EndedPacks(ctx, key)
		if err != nil {
			return err
		}
		events, err := ts.logged(ctx, key, packs)
		if err != nil {
			return err
		}
		// Anyone who can write the file can name a task in it, so the log must agree that it belongs there.
		if t := task.Replay(events); t != nil && t.Workspace != nil && t.Workspace.Root == f.place.Root && t.Workspace.Trace == f.place.Trace {
			s := screen.New(false)
			if err := w.Append(append(s.Pass(events), s.Rest()...)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (ts *traces) logged(ctx context.Context, key event.Key, packs []uint64) (events []*event.Event, err error) {
	err = ts.conn.Persist(ctx, "read a task's events for its trace", func() (err error) {
		events, err = ts.conn.Logged(ctx, key, packs)
		return err
	})
	return events, err
}
