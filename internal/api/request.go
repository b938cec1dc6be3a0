package api

import (
	"errors"
	"strings"
	"unicode"

	"github.com/rein-harness/rein/internal/event"
)

// The limits of a request.
const (
	MaxInputBytes = 64 << 10
	MaxNameBytes  = 128
	MaxNoteBytes  = 8 << 10
	MaxPage       = 1000
	maxDepth      = 64
	// MaxBodyBytes leaves room for an input in which every byte is escaped.
	MaxBodyBytes = 512 << 10
)

// A client that asks for a task's state hears TaskRunning, if the task is neither held nor at its end.
const (
	StateRequested event.Type = "rein.task.state.requested.v1"
	TaskRunning    event.Type = "rein.task.running.v1"
)

// NoticeType is the type of the notice that carries a task of that status.
func NoticeType(status event.Status) event.Type {
	switch {
	case status.Ended():
		return event.TaskFinished
	case status == event.Held:
		return event.TaskWaiting
	}
	return TaskRunning
}

// Submission asks for a task.
type Submission struct {
	Agent        string `json:"agent"`
	Input        string `json:"input"`
	ID           string `json:"id,omitempty"`
	Conversation string `json:"conversation,omitempty"`
}

// Check returns the problem with a submission, or nil.
func (s *Submission) Check() error {
	switch {
	case strings.TrimSpace(s.Input) == "":
		return Invalid.At("input", "is required")
	case len(s.Input) > MaxInputBytes:
		return TooLarge.At("input", "has %d bytes, and the limit is %d", len(s.Input), MaxInputBytes)
	case s.Conversation != "":
		if err := CheckName("conversation", s.Conversation); err != nil {
			return err
		}
	}
	return errors.Join(CheckName("agent", s.Agent), CheckName("id", s.ID))
}

// Answer is a person's answer to a hold.
type Answer struct {
	// ID is the hold's. Over HTTP it comes from the path.
	ID       string     `json:"id,omitempty"`
	Decision string     `json:"decision"`
	Comment  string     `json:"comment,omitempty"`
	Args     event.JSON `json:"args,omitzero"`
}

// Check returns the problem with an answer, or nil.
func (a *Answer) Check() error {
	switch {
	case a.Decision != event.Approve && a.Decision != event.Reject:
		return Invalid.At("decision", `must be "approve" or "reject"`)
	case a.Args != nil && (a.Args.Kind() != '{' || a.Decision != event.Approve):
		return Invalid.At("args", `must be an object, and goes only with "approve"`)
	case !event.Within(a.Args, maxDepth):
		return Invalid.At("args", "nests deeper than %d levels", maxDepth)
	}
	return errors.Join(CheckName("id", a.ID), checkNote("comment", a.Comment))
}

// Cancel stops a task.
type Cancel struct {
	Reason string `json:"reason,omitempty"`
	// Finish ends an outside agent's session as if it had gone idle.
	Finish bool `json:"finish,omitzero"`
}

// Check returns the problem with a cancellation, or nil.
func (c *Cancel) Check() error { return checkNote("reason", c.Reason) }

// Resume continues an escalated task. A limit that is set replaces the task's.
type Resume struct {
	Note          string  `json:"note,omitempty"`
	MaxTurns      int     `json:"max_turns,omitzero"`
	MaxToolCalls  int     `json:"max_tool_calls,omitzero"`
	MaxDurationMS int64   `json:"max_duration_ms,omitzero"`
	MaxTaskTokens int64   `json:"max_task_tokens,omitzero"`
	MaxCostUSD    float64 `json:"max_cost_usd,omitzero"`
}

// Check returns the problem with a resumption, or nil.
func (r *Resume) Check() error {
	const year = 365 * 24 * 3600 * 1000
	if r.MaxDurationMS > year {
		return Invalid.At("max_duration_ms", "must be at most a year")
	}
	return errors.Join(
		checkLimit("max_turns", r.MaxTurns), checkLimit("max_tool_calls", r.MaxToolCalls), checkLimit("max_duration_ms", r.MaxDurationMS),
		checkLimit("max_task_tokens", r.MaxTaskTokens), checkLimit("max_cost_usd", r.MaxCostUSD), checkNote("note", r.Note),
	)
}

func checkLimit[T int | int64 | float64](field string, limit T) error {
	if limit < 0 {
		return Invalid.At(field, "must be positive")
	}
	return nil
}

// Resolve records what became of a write whose outcome was lost.
type Resolve struct {
	Action   string `json:"action"`
	Happened *bool  `json:"happened"`
	Note     string `json:"note,omitempty"`
}

// Check returns the problem with a resolution, or nil.
func (r *Resolve) Check() error {
	if r.Happened == nil {
		return Invalid.At("happened", "must be true or false")
	}
	return errors.Join(CheckName("action", r.Action), checkNote("note", r.Note))
}

// CheckName returns the problem with an id or a name, or nil.
func CheckName(field, name string) error {
	switch {
	case name == "":
		return Invalid.At(field, "is required")
	case len(name) > MaxNameBytes:
		return Invalid.At(field, "has %d bytes, and the limit is %d", len(name), MaxNameBytes)
	case strings.ContainsFunc(name, func(r rune) bool { return unicode.IsControl(r) || r == unicode.ReplacementChar }):
		return Invalid.At(field, "must be text with no control characters")
	case name == "." || name == "..":
		return Invalid.At(field, "must not be %q, which cannot stand in a URL", name)
	}
	return nil
}

func checkNote(field, note string) error {
	if len(note) > MaxNoteBytes {
		return TooLarge.At(field, "has %d bytes, and the limit is %d", len(note), MaxNoteBytes)
	}
	return nil
}
