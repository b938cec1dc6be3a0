package task

import (
	"slices"
	"time"

	"github.com/rein-harness/rein/internal/event"
)

// A conversation forgets its oldest tasks past these limits. It always keeps the latest.
const (
	maxExchanges         = 200
	maxConversationBytes = 512 << 10
)

// Exchange is what one task adds to a conversation.
type Exchange struct {
	Task   string       `json:"task"`
	Agent  string       `json:"agent"`
	Status event.Status `json:"status"`
	Input  string       `json:"input"`
	// Outside marks an outside agent's task, which has actions and no turns.
	Outside bool `json:"outside,omitzero"`
	// Message is the harness's word on a task that ended with no answer.
	Message string        `json:"message,omitempty"`
	Turns   []*event.Turn `json:"turns,omitempty"`
	Notes   []Note        `json:"notes,omitempty"`
	Remarks []Note        `json:"remarks,omitempty"`
	Actions []*Action     `json:"actions,omitempty"`
	Ended   time.Time     `json:"ended,omitzero"`
}

// Conversation holds the ended tasks of a thread, oldest first.
type Conversation []Exchange

// Exchange returns the task's own part of its conversation, so far.
func (t *Task) Exchange() Exchange {
	x := Exchange{Task: t.Task, Agent: t.Agent, Status: t.Status, Input: t.Input, Outside: t.Outside != "", Turns: t.Turns, Notes: t.Notes, Remarks: t.Remarks, Actions: t.Done}
	if t.End != nil {
		x.Ended = t.Updated
		x.Actions = slices.Concat(t.Done, t.Open)
		if t.Answer == nil {
			x.Message = t.End.Report.Message
		}
	}
	return x
}

// Before leaves out a task's own earlier end, which a resumed task has.
func (c Conversation) Before(task string) Conversation {
	return slices.DeleteFunc(slices.Clone(c), func(x Exchange) bool { return x.Task == task })
}

// With returns the conversation with x as its latest task, and whether that changes it.
func (c Conversation) With(x Exchange) (Conversation, bool) {
	if slices.ContainsFunc(c, func(old Exchange) bool { return old.Task == x.Task && !old.Ended.Before(x.Ended) }) {
		return c, false
	}
	c = append(c.Before(x.Task), x)
	first, size := len(c)-1, x.size()
	for first > 0 && len(c)-first < maxExchanges {
		if size += c[first-1].size(); size > maxConversationBytes {
			break
		}
		first--
	}
	return c[first:], true
}

func (x Exchange) size() int {
	size := len(x.Input)
	for _, turn := range x.Turns {
		size += len(turn.Text) + len(turn.Echo)
	}
	for _, a := range x.Actions {
		size += len(a.Args) + len(a.Told())
	}
	return size
}
