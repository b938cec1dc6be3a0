package gatekeeper

import (
	"slices"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/bus"
	"github.com/rein-harness/rein/internal/edge"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/manifest"
	"github.com/rein-harness/rein/internal/task"
)

// noticeBytes is the most that one NATS message is sure to carry.
const noticeBytes = 900 << 10

// announceHolds tells of the holds that are not among those told already.
func (g *gatekeeper) announceHolds(t *task.Task, agent *manifest.Agent, told []string) error {
	for _, approval := range t.Approvals() {
		if slices.Contains(told, approval.ID) {
			continue
		}
		short := approval
		short.Args, short.Preview = nil, nil
		if err := g.page(t, agent, approval.ID, api.ApprovalRequested, approval, short); err != nil {
			return err
		}
	}
	if err := g.postBack(t, agent); err != nil {
		return err
	}
	return g.tell(t.View(), event.TaskWaiting)
}

func (g *gatekeeper) announceEnd(t *task.Task, agent *manifest.Agent) error {
	if id := t.End.Ticket; id != "" {
		if err := g.page(t, agent, id, event.TaskEscalated, ticket(t, t.End), event.Ticket{ID: id, Report: brief(t.End.Report)}); err != nil {
			return err
		}
	}
	if err := g.postBack(t, agent); err != nil {
		return err
	}
	return g.tell(t.View(), event.TaskFinished)
}

// page tells the people who decide: on their subject, and by the agent's webhook.
// They get short if whole is too large for a notice.
func (g *gatekeeper) page(t *task.Task, agent *manifest.Agent, id string, kind event.Type, whole, short any) error {
	m, err := edge.Message(id, kind, t.Scope, t.Updated, whole)
	if err == nil && len(m.Payload) > noticeBytes {
		m, err = edge.Message(id, kind, t.Scope, t.Updated, short)
	}
	if err != nil {
		return err
	}
	if err := g.conn.Edge().Publish(bus.DeskSubject(t.Tenant, t.Task), m); err != nil || agent == nil || agent.Webhook == nil {
		return err
	}
	m.Metadata.Set(api.MetaNoticeID, m.UUID)
	m.Metadata.Set(api.MetaAgentVersion, agent.Version)
	return g.conn.Edge().Publish(bus.TopicNotices, m)
}

// tell sends a task to its own user.
func (g *gatekeeper) tell(view *task.View, kind event.Type) error {
	return g.tellTo(view.User, view, kind)
}

func brief(r event.Report) event.Report {
	return event.Report{StopReason: r.StopReason, Notes: []string{"The report is too large for a notice. Read the task."}}
}
