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

// transcript tells a conversation to a model. What it has told once it tells alike, so that providers can cache it.
func transcript(conversation task.Conversation) []model.Message {
	var messages []model.Message
	say := func(text string) { messages = append(messages, model.Message{Text: text}) }
	for _, x := range conversation {
		say(x.Input)
		actions := slices.SortedFunc(slices.Values(x.Actions), func(a, b *task.Action) int {
			return cmp.Or(a.TurnNumber-b.TurnNumber, a.Index-b.Index)
		})
		for done := 0; ; done++ {
			for _, note := range x.Notes {
				if note.After == done {
					say(harnessSays + "A person has reviewed this task and resumed it. " + note.Text)
				}
			}
			if done == len(x.Turns) {
				break
			}
			turn := x.Turns[done]
			message := model.Message{Turn: turn, Text: turn.Text}
			var rejected *task.Action
			for ; len(actions) > 0 && actions[0].TurnNumber == turn.Number; actions = actions[1:] {
				if a := actions[0]; !a.Final {
					message.Calls = append(message.Calls, model.Answered{Action: a.ID, CallID: a.CallID, Tool: a.Tool, Args: a.Args, Outcome: a.Told(), Failed: !a.Succeeded()})
				} else if a.Status() != event.OK {
					rejected = a
				}
			}
			if messages = append(messages, message); rejected != nil {
				say(harnessSays + "That answer was not shown to the user. " + rejected.Reason() + " Give a corrected answer.")
			}
		}
		if x.Message != "" {
			say(harnessSays + "That request ended with no answer. " + x.Message)
		}
	}
	return messages
}
