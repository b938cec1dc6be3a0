package task

import (
	"fmt"
	"slices"
	"time"

	"github.com/rein-harness/rein/internal/event"
)

// Retraced is a task rebuilt from its events, one at a time.
type Retraced struct {
	Frames []Frame `json:"steps"`
	// Recorded is the task's last end as the gatekeeper wrote it, and Rebuilt as the events before it give it.
	// A task that has not ended has neither.
	Recorded *event.Finished `json:"recorded"`
	Rebuilt  *event.Finished `json:"rebuilt"`
	// Differences says in words where any of its ends is not the one that was recorded.
	Differences []string `json:"differences"`
	// Partial says that payloads were erased or not kept, so that texts were not compared.
	Partial bool `json:"partial"`
}

// Frame is an event, and the task's state after it.
type Frame struct {
	Event *event.Event `json:"event"`
	State State        `json:"state"`
}

// State is where a task stands. It holds no payload, so that frames grow no faster than events.
type State struct {
	Status event.Status `json:"status"`
	Usage  event.Spend  `json:"usage"`
	Open   []OpenAction `json:"open"`
	// Done counts the closed actions, without the harness's own.
	Done     int       `json:"done"`
	Stopping string    `json:"stopping,omitempty"`
	Answered bool      `json:"answered,omitzero"`
	Deadline time.Time `json:"deadline,omitzero"`
}

// OpenAction is an action that has no final outcome yet.
type OpenAction struct {
	ID    string `json:"id"`
	Tool  string `json:"tool"`
	Phase Phase  `json:"phase"`
}

func (t *Task) state() State {
	s := State{Status: t.Status, Usage: t.Spend, Done: len(t.Done), Answered: t.Answer != nil, Deadline: t.Deadline()}
	for _, a := range t.Open {
		s.Open = append(s.Open, OpenAction{a.ID, a.Tool, a.Phase})
	}
	if t.Stop != nil && t.End == nil {
		s.Stopping = t.Stop.Code
	}
	return s
}

// Retrace folds a task's events as Replay does, and works out each of its ends anew.
func Retrace(events []*event.Event) *Retraced {
	r := &Retraced{Partial: slices.ContainsFunc(events, func(e *event.Event) bool { return !e.Whole() })}
	var t *Task
	for _, e := range events {
		if end, ok := e.Data.(*event.Finished); ok && t != nil {
			r.Recorded, r.Rebuilt = end, t.Ending()
			// A task that is refused at entry has no course from which its end could follow.
			if end.Status == event.Rejected {
				r.Rebuilt = end
			}
			r.compare()
		}
		if t == nil || e.Type == event.TaskAdmitted {
			t = Replay([]*event.Event{e})
		} else {
			t.Apply(e, 0)
		}
		if t != nil {
			r.Frames = append(r.Frames, Frame{e, t.state()})
		}
	}
	return r
}

func (r *Retraced) compare() {
	was, now := r.parts(r.Recorded), r.parts(r.Rebuilt)
	for i, part := range was {
		recorded, _ := event.Marshal(part.value) // it was JSON before
		rebuilt, _ := event.Marshal(now[i].value)
		if !slices.Equal(recorded, rebuilt) {
			r.Differences = append(r.Differences, fmt.Sprintf("%s: recorded %s, rebuilt %s", part.name, recorded, rebuilt))
		}
	}
}

type part struct {
	name  string
	value any
}

// parts lists what two ends must agree on. Rein's own wording is left out, since it may change between versions.
func (r *Retraced) parts(end *event.Finished) []part {
	outcomes := func(items []event.Item) (all []string) {
		for _, item := range items {
			all = append(all, fmt.Sprint(item.Action, " ", item.Tool, " ", item.Status))
		}
		return all
	}
	parts := []part{
		{"status", end.Status}, {"stop_reason", end.Report.StopReason}, {"usage", end.Usage},
		{"done", outcomes(end.Report.Done)}, {"not_done", outcomes(end.Report.NotDone)},
	}
	if r.Partial {
		return parts
	}
	return append(parts, part{"answer", end.Answer}, part{"artifacts", end.Report.Artifacts})
}
