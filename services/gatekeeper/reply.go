package gatekeeper

import (
	"strconv"

	"github.com/ThreeDotsLabs/watermill/message"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/bus"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/inbound"
	"github.com/rein-harness/rein/internal/manifest"
	"github.com/rein-harness/rein/internal/task"
)

// postBack puts word of a task's hold or end in the outbox, if a webhook opened the task.
// Word that is repeated after a crash has the same id.
func (g *gatekeeper) postBack(t *task.Task, agent *manifest.Agent) error {
	if t.Reply == nil || agent == nil {
		return nil
	}
	view := t.View()
	letter, err := inbound.Write(agent.Inbound[t.Reply.Inbound].Reply, t.Reply.Args, view)
	if err != nil {
		return err
	}
	payload, err := event.Marshal(letter)
	if err != nil {
		return err
	}
	moment := []string{t.Tenant, t.Task, string(view.Status)}
	for _, hold := range view.Approvals {
		moment = append(moment, hold.ID)
	}
	if t.End != nil {
		moment = append(moment, strconv.Itoa(t.Events)) // an escalated task can end again
	}
	m := message.NewMessage("reply_"+api.Hash(moment...), []byte(payload))
	m.Metadata = message.Metadata{api.MetaNoticeID: m.UUID, api.MetaAgentVersion: agent.Version, inbound.MetaName: t.Reply.Inbound}
	return g.conn.Edge().Publish(bus.TopicNotices, m)
}
