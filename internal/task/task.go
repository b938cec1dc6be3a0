// Package task folds events into the state of tasks. It is pure: it reads no clock, bucket or configuration.
package task

import (
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/rein-harness/rein/internal/event"
)

// FoldVersion is the version of the stored form of Task and Partition.
const FoldVersion = 1

// Task is all that the log says of one task.
//
// Slices other than Open only grow, and an Action is replaced, never changed.
// So Clone is cheap, and its result can be read while the fold goes on.
type Task struct {
	event.Scope
	Roles   []string     `json:"roles,omitempty"`
	Input   string       `json:"input"`
	Request string       `json:"request"`
	Limits  event.Limits `json:"limits"`
	Status  event.Status `json:"status"`
	Spend   event.Spend  `json:"spend"`
	Created time.Time    `json:"created"`
	Updated time.Time    `json:"updated"`
	// Reopened is when a person last took the task up again after an escalation.
	Reopened    time.Time `json:"reopened,omitzero"`
	Traceparent string    `json:"traceparent,omitempty"`

	Workspace *event.Workspace `json:"workspace,omitzero"`
	Reply     *event.Reply     `json:"reply,omitzero"`
	Outside   event.Outside    `json:"outside,omitempty"`

	// Events counts the events applied, and Packs lists where the log holds them.
	Events int      `json:"events"`
	Packs  []uint64 `json:"packs"`

	// Queued is set while an earlier task of the conversation has not left memory.
	Queued bool `json:"queued,omitzero"`
	// Followed is set once a later task of the conversation waits for this one.
	Followed bool `json:"followed,omitzero"`
	// Since is when the clock last started, and zero while it is paused. WorkedMS is the time before that.
	Since    time.Time `json:"since,omitzero"`
	WorkedMS int64     `json:"worked_ms,omitzero"`

	Turns []*event.Turn `json:"turns,omitempty"`
	Notes []Note        `json:"notes,omitempty"`
	// Remarks are what the harness has told the model of its workspace.
	Remarks []Note `json:"remarks,omitempty"`
	Work    Work   `json:"work,omitzero"`
	// Open holds the actions with no final outcome, in the order proposed.
	Open []*Action `json:"open,omitempty"`
	// Done holds the model's closed actions, turn by turn.
	Done   []*Action `json:"done,omitempty"`
	Streak Streak    `json:"streak,omitzero"`
	// Holds lists the ids of all the holds that the task has had.
	Holds []string `json:"holds,omitempty"`
	// Announced lists those that people were last told of.
	Announced []string `json:"announced,omitempty"`

	// Answer is set once an answer has passed its checks.
	Answer *string         `json:"answer,omitzero"`
	Stop   *event.Stop     `json:"stop,omitzero"`
	End    *event.Finished `json:"end,omitzero"`

	// Trips are the partition's that bear on the task. The slice is replaced, never changed.
	Trips []*Trip `json:"-"`
	// Stray is the latest call that was blocked for its host, and Answered the breaker whose probe last had an answer.
	Stray    *Stray `json:"stray,omitzero"`
	Answered string `json:"answered,omitempty"`

	// Parked marks a long-waiting task whose Turns and Done are only in its checkpoint.
	Parked bool `json:"parked,omitzero"`
	// Restores counts the times that the task has come back from a checkpoint.
	Restores int `json:"restores,omitzero"`
}

// Restore returns the task that a checkpoint holds.
func Restore(d *event.Restored) (*Task, error) {
	var t Task
	if d.Fold != FoldVersion || json.Unmarshal(d.State, &t) != nil {
		return nil, fmt.Errorf("the checkpoint is not a task of fold version %d", FoldVersion)
	}
	return &t, nil
}

// Note is what the model was told after a number of turns: by a person on resuming, or by the harness.
type Note struct {
	After int    `json:"after"`
	Text  string `json:"text"`
}

// Clone returns a copy that the fold will not change.
func (t *Task) Clone() *Task {
	c := *t
	c.Open = slices.Clone(t.Open)
	c.Packs, c.Turns, c.Notes, c.Done = slices.Clip(t.Packs), slices.Clip(t.Turns), slices.Clip(t.Notes), slices.Clip(t.Done)
	c.Holds, c.Remarks = slices.Clip(t.Holds), slices.Clip(t.Remarks)
	return &c
}

// Principal returns who asked for the task.
func (t *Task) Principal() event.Principal {
	return event.Principal{Tenant: t.Tenant, User: t.User, Roles: t.Roles}
}

// Action returns the open action with that id, or nil.
func (t *Task) Action(id string) *Action {
	if i := t.index(id); i >= 0 {
		return t.Open[i]
	}
	return nil
}

func (t *Task) index(id string) int {
	return slices.IndexFunc(t.Open, func(a *Action) bool { return a.ID == id })
}

// Any reports whether an open action is in one of the phases.
func (t *Task) Any(phases ...Phase) bool {
	return slices.ContainsFunc(t.Open, func(a *Action) bool { return slices.Contains(phases, a.Phase) })
}

// Fetching reports whether a lookup that serves a is still open.
func (t *Task) Fetching(a *Action) bool {
	return slices.ContainsFunc(t.Open, func(child *Action) bool { return child.Parent == a.ID })
}

// Active reports whether services may work on the task.
func (t *Task) Active() bool { return t.End == nil && !t.Queued && !t.Parked }

// NeedsTurn reports whether the model is due to speak.
func (t *Task) NeedsTurn() bool {
	ready := !t.Exclusive() || t.Work.Holding && !t.Unjudged()
	return t.Active() && t.Outside == "" && ready && len(t.Open) == 0 && t.Answer == nil && t.Stop == nil && t.Exhausted() == nil
}

// Moved is when the task last changed, or its turn came in its conversation.
func (t *Task) Moved() time.Time {
	if t.Since.After(t.Updated) {
		return t.Since
	}
	return t.Updated
}

// Deadline is when the task's time runs out. It is zero while the clock is paused.
func (t *Task) Deadline() time.Time {
	if t.Since.IsZero() {
		return time.Time{}
	}
	return t.Since.Add(time.Duration(t.Limits.MaxDurationMS-t.WorkedMS) * time.Millisecond)
}

func (t *Task) pause(now time.Time) {
	if !t.Since.IsZero() {
		t.WorkedMS += max(0, now.Sub(t.Since).Milliseconds())
		t.Since = time.Time{}
	}
}

func (t *Task) run(now time.Time) {
	t.Status = event.Running
	if t.Since.IsZero() && !t.Queued {
		t.Since = now
	}
}
