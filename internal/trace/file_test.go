package trace

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rein-harness/rein/internal/event"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// story returns a task's events, with the ids a1, a2 and so on for the task a. The last is its end.
func story(t *testing.T, task string, n int) (events []*event.Event) {
	for i := 1; i <= n; i++ {
		var data event.Data = &event.Started{}
		if i == n {
			data = &event.Finished{Status: event.Completed}
		}
		e := event.New(event.Scope{Tenant: "t", Task: task}, "", time.Unix(int64(i), 0), data)
		must(t, e.Seal(event.Gatekeeper))
		e.ID = task + string(rune('0'+i))
		events = append(events, e)
	}
	return events
}

func write(t *testing.T, f *File, events []*event.Event) {
	t.Helper()
	w, err := f.Open(t.Context())
	must(t, err)
	must(t, w.Append(events))
	must(t, w.Close())
}

func has(t *testing.T, file, want string) {
	t.Helper()
	text, err := os.ReadFile(file)
	must(t, err)
	if got := regexp.MustCompile(`(?m)^\{"specversion":"1.0","id":"(\w+)".*\}$`).ReplaceAllString(string(text), "$1"); strings.ReplaceAll(got, "\n", " ") != want {
		t.Errorf("the trace is %q, want %q", got, want)
	}
}

func TestNoEventIsDoubledWhoeverWroteLast(t *testing.T) {
	root, a, b := t.TempDir(), story(t, "a", 5), story(t, "b", 2)
	one, two := New(root, "logs/t"), New(root, "logs/t")
	write(t, one, a[:1])
	write(t, one, b)
	write(t, two, a[:4])
	write(t, one, a[1:3]) // a former owner, late
	write(t, one, a[3:])
	write(t, New(root, "logs/t"), b)
	write(t, two, a)
	has(t, filepath.Join(root, "logs/t"), "a1 b1 b2 a2 a3 a4 a5 ")
}

func TestAHalfWrittenLineIsWrittenAgainAndAnotherWritersIsKept(t *testing.T) {
	root, a := t.TempDir(), story(t, "a", 3)
	file := filepath.Join(root, "t")
	must(t, os.WriteFile(file, []byte("mine"), 0o644)) //nolint:gosec // the mode that a checkout gives
	write(t, New(root, "t"), a[:2])
	info, err := os.Stat(file)
	must(t, err)
	must(t, os.Truncate(file, info.Size()-5))
	write(t, New(root, "t"), a)
	if has(t, file, "mine a1 a2 a3 "); info.Mode().Perm() != 0o600 {
		t.Errorf("the mode is %v", info.Mode())
	}
}

func TestARotatedTraceGoesOnInTheNewFile(t *testing.T) {
	root, a := t.TempDir(), story(t, "a", 3)
	f := New(root, "t")
	write(t, f, a[:2])
	must(t, os.Rename(filepath.Join(root, "t"), filepath.Join(root, "t.1")))
	write(t, f, a)
	has(t, filepath.Join(root, "t"), "a3 ")

	must(t, Await(t.Context(), root, "t", "a3"))
	over, cancel := context.WithCancel(t.Context())
	if cancel(); Await(over, root, "t", "a2") == nil {
		t.Error("an event is found that the file lacks")
	}
}

func TestATraceIsNeverWrittenThroughALinkOrIntoAPipe(t *testing.T) {
	root := t.TempDir()
	must(t, os.Mkdir(filepath.Join(root, "src"), 0o700))
	must(t, os.Symlink("src", filepath.Join(root, "logs")))
	must(t, os.Symlink("src/code", filepath.Join(root, "link")))
	must(t, syscall.Mkfifo(filepath.Join(root, "pipe"), 0o600))
	for _, name := range []string{"logs/t", "link", "pipe", "src", "../t"} {
		if _, err := New(root, name).Open(t.Context()); err == nil {
			t.Errorf("%s was opened", name)
		}
	}
	if made, _ := os.ReadDir(filepath.Join(root, "src")); len(made) > 0 {
		t.Errorf("%v was made", made)
	}
}
