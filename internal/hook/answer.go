package hook

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/task"
)

// Answer is what a hook prints for Claude Code. It never says "allow", which would skip Claude's own prompts.
type Answer struct {
	Decision string  `json:"decision,omitempty"`
	Reason   string  `json:"reason,omitempty"`
	Specific details `json:"hookSpecificOutput"`
}

type details struct {
	Event      string     `json:"hookEventName"`
	Permission string     `json:"permissionDecision,omitempty"`
	Reason     string     `json:"permissionDecisionReason,omitempty"`
	Output     event.JSON `json:"updatedToolOutput,omitzero"`
}

// Answer returns what to say of a call's outcome, or nil if Rein has no objection.
func (e *Event) Answer(c Call, o *task.Outcome) (*Answer, error) {
	switch {
	case o.Status == task.StatusRunning:
		return nil, fmt.Errorf("the action %s is still being judged", o.ID)
	case e.Name == afterFailure || e.Name == after && o.Status == event.OK:
		return nil, nil
	case e.Name == after:
		reason := "Rein withholds this result, though the call has run. " + o.Reason
		return &Answer{Decision: "block", Reason: reason, Specific: details{Event: e.Name, Output: e.withheld(reason)}}, nil
	case c.Refusal != "":
		return e.permission("deny", "Rein denies this.", c.Refusal, c.Hint), nil
	case o.Status == task.StatusWaiting && o.Approval != nil:
		return e.permission("deny", "Rein holds this for an approver.", o.Reason,
			fmt.Sprintf("It has not run. Tell the user that an approver must run `rein approve %s`, and then make exactly this call again.", o.Approval.ID)), nil
	case o.Status != task.StatusAllowed:
		return e.permission("deny", "Rein denies this.", cmp.Or(o.Reason, "Its status is "+string(o.Status)+"."), c.Hint), nil
	case o.Edited != nil:
		return e.permission("deny", "Rein denies this. The approver wants other arguments, which need an approval of their own:", string(o.Edited)), nil
	case o.Confirm:
		return e.permission("ask", "Rein:", o.Reason), nil
	}
	return nil, nil
}

func (e *Event) permission(decision string, sentences ...string) *Answer {
	return &Answer{Specific: details{Event: e.Name, Permission: decision, Reason: strings.TrimSpace(strings.Join(sentences, " "))}}
}

// structural lists the keys of Claude's results whose text is one of a fixed few.
var structural = []string{"type", "mode", "status"}

// withheld returns the result with nothing in it. Claude Code ignores a replacement of another shape.
func (e *Event) withheld(reason string) event.JSON {
	if strings.HasPrefix(e.Tool, "mcp__") || !event.Within(e.Response, maxResultDepth) {
		return event.Text(reason)
	}
	return rewrite("", e.Response, 0, func(key, text string) string {
		if slices.Contains(structural, key) {
			return text
		}
		return "(withheld)"
	})
}
