package gatekeeper

import (
	"context"
	"net/http"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/bus"
	"github.com/rein-harness/rein/internal/edge"
	"github.com/rein-harness/rein/internal/event"
)

// intake passes what NATS clients publish to the partitions' owners. A message is acknowledged
// once the log has it, or once it has been set aside and its sender told why.
func (g *gatekeeper) intake(ctx context.Context) error {
	link := g.conn.Edge()
	link.Lane = func(m *message.Message) string {
		if _, in, err := parse(m); err == nil && in.Submit != nil && in.Submit.Conversation != "" {
			return m.Metadata.Get(bus.MetaSubject) + " " + in.Submit.Conversation
		}
		return ""
	}
	return edge.Consume(ctx, link, bus.TopicInbox, g.conn.Logger(), func(m *message.Message) error {
		tenant, user, err := bus.Sender(m.Metadata.Get(bus.MetaSubject))
		if err == nil {
			err = api.CheckName("user", user)
		}
		if err != nil {
			return edge.Hopeless{Err: err}
		}
		who := api.Caller{Principal: event.Principal{Tenant: tenant, User: user}}
		id, in, err := parse(m)
		if err == nil {
			err = g.pass(m.Context(), who, in)
		}
		if err == nil || !api.Lasting(err) {
			return err
		}
		if in != nil && in.Submit != nil && in.Submit.ID != "" {
			id = in.Submit.ID
		}
		return g.refuse(m, who, id, api.ProblemOf(err))
	})
}

func parse(m *message.Message) (string, *api.Input, error) {
	header := http.Header{}
	for name, value := range m.Metadata {
		header.Set(name, value)
	}
	return edge.Parse(m.Context(), header, m.Payload)
}

func (g *gatekeeper) pass(ctx context.Context, who api.Caller, in *api.Input) (err error) {
	if who.Roles, err = g.tokens.Roles(ctx, who.Tenant, who.User); err != nil {
		return err
	}
	if in.Caller = who; in.Submit != nil {
		if in.On, err = g.agents.Resolve(ctx, who, in.Submit.Agent); err != nil {
			return err
		}
	}
	view, err := g.conn.Deliver(ctx, in)
	// A client that asks again for a task that has ended hears its end again.
	if err == nil && in.Submit != nil && view.Status.Ended() {
		return g.tell(view, event.TaskFinished)
	}
	return err
}

// refuse records a message's problem in the trail, and tells its sender.
func (g *gatekeeper) refuse(m *message.Message, who api.Caller, id string, problem *api.Problem) error {
	if api.CheckName("id", id) != nil {
		id = ""
	}
	refused := &event.Refused{Code: problem.Code, Reason: problem.Detail, Event: id}
	if _, err := g.conn.Deliver(m.Context(), &api.Input{Caller: who, Refuse: refused}); err != nil {
		return err
	}
	notice, err := edge.Message(m.UUID, event.InputRefused, event.Scope{Tenant: who.Tenant, User: who.User}, time.Now(), refused)
	if err == nil {
		err = g.conn.Edge().Publish(bus.OutSubject(who.Tenant, who.User, id), notice)
	}
	if err != nil {
		return err
	}
	return edge.Hopeless{Err: problem}
}
