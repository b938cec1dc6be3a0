package planner

import (
	"context"
	"errors"
	"time"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/manifest"
	"github.com/rein-harness/rein/internal/task"
	"github.com/rein-harness/rein/services/planner/model"
)

// Plan asks for one turn, and returns its proposals or the model's failure. It fails only if ctx ends.
func Plan(ctx context.Context, m model.Model, agent *manifest.Agent, earlier task.Conversation, t *task.Task, now func() time.Time) ([]*event.Event, error) {
	req := &model.Request{
		Instructions: agent.Instructions, Turn: t.Spend.Turns, MaxOutputTokens: outputBudget(agent.Model, t),
		Messages: func() []model.Message { return transcript(append(earlier[:len(earlier):len(earlier)], t.Exchange())) },
	}
	for _, tool := range agent.Offered {
		req.Tools = append(req.Tools, model.Tool{Name: tool.Name, Description: tool.Description, Input: tool.Input.Raw})
	}
	if agent.Answer.Schema != nil {
		req.AnswerSchema = agent.Answer.Schema.Raw
	}
	for {
		reply, err := m.Turn(ctx, req)
		failed, classified := errors.AsType[*model.Error](err)
		switch {
		case err == nil:
			return proposals(t, reply, now()), nil
		case !classified || ctx.Err() != nil:
			return nil, err
		case failed.Class == model.ContextTooLong && len(earlier) > 0:
			earlier = earlier[(len(earlier)+1)/2:]
		default:
			return []*event.Event{failure(t, failed, now())}, nil
		}
	}
}

// outputBudget keeps a turn from writing more than the task has left to spend.
func outputBudget(spec *manifest.Model, t *task.Task) int64 {
	budget := min(spec.MaxOutputTokens, t.Limits.MaxTaskTokens-t.Tokens())
	if price := spec.Price; price != nil && price.Output > 0 {
		budget = int64(min(float64(budget), (t.Limits.MaxCostUSD-t.Spend.CostUSD)/price.Output*1e6+1))
	}
	return budget
}

// proposals mints an action for each call, since a provider's ids may be empty or repeat.
func proposals(t *task.Task, reply *model.Reply, now time.Time) []*event.Event {
	var all []*event.Proposed
	for _, call := range reply.Calls {
		all = append(all, &event.Proposed{Origin: event.FromModel, Tool: call.Tool, Args: call.Args, CallID: call.ID, Flaw: call.Flaw})
	}
	if all == nil {
		all = append(all, &event.Proposed{Origin: event.FromModel, Tool: event.AnswerTool, Final: true, Flaw: reply.Flaw})
	}
	turn := reply.Turn
	turn.Number = t.Spend.Turns + 1
	all[0].Turn = &turn
	events := make([]*event.Event, len(all))
	for i, p := range all {
		events[i] = event.New(t.Scope, event.NewID("act_"), now, p)
	}
	return events
}

func failure(t *task.Task, err *model.Error, now time.Time) *event.Event {
	return event.New(t.Scope, "", now, &event.ModelFailure{Turn: t.Spend.Turns + 1, Class: string(err.Class), Reason: err.Reason, Usage: err.Usage})
}
