package gatekeeper

import (
	"context"
	"errors"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/bus"
	"github.com/rein-harness/rein/internal/catalog"
	"github.com/rein-harness/rein/internal/edge"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/task"
)

// alert puts word of a trip or its reset in the outbox, for each webhook that it concerns.
// The outbox drops what several partitions say alike.
func (p *panel) alert(ctx context.Context, w *task.Trip, e *event.Event) error {
	for _, version := range p.concerned(w) {
		agent, err := p.agents.Agent(ctx, version)
		if err != nil && !errors.Is(err, catalog.ErrUnavailable) {
			return err
		}
		if agent == nil || agent.Webhook == nil || w.Agent == "" && w.Tool != "" && agent.Tools[w.Tool] == nil {
			continue
		}
		id := bus.Key(w.ID, agent.Name)
		if !w.Active {
			id += ".reset"
		}
		m, err := edge.Message(id, e.Type, event.Scope{Tenant: w.Tenant, Agent: agent.Name, AgentVersion: version}, e.Time, w)
		if err != nil {
			return err
		}
		m.Metadata.Set(api.MetaNoticeID, id)
		m.Metadata.Set(api.MetaAgentVersion, version)
		if err := p.conn.Edge().Publish(bus.TopicNotices, m); err != nil {
			return err
		}
	}
	return nil
}

// concerned returns a version of each agent that is to hear of a trip from this partition. A freeze that
// names no agent concerns those that its tenant has used lately, and no others: they may be another tenant's.
func (p *panel) concerned(w *task.Trip) map[string]string {
	versions := map[string]string{}
	if w.Agent != "" {
		if p.shard.Partition() == bus.FirstPartition {
			versions[w.Agent] = w.AgentVersion
		}
		return versions
	}
	note := func(tenant, agent, version string) {
		if w.Tenant == "" || w.Tenant == tenant {
			versions[agent] = version
		}
	}
	p.shard.Read(func(state *task.Partition) {
		for _, s := range state.Recent {
			note(s.Tenant, s.Agent, s.AgentVersion)
		}
		for _, t := range state.Tasks {
			note(t.Tenant, t.Agent, t.AgentVersion)
		}
	})
	return versions
}
