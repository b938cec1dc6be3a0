package gatekeeper

import (
	"context"
	"fmt"
	"hash/crc32"
	"net/http"
	"strconv"

	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/go-json-experiment/json"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/bus"
	"github.com/rein-harness/rein/internal/edge"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/task"
)

// intake passes what NATS clients publish to the partitions' owners. A message leaves the inbox
// once the log has it, or once it has been set aside and its sender told why.
func (g *gatekeeper) intake(ctx context.Context) error {
	link := g.conn.Edge()
	link.Lanes = lanes
	return edge.Consume(ctx, link, bus.TopicInbox, g.conn.Logger(), func(m *message.Message) error {
		var who api.Caller
		if err := json.Unmarshal([]byte(m.Metadata.Get(bus.MetaCaller)), &who); err != nil {
			return edge.Hopeless{Err: fmt.Errorf("no gateway vouches for this message: %w", err)}
		}
		id, in, err := parse(m)
		if err == nil {
			err = g.pass(m.Context(), who, in)
		}
		if err == nil || !api.Lasting(err) {
			return err
		}
		return g.refuse(m, who, edge.Refusal(id, in, api.ProblemOf(err)))
	})
}

// lanes keeps in order a user's messages about one task, and those of one conversation. A user has
// only so many lanes for tasks, so that a flood of theirs leaves the partitions' owners time for others.
func lanes(m *message.Message) []string {
	const forEachUser = 128
	sender, about := m.Metadata.Get(bus.MetaSubject), m.UUID
	var names []string
	switch _, in, err := parse(m); {
	case err != nil:
	case in.Submit != nil:
		if about = in.Submit.ID; in.Submit.Conversation != "" {
			names = append(names, sender+" in "+in.Submit.Conversation)
		}
	case in.Answer != nil:
		about = in.Answer.ID
	default:
		about = in.Key.Task
	}
	return append(names, fmt.Sprint(sender, " ", crc32.ChecksumIEEE([]byte(about))%forEachUser))
}

func parse(m *message.Message) (string, *api.Input, error) {
	if m.Metadata.Get(bus.MetaOversize) != "" {
		return "", nil, api.TooLarge.Errorf("the message is over the limit of %d bytes of data, and %d of headers", api.MaxBodyBytes, bus.MaxHeaderBytes)
	}
	header := http.Header{}
	for name, value := range m.Metadata {
		header.Set(name, value)
	}
	return edge.Parse(m.Context(), header, m.Payload)
}

func (g *gatekeeper) pass(ctx context.Context, who api.Caller, in *api.Input) (err error) {
	if in.Caller = who; in.Key.Task != "" {
		in.Key.Tenant = who.Tenant
	}
	if in.Submit != nil {
		if in.On, err = g.agents.Resolve(ctx, who, in.Submit.Agent); err != nil {
			return api.Blame("data.agent", err)
		}
	}
	view, err := g.conn.Deliver(ctx, in)
	// A client that was away hears of a task's end by asking for its state, or for the task again.
	if err == nil && (in.State || (in.Submit != nil || in.Cancel != nil) && view.Status.Ended()) {
		return g.tellTo(who.User, view, api.NoticeType(view.Status))
	}
	return err
}

// tellTo sends a task to one user of its tenant.
func (g *gatekeeper) tellTo(user string, view *task.View, kind event.Type) error {
	scope := event.Scope{Task: view.ID, Tenant: view.Tenant, User: view.User, Agent: view.Agent, AgentVersion: view.AgentVersion}
	id := bus.Key(view.Tenant, view.ID, string(view.Status), strconv.FormatInt(view.Updated.UnixMicro(), 10))
	m, err := edge.Message(id, kind, scope, view.Updated, fit(view))
	if err != nil {
		return err
	}
	return g.conn.Edge().Publish(bus.OutSubject(view.Tenant, user, view.ID), m)
}

// refuse records a message's problem in the trail, and tells its sender.
func (g *gatekeeper) refuse(m *message.Message, who api.Caller, refused *event.Refused) error {
	if _, err := g.conn.Deliver(m.Context(), &api.Input{Caller: who, Refuse: refused}); err != nil {
		return err
	}
	if err := edge.TellRefusal(g.conn.Edge(), m.UUID, who.Tenant, who.User, refused); err != nil {
		return err
	}
	return edge.Hopeless{Err: fmt.Errorf("%s: %s", refused.Code, refused.Reason)}
}
