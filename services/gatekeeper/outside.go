package gatekeeper

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/bus"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/manifest"
	"github.com/rein-harness/rein/internal/policy"
	"github.com/rein-harness/rein/internal/task"
)

// A session takes no action past these: open ones, and denied ones beyond its budget.
const (
	maxOpenActions = 1000
	maxDenials     = 1000
)

// asked is an outside agent's action on its way into a task.
type asked struct {
	*api.Input
	agent  *manifest.Agent
	id     string
	digest string
}

// act puts an outside agent's action in the log, unless it is there already, and returns where it stands.
func (g *gatekeeper) act(ctx context.Context, s *bus.Shard, in *api.Input) (outcome *task.Outcome, err error) {
	q := &asked{Input: in, id: "act_" + in.ActKey()}
	if q.agent, err = g.agent(ctx, in); err != nil {
		return nil, err
	}
	if q.digest, err = policy.Digest(in.Act.Args); err != nil {
		return nil, api.Invalid.At("args", "cannot be read: %v", err)
	}
	if in.Act.Conversation == "" {
		return g.begin(ctx, s, q)
	}
	// One action of a conversation at a time, so that two cannot each open a session.
	thread := task.Thread{Tenant: in.Caller.Tenant, User: in.Caller.User, Conversation: in.Act.Conversation}
	err = s.Exclusively(ctx, event.Key{Tenant: thread.Tenant}, bus.Key(thread.User, thread.Conversation), func(*task.Task) (err error) {
		outcome, err = g.join(ctx, s, q, thread)
		return err
	})
	return outcome, err
}

// join looks for the action in its conversation, and else adds it to the session that is under way, or opens one.
func (g *gatekeeper) join(ctx context.Context, s *bus.Shard, q *asked, thread task.Thread) (outcome *task.Outcome, err error) {
	var queue []event.Key
	s.Read(func(p *task.Partition) { queue = p.Queued(thread) })
	var earlier task.Conversation
	for i, key := range queue {
		err = s.Exclusively(ctx, key, job, func(t *task.Task) (err error) {
			if t == nil {
				return nil
			}
			var events []*event.Event
			if t.Parked {
				restored, err := g.recall(ctx, s, key)
				if err != nil {
					return err
				}
				if t, err = task.Restore(restored); err != nil {
					return err
				}
				events = append(events, event.New(t.Scope, "", time.Now(), restored))
			}
			var data event.Data
			if outcome, data, err = q.within(t); outcome == nil && err == nil && i == len(queue)-1 && q.mayJoin(t) {
				if earlier, err = g.earlier(ctx, t, i == 0); err == nil {
					outcome, data, err = q.next(t, earlier)
				}
			}
			if data == nil || err != nil {
				return err
			}
			return s.Append(append(events, event.New(t.Scope, outcome.Action, time.Now(), data))...)
		})
		if outcome != nil || err != nil {
			return outcome, err
		}
	}
	if earlier, err = g.conn.Thread(ctx, thread); err != nil {
		return nil, err
	}
	if outcome, err = q.among(earlier); outcome != nil || err != nil {
		return outcome, err
	}
	return g.begin(ctx, s, q)
}

// earlier returns the ended tasks of t's conversation. Only for the one at the head can they be cached.
func (g *gatekeeper) earlier(ctx context.Context, t *task.Task, head bool) (task.Conversation, error) {
	if head {
		return g.conn.Conversation(ctx, t)
	}
	return g.conn.Thread(ctx, t.Thread())
}

// begin opens a task for the action.
func (g *gatekeeper) begin(ctx context.Context, s *bus.Shard, q *asked) (*task.Outcome, error) {
	if q.Act.Report != nil {
		return nil, api.NotFound.Errorf("no allowed call with this tool and these arguments is waiting for its report")
	}
	ask := opening{id: "tsk_" + q.ActKey(), conversation: q.Act.Conversation, request: q.Act.Tool + " " + q.digest, outside: event.OneAction}
	if ask.action, ask.first = q.id, q.proposal(); q.Session {
		ask.outside = event.Session
	}
	return running(ask.id, q.id, q.Act.Tool), s.Exclusively(ctx, event.Key{Tenant: q.Caller.Tenant, Task: ask.id}, job, func(t *task.Task) error {
		_, err := g.admit(ctx, s, q.Input, ask, t)
		return err
	})
}

func running(id, action, tool string) *task.Outcome {
	return (&task.Task{Scope: event.Scope{Task: id}}).Outcome(&task.Action{ID: action, Proposed: event.Proposed{Tool: tool}})
}

func (q *asked) proposal() *event.Proposed {
	return &event.Proposed{Origin: event.FromOutside, Tool: q.Act.Tool, Args: q.Act.Args, SelfRun: q.Act.SelfRun}
}

// mayJoin reports whether a task is a session that the action can be added to. Identity is stamped once, so it must be the same.
func (q *asked) mayJoin(t *task.Task) bool {
	return q.Session && q.Act.Report == nil && t.Outside == event.Session && t.End == nil && t.Stop == nil && t.AgentVersion == q.On.Version &&
		slices.Equal(t.Roles, q.Caller.Roles) && cmp.Or(t.Workspace, &event.Workspace{}).Root == q.On.Workspace
}

// next returns the action as a session's next, unless an earlier task of the conversation has it.
func (q *asked) next(t *task.Task, earlier task.Conversation) (*task.Outcome, event.Data, error) {
	if outcome, err := q.among(earlier); outcome != nil || err != nil {
		return outcome, nil, err
	}
	if len(t.Open) >= maxOpenActions || len(t.Done) >= t.Limits.MaxToolCalls+maxDenials {
		return nil, nil, api.Busy.Errorf("the conversation has %d actions open and %d closed, which is its limit for now", len(t.Open), len(t.Done))
	}
	return running(t.Task, q.id, q.Act.Tool), q.proposal(), nil
}

// within finds the action in a task. For a report it also returns the event that records it.
func (q *asked) within(t *task.Task) (*task.Outcome, event.Data, error) {
	if t.Agent != q.agent.Name {
		return nil, nil, nil
	}
	a, err := q.find(t.Open)
	if a == nil && err == nil {
		a, err = q.find(t.Done)
	}
	switch {
	case a == nil:
		return nil, nil, err
	case q.Act.Report != nil && a.Phase == task.Lent:
		return running(t.Task, a.ID, a.Tool), q.Act.Report, nil
	}
	return q.outcome(t, a), nil, nil
}

// outcome says so if the result is an earlier call's, so that it cannot pass for a new one.
func (q *asked) outcome(t *task.Task, a *task.Action) *task.Outcome {
	o := t.Outcome(a)
	if a.ID != q.id && a.Phase == task.Closed && a.Outcome != nil {
		o.Notice = strings.TrimSpace(o.Notice + " This is the result of the same call, which was held and then ran at " + a.Time.Format(time.RFC3339) + ". It was not run again.")
	}
	return o
}

func (q *asked) among(earlier task.Conversation) (*task.Outcome, error) {
	for _, x := range slices.Backward(earlier) {
		if a, err := q.find(x.Actions); err != nil {
			return nil, err
		} else if a != nil && x.Agent == q.agent.Name {
			// What was in doubt when its task ended may have been resolved since, so the task itself is asked.
			if a.Phase != task.Closed {
				return running(x.Task, a.ID, a.Tool), nil
			}
			return q.outcome(&task.Task{Scope: event.Scope{Task: x.Task}}, a), nil
		}
	}
	return nil, nil
}

// find returns the action that the request asks about again, or nil.
func (q *asked) find(actions []*task.Action) (*task.Action, error) {
	for _, a := range slices.Backward(actions) {
		named := a.ID == q.id
		if !named && (a.Origin != event.FromOutside || a.Tool != q.Act.Tool || !q.collects(a)) {
			continue
		}
		digest, _ := policy.Digest(a.Args) // it was read when it was proposed
		if a.Tool == q.Act.Tool && digest == q.digest && a.SelfRun == q.Act.SelfRun {
			return a, nil
		} else if named {
			return nil, api.Conflict.Errorf("the id %q is taken by another action", q.Act.ID)
		}
	}
	return nil, nil
}

// collects reports whether the same call again means a, and not a new action. It does where a new one
// would put the same question to a person twice, or send again what may have been done.
func (q *asked) collects(a *task.Action) bool {
	switch tool := q.agent.Tools[a.Tool]; {
	case q.Act.Report != nil:
		return a.Phase == task.Lent
	case q.Act.Again:
		return false
	case a.Phase == task.Proposed:
		return tool != nil && tool.MayHold()
	case a.Phase == task.Closed && a.Hold != nil:
		// What is safe to repeat is more likely meant anew than still awaited.
		lasts := q.agent.ApprovalTimeout
		if a.Decision.Read || a.Decision.Idempotent {
			lasts = min(lasts, task.SessionIdle)
		}
		return !a.SelfRun && !a.Spent() && time.Since(a.Time) <= lasts
	}
	return a.Hold != nil || a.Phase == task.InDoubt
}
