package task

import (
	"slices"
	"strings"
	"time"

	"github.com/rein-harness/rein/internal/event"
)

// SessionIdle is how long an outside agent's session waits for its next action.
const SessionIdle = 10 * time.Minute

// Lapses is when an outside agent's task ends if no action is open then.
func (t *Task) Lapses() time.Time {
	last := t.Created
	if n := len(t.Done); n > 0 {
		last = t.Done[n-1].Time
	}
	if t.Outside == event.OneAction || t.Followed {
		return last
	}
	if deadline := t.Deadline(); !deadline.IsZero() && deadline.Before(last.Add(SessionIdle)) {
		return deadline
	}
	return last.Add(SessionIdle)
}

// LoanEnds is when a call that an outside agent runs itself is given up for unknown. No report comes of one
// that the agent's user refused, and that must not keep the next session waiting.
func (t *Task) LoanEnds(a *Action) time.Time {
	switch deadline := t.Deadline(); {
	case t.Stop != nil || t.Followed:
		return a.Time
	case t.Spend.ToolCalls >= t.Limits.MaxToolCalls && !deadline.IsZero() && deadline.Before(a.Decision.Expires):
		return deadline
	}
	return a.Decision.Expires
}

// The statuses of an outside action that has no outcome yet.
const (
	StatusRunning event.Outcome = "running"
	StatusWaiting event.Outcome = "waiting"
	// StatusAllowed tells an agent to run its own tool, and report.
	StatusAllowed event.Outcome = "allowed"
)

// Outcome is an action as the outside agent that proposed it gets it.
type Outcome struct {
	// ID is the handle by which it can be asked for again.
	ID     string `json:"id"`
	Task   string `json:"task"`
	Action string `json:"action"`
	Tool   string `json:"tool"`
	Telling
	// Rule is what denied or held it, or else the reason code of its outcome.
	Rule string `json:"rule,omitempty"`
	// Confirm says that the agent may run its own tool only if its user agrees.
	Confirm  bool      `json:"confirm,omitzero"`
	Approval *Approval `json:"approval,omitzero"`
	// Stored stands for a result that is too large for the log, until the gateway has fetched it.
	Stored *event.Stored `json:"stored,omitzero"`
}

// Handle names an outside action. Both ids are Rein's own, so neither holds a dot.
func Handle(task, action string) string { return task + "." + action }

// SplitHandle undoes Handle.
func SplitHandle(handle string) (task, action string) {
	task, action, _ = strings.Cut(handle, ".")
	return task, action
}

// Pending reports whether asking again may give another answer without the agent doing anything.
func (o *Outcome) Pending() bool { return o.Status == StatusRunning || o.Status == StatusWaiting }

// Succeeded reports whether what the action asked for has been done, now or before.
func (o *Outcome) Succeeded() bool {
	return o.Status == event.OK || o.Status == event.Duplicate && o.Rule != event.CodeOtherArguments
}

// Find returns the action with that id, open or closed, or nil.
func (t *Task) Find(id string) *Action {
	for _, a := range slices.Backward(t.Done) {
		if a.ID == id {
			return a
		}
	}
	return t.Action(id)
}

// Outcome returns where one of the task's actions stands.
func (t *Task) Outcome(a *Action) *Outcome {
	o := &Outcome{ID: Handle(t.Task, a.ID), Task: t.Task, Action: a.ID, Tool: a.Tool}
	switch {
	case a.Phase == Closed || a.Phase == InDoubt && t.End != nil:
		if o.Telling = a.Telling(); a.Outcome == nil {
			o.Rule = a.Decision.Rule
		} else if o.Rule = a.Outcome.Code; !a.Withheld() {
			o.Stored = a.Outcome.Stored
		}
	case a.Phase == Held:
		o.Status, o.Rule, o.Reason, o.Approval = StatusWaiting, a.Hold.Rule, a.Hold.Reason, new(t.approval(a))
		o.NextAction = "This has not run. A person must decide first. Ask again later, with the same arguments, for the result."
	case a.Phase == Lent:
		o.Status, o.Rule, o.Reason = StatusAllowed, a.Decision.Rule, a.Decision.Reason
		o.Confirm, o.Edited = a.Decision.Decision == event.NeedsConfirmation, a.Edited
	default:
		o.Status = StatusRunning
	}
	return o
}

// Replay folds a task's events from its admission. It returns nil if they have none.
func Replay(events []*event.Event) (t *Task) {
	for _, e := range events {
		if admitted, ok := e.Data.(*event.Admitted); ok {
			t = Admit(e, admitted)
		}
		if t != nil {
			t.Apply(e, 0)
		}
	}
	return t
}
