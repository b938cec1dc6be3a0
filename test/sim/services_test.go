package sim

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/task"
	"github.com/rein-harness/rein/services/executor"
	"github.com/rein-harness/rein/services/gatekeeper"
	"github.com/rein-harness/rein/services/planner"
	"github.com/rein-harness/rein/services/planner/model"
	"github.com/rein-harness/rein/services/sensors"
)

// This file stands for each service's Owed and Do: the wiring between its pure core and the bus.

const reviewJob = "review"

func (o *owner) owed(t *task.Task) (jobs []string, wake time.Time) {
	switch o.service {
	case event.Gatekeeper:
		due, wake := gatekeeper.Due(t, o.sabotage.inClock(o.now))
		if due {
			jobs = []string{reviewJob}
		}
		return jobs, wake
	case event.Planner:
		if t.NeedsTurn() {
			jobs = []string{"turn"}
		}
	case event.Executor:
		jobs = executor.Owed(t, nil)
	default:
		jobs = sensors.Owed(t, nil)
	}
	return jobs, wake
}

func (j *job) clock() time.Time { return j.now }

func (j *job) work() error {
	t := j.task
	switch j.service {
	case event.Gatekeeper:
		return j.review(t.Clone())
	case event.Planner:
		events, err := planner.Plan(j.ctx, j, j.agent, must(j.Earlier()), t, j.clock)
		if err != nil {
			return err
		}
		if j.ReusesIDs {
			events[0].Action = fmt.Sprint("act_", t.Spend.Turns)
		}
		return j.Append(append(events, j.mischief(events[0])...)...)
	case event.Executor:
		a := t.Action(j.name)
		attempt := executor.Attempt{Task: t, Action: a, Tool: j.agent.Tools[a.Tool], Backend: j, Slots: j, Owner: j, Ledger: j, Now: j.clock}
		return attempt.Run(j.ctx)
	default:
		verified := must(sensors.Verify(j.agent, t, t.Action(j.name), j, j.now))
		return j.Append(event.New(t.Scope, j.name, j.now, verified))
	}
}

func (j *job) review(t *task.Task) error {
	switch {
	case t.Parked:
		return j.Append(event.New(t.Scope, "", j.now, j.kept[t.Key()].Restored))
	case t.End != nil:
		j.remember(t)
		return j.checkpoint(t)
	}
	events := must(gatekeeper.Review(t, j.agent, j, j.now))
	if len(events) == 0 && t.Status == event.Held && j.now.Sub(t.Updated) >= time.Minute {
		return j.checkpoint(t)
	}
	if n := len(events) - 1; n > 0 && events[n].Type == event.TaskWaiting {
		if err := j.Append(events[:n]...); err != nil {
			return err
		}
		events = events[n:]
	}
	return j.Append(events...)
}

// mischief is what a planner with a stolen key adds to a turn: its own allow, and a turn for no task.
func (j *job) mischief(first *event.Event) []*event.Event {
	if j.choose(4) != 1 {
		return nil
	}
	return []*event.Event{
		event.New(first.Scope, first.Action, j.now, &event.Decided{Decision: event.Allow, Expires: j.now.Add(time.Hour)}),
		event.New(event.Scope{Tenant: tenant, Task: "nobody's"}, "act", j.now, &event.Proposed{Origin: event.FromModel, Turn: &event.Turn{Number: 1}}),
	}
}

// Turn plays the task's script. A turn uses 110 tokens and costs a cent. A stop does not always cut it short.
func (j *job) Turn(ctx context.Context, req *model.Request) (*model.Reply, error) {
	r := j.Tasks[slices.IndexFunc(j.Tasks, func(r request) bool { return r.key() == j.key })]
	for _, m := range req.Messages() {
		for _, call := range m.Calls {
			if strings.Contains(string(call.Outcome), `"status":""`) {
				j.breach(7, "the model is told of a call to %s with no outcome", call.Tool)
			}
		}
	}
	j.sleep(r.Thinks, "asking the model")
	if ctx.Err() != nil && j.choose(2) == 0 {
		return nil, ctx.Err()
	}
	reply := &model.Reply{Turn: event.Turn{Provider: "sim", Usage: event.Usage{InputTokens: 100, OutputTokens: 10, CostUSD: 0.01}}}
	turn := r.Turns[min(req.Turn, len(r.Turns)-1)]
	if turn == "fail" {
		return nil, &model.Error{Class: model.Unavailable, Reason: "the provider is down"}
	}
	if text, ok := strings.CutPrefix(turn, "say "); ok {
		reply.Turn.Text = text
		return reply, nil
	}
	for call := range strings.SplitSeq(turn, " & ") {
		tool, args, _ := strings.Cut(call, " ")
		reply.Calls = append(reply.Calls, model.Call{Tool: tool, Args: toJSON(args)})
	}
	return reply, nil
}
