package gatekeeper

import (
	"context"
	"time"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/bus"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/task"
)

// handle puts an input in the log, and returns its task.
func (g *gatekeeper) handle(ctx context.Context, s *bus.Shard, in *api.Input) (view *task.View, err error) {
	if in.Submit != nil || in.Act != nil {
		if err := g.rollBack(ctx, s, in); err != nil {
			return nil, err
		}
	}
	key := in.Key
	switch {
	case in.Refuse != nil:
		return nil, s.Append(event.New(event.Scope{Tenant: in.Caller.Tenant, User: in.Caller.User}, "", time.Now(), in.Refuse))
	case in.Act != nil:
		outcome, err := g.act(ctx, s, in)
		return &task.View{Action: outcome}, err
	case in.Submit != nil:
		key = event.Key{Tenant: in.Caller.Tenant, Task: in.Submit.ID}
	case in.Answer != nil:
		key = event.Key{}
		s.Read(func(p *task.Partition) {
			if t := p.Holder(in.Answer.ID); t != nil {
				key = t.Key()
			}
		})
		if key.Task == "" {
			return nil, api.NoApproval(in.Answer.ID)
		}
	}
	err = s.Exclusively(ctx, key, job, func(t *task.Task) (err error) {
		switch {
		case in.Submit != nil:
			view, err = g.admit(ctx, s, in, submitted(in.Submit), t)
		case in.State || in.Feedback != nil:
			if view, err = visible(ctx, s, in, t); err == nil && !in.State {
				err = s.Append(feedback(in, view))
			}
		default:
			view, err = g.steer(ctx, s, in, key, t)
		}
		return err
	})
	return fit(view), err
}

// fit cuts a task down to its summary if one NATS message could not carry it back.
func fit(view *task.View) *task.View {
	if view == nil || view.Report == nil && view.Approvals == nil {
		return view
	}
	if encoded, err := event.Marshal(view); err == nil && len(encoded) <= noticeBytes {
		return view
	}
	return &task.View{Summary: view.Summary, Usage: view.Usage, Truncated: true}
}

// steer records a person's word on a task, which it first brings back if it has left memory.
func (g *gatekeeper) steer(ctx context.Context, s *bus.Shard, in *api.Input, key event.Key, t *task.Task) (*task.View, error) {
	var restored *event.Restored
	if t == nil || t.Parked {
		var err error
		if restored, err = s.Recall(ctx, key); err != nil {
			return nil, err
		}
		if restored == nil {
			return g.ended(ctx, s, in, key)
		}
		if t, err = task.Restore(restored); err != nil {
			return nil, err
		}
		t.Trips = tripsOn(s, t.Scope)
	}
	now := time.Now()
	word, err := Hear(t, in, now)
	if word == nil {
		return t.View(), err
	}
	if resumed, ok := word.Data.(*event.Resumed); ok {
		if err := g.unpause(ctx, t, resumed); err != nil {
			return nil, err
		}
	}
	events := []*event.Event{word}
	if restored != nil {
		events = []*event.Event{event.New(t.Scope, "", now, restored), word}
	}
	t.Apply(word, 0)
	return t.View(), s.Append(events...)
}

// ended answers for a task that cannot go on.
func (g *gatekeeper) ended(ctx context.Context, s *bus.Shard, in *api.Input, key event.Key) (*task.View, error) {
	view, claimed, err := s.Known(ctx, key)
	switch {
	case err != nil:
		return nil, err
	case in.Answer != nil:
		return nil, api.NoApproval(in.Answer.ID)
	case view == nil && claimed != "":
		return nil, bus.ErrUnseen(key.Task)
	case view == nil || !in.Caller.MaySee(view.Tenant, view.User):
		return nil, api.NoTask(key.Task)
	case in.Cancel != nil && (in.Cancel.Finish || view.Status == event.Cancelled):
		return view, nil
	}
	return nil, api.Conflict.Errorf("the task has ended as %s", view.Status)
}

// visible returns a task that the caller may see, which need not be in memory.
func visible(ctx context.Context, s *bus.Shard, in *api.Input, t *task.Task) (view *task.View, err error) {
	if t != nil {
		view = t.View()
	} else if known, claimed, err := s.Known(ctx, in.Key); err != nil {
		return nil, err
	} else if view = known; view == nil && claimed != "" {
		return nil, bus.ErrUnseen(in.Key.Task)
	}
	if view == nil || !in.Caller.MaySee(view.Tenant, view.User) {
		return nil, api.NoTask(in.Key.Task)
	}
	return view, nil
}

// feedback is a person's word on a task. It changes nothing in the task.
func feedback(in *api.Input, view *task.View) *event.Event {
	said := &event.Feedback{By: in.Caller.Name(view.Tenant), Rating: in.Feedback.Rating, Comment: in.Feedback.Comment, Correction: in.Feedback.Correction}
	scope := event.Scope{Task: view.ID, Tenant: view.Tenant, User: view.User, Conversation: view.Conversation, Agent: view.Agent, AgentVersion: view.AgentVersion}
	return event.New(scope, "", time.Now(), said)
}
