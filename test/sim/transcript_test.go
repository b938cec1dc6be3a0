package sim

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/rein-harness/rein/internal/event"
)

// line is an event or a remark. It is put into words only if somebody is to read it.
type line struct {
	time         time.Time
	task, action string
	text         string
	event        *event.Event
}

func (w *world) note(key *event.Key, action, text string) {
	l := line{time: w.now, action: action, text: text}
	if key != nil {
		l.task = key.Task
	}
	w.lines = append(w.lines, l)
}

var actionID = regexp.MustCompile(`act_\w+`)

func (w *world) transcript() string {
	names := map[string]string{}
	var b strings.Builder
	for _, l := range w.lines {
		if l.event != nil {
			l.task, l.action, l.text = l.event.Task, l.event.Action, describe(l.event)
		}
		text := actionID.ReplaceAllStringFunc(strings.TrimSpace(l.action+" "+l.text), func(id string) string {
			if names[id] == "" {
				names[id] = fmt.Sprint("a", len(names)+1)
			}
			return names[id]
		})
		fmt.Fprintf(&b, "%-8s %-2s %s\n", l.time.Sub(dawn).Truncate(time.Second), l.task, text)
	}
	return b.String()
}

func describe(e *event.Event) string {
	words := []any{strings.Split(string(e.Type), ".")[2]}
	say := func(more ...any) { words = append(words, more...) }
	when := func(holds bool, word string) {
		if holds {
			say(word)
		}
	}
	switch d := e.Data.(type) {
	case nil:
		say("set aside:", e.Problem)
	case *event.Proposed:
		say(d.Tool, string(d.Args))
		when(d.Parent != "", fmt.Sprintf("as %s of %s", d.Purpose, d.Parent))
	case *event.Decided:
		say(d.Decision, d.Rule, string(d.Preview))
	case *event.Approval:
		say(d.Decision, "by", d.By, string(d.Args))
	case *event.Executed:
		say(d.Status, d.Code)
		when(d.InDoubt, "in doubt")
		when(d.Stored != nil, "stored by reference")
	case *event.Verified:
		say(d.Status, d.Verdict, d.Reason)
	case *event.Resolved:
		say(fmt.Sprint("happened=", d.Happened), d.By)
	case *event.Stop:
		say(d.Code)
	case *event.Tripped:
		say(d.Response, d.Tool)
	case *event.Checkpoint:
		say(d.Task)
	case *event.ModelFailure:
		say(d.Reason)
	case *event.Finished:
		say(d.Status, d.Report.StopReason)
		for _, item := range d.Report.Done {
			say("done:" + item.Action)
		}
		for _, item := range d.Report.NotDone {
			say("not_done:" + item.Action)
		}
	}
	return strings.Join(strings.Fields(fmt.Sprintln(words...)), " ")
}
