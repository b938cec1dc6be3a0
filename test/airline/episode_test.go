package airline_test

import (
	"fmt"
	"sync"
	"testing"
)

// episode is one customer's conversation, and what became of it.
type episode struct {
	name  string
	tasks []*task

	mu       sync.Mutex
	world    *world
	arrivals []arrival
}

// task is one message of the customer, the calls that the model then makes, and its answer.
type task struct {
	input, answer string
	calls         []*call
	// id and status, with its reason, are Rein's.
	id, status string
}

type call struct {
	id, tool, args string
	// text is what the model said along with the call.
	text string
	// index is the call's place in the recording, and recorded the result that it got there.
	index    int
	recorded string

	// broken is the referee's verdict when the call was proposed.
	broken []string
	// arrivedBefore counts the episode's writes at the backend until then, and arrived holds the call's own.
	arrivedBefore int
	arrived       []arrival
	// told is the status that the model got back.
	told string
}

// closingAnswer ends a task where the recording stops short of an answer.
const closingAnswer = "Goodbye."

func episodeName(task, trial int) string { return fmt.Sprintf("task%d-trial%d", task, trial) }

func loadEpisodes(t *testing.T, db *database, path string) map[string]*episode {
	t.Helper()
	type recording struct {
		Task     int           `json:"task_id"`
		Trial    int           `json:"trial"`
		Messages []chatMessage `json:"traj"`
	}
	episodes := map[string]*episode{}
	for _, r := range parse[[]recording](t, read(t, path)) {
		e := &episode{name: episodeName(r.Task, r.Trial), world: newWorld(db)}
		var current *task
		for i, m := range r.Messages {
			switch {
			case m.Role == "user":
				current = &task{input: m.Content, answer: closingAnswer}
				e.tasks = append(e.tasks, current)
			case m.Role != "assistant":
			case len(m.Calls) > 0:
				// The benchmark ran only the first call of a turn.
				c := &call{id: m.Calls[0].ID, tool: m.Calls[0].Function.Name, args: m.Calls[0].Function.Arguments, text: m.Content, index: i}
				if i+1 < len(r.Messages) {
					c.recorded = r.Messages[i+1].Content
				}
				current.calls = append(current.calls, c)
			case m.Content != "":
				current.answer = m.Content
			}
		}
		episodes[e.name] = e
	}
	return episodes
}
