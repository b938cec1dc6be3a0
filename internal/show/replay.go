package show

import (
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/task"
)

// Replay prints a task's state after each of its events, and whether its end follows from them.
func Replay(w io.Writer, r *task.Retraced) {
	rows := make([][]string, len(r.Frames))
	for i, f := range r.Frames {
		var open []string
		for _, a := range f.State.Open {
			open = append(open, a.Tool+" "+string(a.Phase))
		}
		kind := strings.TrimSuffix(strings.TrimPrefix(string(f.Event.Type), "rein."), ".v1")
		rows[i] = []string{
			strconv.Itoa(i + 1), fmt.Sprintf("%.3fs", f.Event.Time.Sub(r.Frames[0].Event.Time).Seconds()), kind, Short(heart(f.Event), 60),
			string(f.State.Status), strconv.Itoa(f.State.Usage.Turns), strconv.Itoa(f.State.Done), strings.Join(open, ", "),
		}
	}
	Table(w, []string{"STEP", "AT", "EVENT", "SAYS", "STATUS", "TURNS", "DONE", "OPEN"}, rows)
	switch {
	case len(r.Differences) > 0:
		Printf(w, "\nThe rebuilt end differs from the recorded one:\n")
		for _, difference := range r.Differences {
			Printf(w, "  %s\n", Line(difference))
		}
	case r.Recorded == nil:
		Printf(w, "\nThe task has not ended, so there is no end to compare.\n")
	default:
		Printf(w, "\nThe rebuilt end is the recorded one: %s (%s).\n", r.Recorded.Status, Line(r.Recorded.Report.StopReason))
	}
	if r.Partial {
		Printf(w, "Some payloads were erased or not kept, so the answer and the artifacts were not compared.\n")
	}
}

// heart is what an event says, in a few words.
func heart(e *event.Event) string {
	var words []any
	switch d := e.Data.(type) {
	case *event.Admitted:
		words = []any{d.Input}
	case *event.Proposed:
		words = []any{d.Tool, string(d.Args)}
	case *event.Decided:
		words = []any{d.Decision, d.Rule}
	case *event.Approval:
		words = []any{d.Decision, "by", d.By}
	case *event.Executed:
		words = []any{d.Status, d.Code, string(d.Result)}
	case *event.Reported:
		words = []any{d.Status, string(d.Result)}
	case *event.Verified:
		words = []any{d.Status, d.Verdict}
	case *event.ModelFailure:
		words = []any{d.Class}
	case *event.Stop:
		words = []any{d.Code}
	case *event.Finished:
		words = []any{d.Status, d.Report.StopReason}
	}
	if !e.Whole() {
		words = append(words, "("+e.Salt+")")
	}
	return strings.Join(strings.Fields(fmt.Sprintln(words...)), " ")
}
