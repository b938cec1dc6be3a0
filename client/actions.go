package client

import (
	"cmp"
	"context"
	"net/url"

	"github.com/rein-harness/rein/internal/event"
)

// Action is one tool call of an agent that has its own loop.
type Action struct {
	Agent string `json:"agent"`
	Tool  string `json:"tool"`
	// Args is whatever encoding/json makes an object of. A json.Number keeps its digits.
	Args any `json:"args,omitzero"`
	// ID makes the same proposal the same action, even from another process. Propose makes one up if it is empty.
	ID string `json:"id"`
	// Conversation groups actions into one task, with one history and one budget.
	Conversation string `json:"conversation,omitempty"`
	// Again makes a new action of a call that would otherwise collect a held one with the same arguments.
	Again bool `json:"again,omitzero"`
}

// Propose has Rein decide an action and run it. It takes the role agent, and returns once the action
// has an outcome or is waiting for a person. A denial is an outcome, not an error.
func (c *Client) Propose(ctx context.Context, action Action) (*Outcome, error) {
	action.ID = cmp.Or(action.ID, event.NewID("call_"))
	outcome, err := one[Outcome](ctx, c, request{path: "/v1/actions" + waitQuery, body: action})
	if err != nil || outcome.Status != ActionRunning {
		return outcome, err
	}
	// Rein would wait through a hold, so each wait is short.
	return until(ctx, c, request{path: actionPath(outcome.ID) + "?wait=1s"}, func(o *Outcome) bool { return o.Status != ActionRunning })
}

// Collect returns the outcome with that ID once it is final, however long people take.
func (c *Client) Collect(ctx context.Context, id string) (*Outcome, error) {
	return until(ctx, c, request{path: actionPath(id) + waitQuery}, func(o *Outcome) bool {
		return o.Status != ActionRunning && o.Status != ActionWaiting
	})
}

func actionPath(id string) string { return "/v1/actions/" + url.PathEscape(id) }
