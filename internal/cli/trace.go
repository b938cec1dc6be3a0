package cli

import (
	"context"
	"io"
	"os"
	"time"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/show"
	"github.com/rein-harness/rein/internal/trace"
)

// traceWait is how long a command waits for another process to write a task's trace.
const traceWait = 5 * time.Second

// traced follows what a task's trace must hold by the time that the command exits.
type traced struct {
	place *event.Workspace
	// last is the event at which the task last came to rest.
	last string
}

func (t *traced) see(e *event.Event) {
	switch d := e.Data.(type) {
	case *event.Admitted:
		t.place = d.Workspace
	case *event.Waiting, *event.Finished:
		t.last = e.ID
	}
}

// await waits for a system that the command has joined. One that it hosts writes the trace before it stops.
func (t *traced) await(ctx context.Context, warnings io.Writer) {
	place := t.place
	if place == nil || place.Trace == "" || t.last == "" {
		return
	}
	if _, err := os.Stat(place.Root); err != nil {
		return // it is on the server's machine
	}
	ctx, cancel := context.WithTimeout(ctx, traceWait)
	defer cancel()
	if trace.Await(ctx, place.Root, place.Trace, t.last) != nil {
		show.Printf(warnings, "rein: the trace %s lacks this task's last events: the executor's log says why\n", show.Line(place.Trace))
	}
}
