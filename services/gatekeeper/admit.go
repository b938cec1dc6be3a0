package gatekeeper

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"time"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/bus"
	"github.com/rein-harness/rein/internal/catalog"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/manifest"
	"github.com/rein-harness/rein/internal/task"
)

// The queues of a partition.
const (
	maxRunningPerTenant = 20_000
	maxQueued           = 100
)

// opening is a request for a task: a submission, or an outside agent's action.
type opening struct {
	id, conversation, input string
	// request is what tells a repeat from a clash of ids.
	request string
	outside event.Outside
	// first is an outside agent's first action, and action its id.
	first  *event.Proposed
	action string
}

func submitted(ask *api.Submission) opening {
	return opening{id: ask.ID, conversation: ask.Conversation, input: ask.Input, request: bus.Key(ask.Agent) + " " + ask.Input}
}

// agent returns the version that an input is to run on.
func (g *gatekeeper) agent(ctx context.Context, in *api.Input) (*manifest.Agent, error) {
	agent, err := g.agents.Agent(ctx, in.On.Version)
	if errors.Is(err, catalog.ErrUnavailable) {
		return nil, api.NotFound.Errorf("%v", err)
	}
	return agent, err
}

// admit opens a task, or finds the one that the same request opened before.
func (g *gatekeeper) admit(ctx context.Context, s *bus.Shard, in *api.Input, ask opening, existing *task.Task) (*task.View, error) {
	who := in.Caller
	sum := sha256.Sum256([]byte(bus.Key(who.User, ask.conversation) + " " + ask.request))
	request := hex.EncodeToString(sum[:16])
	if existing != nil {
		if existing.Request != request {
			return nil, bus.ErrTaken(ask.id)
		}
		return existing.View(), nil
	}
	agent, err := g.agent(ctx, in)
	if err != nil {
		return nil, err
	}
	if agent.Model == nil && ask.outside == "" {
		return nil, api.Invalid.Errorf("agent %s names no model, so it only serves outside agents: add one, or apply it with --model PROVIDER/NAME", agent.Name)
	}
	if in.Reply != nil && (agent.Inbound[in.Reply.Inbound] == nil || agent.Inbound[in.Reply.Inbound].Reply == nil) {
		return nil, api.Conflict.Errorf("agent %s has been rolled back to a version without this webhook", agent.Name)
	}
	// Identity is stamped here, once.
	scope := event.Scope{Task: ask.id, Tenant: who.Tenant, User: who.User, Conversation: ask.conversation, Agent: agent.Name, AgentVersion: agent.Version}
	admitted := &event.Admitted{
		Input: ask.input, Roles: who.Roles, Limits: agent.Limits, Request: request,
		Outside: ask.outside, Workspace: workspace(agent, in.On.Place), Reply: in.Reply, Traceparent: in.Traceparent,
	}
	events := []*event.Event{event.New(scope, "", time.Now(), admitted)}
	t := task.Admit(events[0], admitted)

	refusal := g.room(ctx, s, t)
	// A repeat of a request that has run is neither refused nor counted.
	if refusal != nil || len(agent.Quotas) > 0 {
		if view, claimed, err := s.Known(ctx, t.Key()); err != nil {
			return nil, err
		} else if claimed != "" && claimed != request {
			return nil, bus.ErrTaken(ask.id)
		} else if view != nil {
			return view, nil
		}
	}
	if refusal != nil {
		return nil, refusal
	}
	t.Trips = tripsOn(s, scope)
	over := t.Halt()
	if over == nil {
		if over, err = enter(world{Shard: s, g: g}, agent, t); err != nil {
			return nil, err
		}
	}
	if view, err := s.Claim(ctx, t.Key(), request); view != nil || err != nil {
		return view, err
	}
	if over != nil {
		over.Status = event.Rejected
		events = append(events, event.New(scope, "", t.Created, over))
	}
	if ask.first != nil {
		events = append(events, event.New(scope, ask.action, t.Created, ask.first))
	}
	return t.View(), s.Append(events...)
}

func workspace(agent *manifest.Agent, place api.Place) *event.Workspace {
	spec := agent.Workspace
	if spec == nil {
		return nil
	}
	w := &event.Workspace{Root: place.Workspace, Exclusive: spec.Exclusive, Gated: len(spec.Gates) > 0, Trace: spec.Trace}
	if place.Manifest != "" {
		w.Protected = []string{place.Manifest}
	}
	return w
}

// room returns the problem with taking one more task, or nil.
func (g *gatekeeper) room(ctx context.Context, s *bus.Shard, t *task.Task) (refusal error) {
	s.Read(func(p *task.Partition) {
		if p.Running(t.Tenant) >= maxRunningPerTenant {
			refusal = api.Busy.Errorf("the tenant has %d tasks running, which is the limit", maxRunningPerTenant)
		} else if p.Queue(t.Thread()) >= maxQueued {
			refusal = api.Busy.Errorf("the conversation has %d tasks that have not ended, which is the limit", maxQueued)
		}
	})
	if refusal != nil {
		return refusal
	}
	return g.conn.Room(ctx)
}

// enter counts a new task against its agent's rates, and returns the stop for a spending cap that is used up.
func enter(w World, agent *manifest.Agent, t *task.Task) (*event.Stop, error) {
	var shares []share
	for _, q := range agent.Quotas {
		if q.Max > 0 {
			shares = append(shares, share{q, 1})
		}
	}
	if full, err := takeAll(w, t, shares, t.Created); err != nil {
		return nil, err
	} else if full != nil {
		return nil, api.Busy.Errorf("%s", describe(full))
	}
	return charge(w, agent, t, 0, t.Created)
}
