package planner

import (
	"context"
	"errors"
	"reflect"
	"time"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/manifest"
	"github.com/rein-harness/rein/internal/task"
	"github.com/rein-harness/rein/services/planner/model"
)

// Plan asks for one turn, and returns its proposals or the model's failure. It fails only if ctx ends.
func Plan(ctx context.Context, m model.Model, agent *manifest.Agent, earlier task.Conversation, t *task.Task, now func() time.Time) ([]*event.Event, error) {
	return planWithin(ctx, m, agent, earlier, t, new(windowOf(agent.Model)), now)
}

// planWithin is Plan for a window, which it halves for as long as the provider finds the request too long.
func planWithin(ctx context.Context, m model.Model, agent *manifest.Agent, earlier task.Conversation, t *task.Task, window *int64, now func() time.Time) ([]*event.Event, error) {
	var spent event.Usage
	began := now()
	for req := ask(agent, earlier, t, *window); ; {
		reply, err := m.Turn(ctx, req)
		if err == nil {
			reply.Turn.Usage = task.Add(reply.Turn.Usage, spent)
			return proposals(t, reply, now()), nil
		}
		failed, classified := errors.AsType[*model.Error](err)
		if !classified || ctx.Err() != nil {
			return nil, err
		}
		spent = task.Add(spent, failed.Usage)
		refused := req
		for failed.Class == model.ContextTooLong && req == refused && *window/2 >= leastWindow {
			*window /= 2
			if smaller := ask(agent, earlier, t, *window); !alike(smaller, refused) {
				req = smaller
			}
		}
		if req == refused {
			failed.Usage = spent
			e := failure(t, failed, now())
			if d, spec := e.Data.(*event.ModelFailure), agent.Model; spec != nil {
				d.Provider, d.Asked, d.Params = spec.Provider, string(spec.Name), model.Params(spec, req)
				d.DurationMS = max(0, float64(e.Time.Sub(began).Microseconds())/1e3)
			}
			return []*event.Event{e}, nil
		}
	}
}

func alike(a, b *model.Request) bool {
	return a.MaxOutputTokens == b.MaxOutputTokens && a.Instructions == b.Instructions && reflect.DeepEqual(a.Messages(), b.Messages())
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
