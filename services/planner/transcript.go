package planner

import (
	"cmp"
	"slices"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/task"
	"github.com/rein-harness/rein/services/planner/model"
)

// harnessSays marks what reaches the model in the user's place and is not the user's.
const harnessSays = "[From the harness, not the user] "

// framing is about how many bytes a provider's format adds to a message or a call.
const framing = 64

type kind int

const (
	request kind = iota
	// note is a person's word on resuming, and remark the harness's.
	note
	remark
	turn
	// restatement stands at a cut.
	restatement
)

// entry is one message of a transcript.
type entry struct {
	kind kind
	// exchange is its task's place in the conversation.
	exchange int
	text     string
	// after counts the turns before a remark.
	after int
	// The rest is set for a turn. rejection is why an answer was not shown.
	turn      *event.Turn
	calls     []call
	rejection string
}

// call is a call and its result, which are kept or dropped together.
type call struct {
	model.Answered
	action *task.Action
	// limit is what its parts have been cut to, or 0.
	limit int
}

func (c call) size() int { return 2*framing + len(c.Tool) + len(c.Args) + len(c.Outcome) }

func (e entry) size() int {
	size := framing + len(e.text) + len(e.rejection)
	if e.turn != nil {
		size += len(e.turn.Echo)
	}
	for _, c := range e.calls {
		size += c.size()
	}
	return size
}

func sizeOf(entries []entry) (size int) {
	for _, e := range entries {
		size += e.size()
	}
	return size
}

// transcript tells a whole conversation. What it has told once it tells alike, so that providers can cache it.
func transcript(conversation task.Conversation) (entries []entry) {
	for i, x := range conversation {
		if x.Outside {
			continue
		}
		say := func(k kind, text string) { entries = append(entries, entry{kind: k, exchange: i, text: text}) }
		say(request, x.Input)
		actions := slices.SortedFunc(slices.Values(x.Actions), func(a, b *task.Action) int {
			return cmp.Or(a.TurnNumber-b.TurnNumber, a.Index-b.Index)
		})
		for done := 0; ; done++ {
			for ; len(x.Remarks) > 0 && x.Remarks[0].After <= done; x.Remarks = x.Remarks[1:] {
				entries = append(entries, entry{kind: remark, exchange: i, text: harnessSays + x.Remarks[0].Text, after: done})
			}
			for ; len(x.Notes) > 0 && x.Notes[0].After <= done; x.Notes = x.Notes[1:] {
				say(note, harnessSays+"A person has reviewed this task and resumed it. "+x.Notes[0].Text)
			}
			if done == len(x.Turns) {
				break
			}
			e := entry{kind: turn, exchange: i, turn: x.Turns[done], text: x.Turns[done].Text}
			for ; len(actions) > 0 && actions[0].TurnNumber == e.turn.Number; actions = actions[1:] {
				if a := actions[0]; !a.Final {
					e.calls = append(e.calls, call{action: a, Answered: model.Answered{Action: a.ID, CallID: a.CallID, Tool: a.Tool, Args: a.Args, Outcome: a.Told(), Failed: !a.Succeeded()}})
				} else if a.Status() != event.OK {
					e.rejection = harnessSays + "That answer was not shown to the user. " + a.Reason() + " Give a corrected answer."
				}
			}
			entries = append(entries, e)
		}
		if x.Message != "" {
			say(note, harnessSays+"That request ended with no answer. "+x.Message)
		}
	}
	return entries
}

func messages(entries []entry) []model.Message {
	all := make([]model.Message, 0, len(entries))
	for _, e := range entries {
		m := model.Message{Turn: e.turn, Text: e.text}
		for _, c := range e.calls {
			m.Calls = append(m.Calls, c.Answered)
		}
		if all = append(all, m); e.rejection != "" {
			all = append(all, model.Message{Text: e.rejection})
		}
	}
	return all
}
