package planner

import (
	"sync"

	"github.com/rein-harness/rein/internal/manifest"
	"github.com/rein-harness/rein/internal/task"
	"github.com/rein-harness/rein/services/planner/model"
)

const (
	// defaultWindow is in tokens. Most hosted models take at least as many.
	defaultWindow = 128_000
	leastWindow   = 1024
	// bytesPerToken is low enough for code, JSON and Chinese.
	bytesPerToken = 3
	// leastRoom is what the transcript gets even if the instructions and tools seem to fill the window.
	leastRoom = 2 << 10
)

// windowOf returns how many tokens a model is taken to hold, until it refuses them.
func windowOf(spec *manifest.Model) int64 {
	if spec.ContextWindow > 0 {
		return spec.ContextWindow
	}
	return max(defaultWindow, 3*spec.MaxOutputTokens)
}

// ask builds the request for a task's next turn, to fit a window of that many tokens. It is pure.
func ask(agent *manifest.Agent, earlier task.Conversation, t *task.Task, window int64) *model.Request {
	output := min(agent.Model.MaxOutputTokens, window/3)
	room := int(window-output) * bytesPerToken
	req := &model.Request{Instructions: instructions(agent, room/4), Turn: t.Spend.Turns, MaxOutputTokens: min(output, outputBudget(agent.Model, t))}
	if agent.Answer.Schema != nil {
		req.AnswerSchema = agent.Answer.Schema.Raw
	}
	room -= len(req.Instructions) + len(req.AnswerSchema)
	for _, tool := range agent.Offered {
		req.Tools = append(req.Tools, model.Tool{Name: tool.Name, Description: tool.Description, Input: tool.Input.Raw})
		room -= framing + len(tool.Name) + len(tool.Description) + len(tool.Input.Raw)
	}
	req.Messages = sync.OnceValue(func() []model.Message { return messages(tell(earlier, t, max(room, leastRoom))) })
	return req
}

// tell returns a task's transcript, after those of its conversation, in room bytes.
func tell(earlier task.Conversation, t *task.Task, room int) []entry {
	return compact(transcript(append(earlier[:len(earlier):len(earlier)], t.Exchange())), room, func(exchange, turns int) string {
		if exchange < len(earlier) {
			return wasCut
		}
		return restate(t, turns, room/6)
	})
}

// outputBudget keeps a turn from writing more than the task has left to spend.
func outputBudget(spec *manifest.Model, t *task.Task) int64 {
	budget := min(spec.MaxOutputTokens, t.Limits.MaxTaskTokens-t.Tokens())
	if price := spec.Price; price != nil && price.Output > 0 {
		budget = int64(min(float64(budget), (t.Limits.MaxCostUSD-t.Spend.CostUSD)/price.Output*1e6+1))
	}
	return budget
}
