// Package hook turns Claude Code's tool hooks into actions for Rein to judge, and Rein's verdicts
// into the hooks' answers. It does no I/O but through the file system that it is given.
package hook

import (
	"errors"
	"fmt"
	"path"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/event"
)

// MaxEventBytes bounds a hook's input, which after a tool has run holds all its output.
const MaxEventBytes = 64 << 20

// The events that the hook serves.
const (
	before       = "PreToolUse"
	after        = "PostToolUse"
	afterFailure = "PostToolUseFailure"
)

// Event is what Claude Code gives a hook.
type Event struct {
	Name       string     `json:"hook_event_name"`
	Session    string     `json:"session_id"`
	Transcript string     `json:"transcript_path"`
	Cwd        string     `json:"cwd"`
	Tool       string     `json:"tool_name"`
	Input      event.JSON `json:"tool_input"`
	Response   event.JSON `json:"tool_response"`
	Error      string     `json:"error"`
}

// Parse reads an event.
func Parse(input event.JSON) (*Event, error) {
	if len(input) > MaxEventBytes {
		return nil, fmt.Errorf("the hook's input is over %d MiB", MaxEventBytes>>20)
	}
	// JavaScript cuts strings within a character. Format mends that, as Node does when it writes one.
	var e Event
	err := input.Format(jsontext.AllowInvalidUTF8(true))
	if err == nil {
		err = json.Unmarshal(input, &e)
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("the hook's input is not Claude Code's JSON: %w", err)
	case e.Name != before && e.Name != after && e.Name != afterFailure:
		return nil, fmt.Errorf("hook_event_name is %.64q, and the hook serves only %s, %s and %s", e.Name, before, after, afterFailure)
	case e.Session == "" || e.Tool == "" || e.Input.Kind() != '{':
		return nil, errors.New("the hook's input needs session_id, tool_name, and an object in tool_input")
	case !path.IsAbs(e.Cwd):
		return nil, errors.New("the hook's input needs an absolute path in cwd")
	}
	return &e, nil
}

// report returns what came of the call, or nil before it has run.
func (e *Event) report() *event.Reported {
	switch e.Name {
	case after:
		return &event.Reported{Status: event.OK, Result: bounded(e.Response)}
	case afterFailure:
		return &event.Reported{Status: event.Failed, Reason: event.Cut(e.Error, api.MaxNoteBytes-len("…"))}
	}
	return nil
}

// maxResultDepth is below what the gateway accepts.
const maxResultDepth = 32

// bounded makes a result fit in a report. It keeps the shape if it can, since checks read its fields.
func bounded(result event.JSON) event.JSON {
	fits := func(r event.JSON) bool { return len(r) <= api.MaxInputBytes && event.Within(r, maxResultDepth) }
	if fits(result) {
		return result
	}
	for limit := 48 << 10; limit > 256 && event.Within(result, maxResultDepth); limit /= 2 {
		if result = rewrite("", result, limit/64, func(_, text string) string { return event.Cut(text, limit) }); fits(result) {
			return result
		}
	}
	return event.Text(event.Cut(string(result), api.MaxInputBytes/8))
}

// rewrite changes each string of a value, given the key that it stands under, and keeps the first items of each list.
func rewrite(key string, value event.JSON, items int, change func(key, text string) string) event.JSON {
	var (
		text    string
		list    []event.JSON
		members map[string]event.JSON
	)
	switch kind := value.Kind(); {
	case kind == '"' && json.Unmarshal(value, &text) == nil:
		return event.Text(change(key, text))
	case kind == '[' && json.Unmarshal(value, &list) == nil:
		list = list[:min(items, len(list))]
		for i, item := range list {
			list[i] = rewrite(key, item, items, change)
		}
		value, _ = event.Marshal(list) // its parts are valid
	case kind == '{' && json.Unmarshal(value, &members) == nil:
		for name, member := range members {
			members[name] = rewrite(name, member, items, change)
		}
		value, _ = event.Marshal(members)
	}
	return value
}
