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

// admit opens a task, or finds the one that the same request opened before.
func (g *gatekeeper) admit(ctx context.Context, s *bus.Shard, in *api.Input, existing *task.Task) (*task.View, error) {
	who, ask := in.Caller, in.Submit
	sum := sha256.Sum256([]byte(bus.Key(who.User, ask.Agent, ask.Conversation) + " " + ask.Input))
	request := hex.EncodeToString(sum[:16])
	if existing != nil {
		if existing.Request != request {
			return nil, bus.ErrTaken(ask.ID)
		}
		return existing.View(), nil
	}
	agent, err := g.agents.Agent(ctx, in.On.Version)
	if errors.Is(err, catalog.ErrUnavailable) {
		return nil, api.NotFound.Errorf("%v", err)
	} else if err != nil {
		return nil, err
	}
	// Identity is stamped here, once.
	scope := event.Scope{Task: ask.ID, Tenant: who.Tenant, User: who.User, Conversation: ask.Conversation, Agent: agent.Name, AgentVersion: agent.Version}
	admitted := &event.Admitted{Input: ask.Input, Roles: who.Roles, Limits: agent.Limits, Request: request}
	events := []*event.Event{event.New(scope, "", time.Now(), admitted)}
	t := task.Admit(events[0], admitted)

	refusal := g.room(ctx, s, t)
	// A repeat of a request that has run is neither refused nor counted.
	if refusal != nil || len(agent.Quotas) > 0 {
		if view, claimed, err := s.Known(ctx, t.Key()); err != nil {
			return nil, err
		} else if claimed != "" && claimed != request {
			return nil, bus.ErrTaken(ask.ID)
		} else if view != nil {
			return view, nil
		}
	}
	if refusal != nil {
		return nil, refusal
	}
	over, err := enter(world{Shard: s, g: g}, agent, t)
	if err != nil {
		return nil, err
	}
	if view, err := s.Claim(ctx, t.Key(), request); view != nil || err != nil {
		return view, err
	}
	if over != nil {
		over.Status = event.Rejected
		events = append(events, event.New(scope, "", t.Created, over))
	}
	return t.View(), s.Append(events...)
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
