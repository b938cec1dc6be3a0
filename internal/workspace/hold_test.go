package workspace

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/wait"
)

func busy(p *project) string {
	p.t.Helper()
	err := p.Hold(p.t.Context())
	if b, ok := errors.AsType[*Busy](err); ok {
		return b.By
	}
	must(p.t, err)
	return ""
}

func TestTwoTasksNeverShareATreeOrOneInsideIt(t *testing.T) {
	outer := newProject(t, coding, files{"app/lib/a": "", "app2/a": ""})
	before := outer.snapshot()
	first := attach(t, coding, outer.root+"/app", outer.data, "first").start()
	must(t, first.Hold(t.Context()))
	for data, want := range map[string]string{outer.data: "task first", t.TempDir(): "another Rein process"} {
		for _, below := range []string{"", "/app", "/app/lib"} {
			if by := busy(attach(t, coding, outer.root+below, data, "second")); by != want {
				t.Errorf("%q is in use by %q, and should be by %q", below, by, want)
			}
		}
	}
	attach(t, coding, outer.root+"/app2", outer.data, "beside").start()
	first.outcome(first.Release(t.Context(), false)).is(event.OK)
	attach(t, coding, first.root, outer.data, "second").start()
	first.outcome(first.Release(t.Context(), false)).is(event.OK)
	if by := busy(first); by != "task second" {
		t.Errorf("a repeated release left the tree to %q", by)
	}
	outer.isAs(before)
}

func TestATreeStaysItsTasksThroughACrash(t *testing.T) {
	p := newProject(t, coding, nil)
	owned, die := context.WithCancel(t.Context())
	must(t, p.Hold(owned))
	successor := attach(t, coding, p.root, p.data, "t-1")
	if busy(successor) == "" {
		t.Fatal("a second process took the tree from one that may still write")
	}
	die()
	if by := busy(attach(t, coding, p.root, p.data, "other")); by != "task t-1" {
		t.Errorf("the tree is in use by %q", by)
	}
	patience, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	for busy(successor) != "" {
		must(t, wait.For(patience, time.Millisecond))
	}
}

func TestATreeIsReleasedWhateverBecameOfTheJournal(t *testing.T) {
	p := newProject(t, coding, nil).start()
	p.sh(`echo '{"format":2}' >` + filepath.Join(p.own(journalsFolder), logFile))
	p.outcome(p.Release(t.Context(), false)).is(event.OK, "could not be closed", "format 2")
	attach(t, coding, p.root, p.data, "next").start()
}

func TestDeletingItsRecordFreesTheTreeOfALostTask(t *testing.T) {
	lost := newProject(t, coding, nil).start()
	lost.store.drop(lost.key)
	next := attach(t, coding, lost.root, lost.data, "next")
	var log strings.Builder
	next.store.Log = slog.New(slog.NewTextHandler(&log, nil))
	busy(next)
	b, ok := errors.AsType[*Busy](next.Hold(t.Context()))
	if !ok || strings.Count(log.String(), b.Record) != 1 {
		t.Fatalf("got %v, and logged %q", b, log.String())
	}
	must(t, os.Remove(b.Record))
	next.start()
}

func TestATaskThatHasReleasedItsTreeCannotWriteThere(t *testing.T) {
	p := newProject(t, coding, nil).start()
	p.outcome(p.Release(t.Context(), true))
	if _, err := p.Call(t.Context(), p.callOf("write_file", "path", "src/a", "content", "x")); !errors.Is(err, errNotHeld) {
		t.Errorf("got %v", err)
	}
	p.has(files{"src/a": none})
}

func TestAWorkspaceThatCannotBeUsedFailsWithTheReason(t *testing.T) {
	data := realPath(t.TempDir())
	must(t, os.Mkdir(filepath.Join(data, "inner"), 0o700))
	for root, reason := range map[string]string{t.TempDir() + "/gone": "no such file", data + "/inner": "Rein's own folder"} {
		p := attach(t, coding, root, data, "t-1")
		must(t, p.Hold(t.Context()))
		p.outcome(p.Open(t.Context())).is(event.Failed, event.CodeWorkspace, reason)
		p.outcome(p.Release(t.Context(), false)).is(event.OK)
	}
}
