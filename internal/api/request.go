package api

import (
	"bytes"
	"errors"
	"reflect"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/rein-harness/rein/internal/event"
)

// The limits of a request.
const (
	MaxInputBytes = 64 << 10
	MaxNameBytes  = 128
	MaxNoteBytes  = 8 << 10
	maxDepth      = 64
	// MaxBodyBytes leaves room for an input in which every byte is escaped.
	MaxBodyBytes = 512 << 10
)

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
		return Invalid.Errorf("input is required")
	case len(s.Input) > MaxInputBytes:
		return TooLarge.Errorf("input has %d bytes, and the limit is %d", len(s.Input), MaxInputBytes)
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
		return Invalid.Errorf(`decision must be "approve" or "reject"`)
	case a.Args != nil && (a.Args.Kind() != '{' || a.Decision != event.Approve):
		return Invalid.Errorf(`args must be an object, and goes only with "approve"`)
	case !event.Within(a.Args, maxDepth):
		return Invalid.Errorf("args nests deeper than %d levels", maxDepth)
	}
	return errors.Join(CheckName("id", a.ID), checkNote("comment", a.Comment))
}

// Cancel stops a task.
type Cancel struct {
	Reason string `json:"reason,omitempty"`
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
	if r.MaxTurns < 0 || r.MaxToolCalls < 0 || r.MaxDurationMS < 0 || r.MaxDurationMS > year || r.MaxTaskTokens < 0 || r.MaxCostUSD < 0 {
		return Invalid.Errorf("a limit must be positive, and max_duration_ms at most a year")
	}
	return checkNote("note", r.Note)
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
		return Invalid.Errorf("happened must be true or false")
	}
	return errors.Join(CheckName("action", r.Action), checkNote("note", r.Note))
}

// CheckName returns the problem with an id or a name, or nil.
func CheckName(field, name string) error {
	switch {
	case name == "":
		return Invalid.Errorf("%s is required", field)
	case len(name) > MaxNameBytes:
		return Invalid.Errorf("%s has %d bytes, and the limit is %d", field, len(name), MaxNameBytes)
	case strings.ContainsFunc(name, func(r rune) bool { return unicode.IsControl(r) || r == unicode.ReplacementChar }):
		return Invalid.Errorf("%s must be text with no control characters", field)
	case name == "." || name == "..":
		return Invalid.Errorf("%s must not be %q, which cannot stand in a URL", field, name)
	}
	return nil
}

func checkNote(field, note string) error {
	if len(note) > MaxNoteBytes {
		return TooLarge.Errorf("%s has %d bytes, and the limit is %d", field, len(note), MaxNoteBytes)
	}
	return nil
}

// Decode reads a request's JSON. Its problem names the field and never quotes a value.
func Decode(body []byte, into any) error {
	err := json.Unmarshal(bytes.TrimPrefix(body, []byte("\ufeff")), into, json.RejectUnknownMembers(true))
	if err == nil {
		return nil
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return Invalid.Errorf("the JSON is not valid at byte %d: %v", syntax.ByteOffset, syntax.Err)
	}
	wrong, ok := errors.AsType[*json.SemanticError](err)
	switch {
	case !ok || wrong.JSONPointer == "":
		return Invalid.Errorf("the body must be a JSON object")
	case errors.Is(err, json.ErrUnknownName):
		return Invalid.Errorf("unknown field %.64q", wrong.JSONPointer.LastToken())
	}
	return Invalid.Errorf("%.64s must be %s", wrong.JSONPointer[1:], kindName(wrong.GoType))
}

func kindName(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice:
		return "a list"
	case reflect.Int, reflect.Int64:
		return "a whole number"
	case reflect.Float64:
		return "a number"
	default:
		return "an object"
	}
}
