package gateway

import (
	"context"
	"maps"
	"slices"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/task"
)

// maxEscalations bounds the escalated tasks that a list reads from outside memory.
const maxEscalations = 10_000

// matches reports whether a value passes a filter, which may be empty.
func matches(filter, value string) bool { return filter == "" || filter == value }

// listTasks lists the open tasks and the latest that have ended, newest first.
func (g *Gateway) listTasks(ctx context.Context, r request) error {
	p, err := r.page()
	if err != nil {
		return err
	}
	query := r.URL.Query()
	status, tenant := event.Status(query.Get("status")), query.Get("tenant")
	user, agent, conversation := query.Get("user"), query.Get("agent"), query.Get("conversation")
	if status != "" && !slices.Contains(event.Statuses, status) {
		return api.Invalid.At("status", "must be one of %v", event.Statuses)
	}
	if !r.who.Admin {
		tenant = r.who.Tenant
	}
	latest := map[event.Key]task.Summary{}
	add := func(s task.Summary) {
		if matches(tenant, s.Tenant) && r.who.MaySee(s.Tenant, s.User) && matches(user, s.User) && matches(agent, s.Agent) && matches(conversation, s.Conversation) {
			latest[event.Key{Tenant: s.Tenant, Task: s.ID}] = s
		}
	}
	// An escalation waits for a person however many tasks have ended since.
	if status == event.Escalated {
		kept, err := g.conn.Escalations(ctx, tenant, maxEscalations)
		if err != nil {
			return err
		}
		for _, s := range kept {
			add(s)
		}
	}
	if err := g.conn.CatchUp(ctx); err != nil {
		return err
	}
	g.conn.Each(func(p *task.Partition) {
		for _, s := range p.Recent {
			add(s)
		}
		for _, t := range p.Tasks {
			add(t.Summary())
		}
	})
	maps.DeleteFunc(latest, func(_ event.Key, s task.Summary) bool { return !matches(string(status), string(s.Status)) })
	return replyPage(r, p, slices.Collect(maps.Values(latest)), func(s task.Summary) place { return place{-s.Created.UnixMicro(), s.ID, s.Tenant} })
}

// listApprovals lists what the caller may decide, soonest to expire first. The administrator sees every hold.
func (g *Gateway) listApprovals(ctx context.Context, r request) error {
	p, err := r.page()
	if err == nil {
		err = g.conn.CatchUp(ctx)
	}
	if err != nil {
		return err
	}
	query := r.URL.Query()
	id, ofTask := query.Get("id"), query.Get("task")
	var list []task.Approval
	g.conn.Each(func(p *task.Partition) {
		for _, t := range p.Tasks {
			if !r.who.MaySee(t.Tenant, t.User) || !matches(ofTask, t.Task) {
				continue
			}
			for _, a := range t.Approvals() {
				may := r.who.Admin || a.Level == task.LevelConfirmation && r.who.MayConfirm(t.Tenant, t.User) || a.Level == task.LevelApproval && r.who.MayApprove(t.Tenant, t.User)
				if may && matches(id, a.ID) {
					list = append(list, a)
				}
			}
		}
	})
	return replyPage(r, p, list, func(a task.Approval) place { return place{a.Expires.UnixMicro(), a.ID, a.Tenant} })
}
