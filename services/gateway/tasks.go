package gateway

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/bus"
	"github.com/rein-harness/rein/internal/edge"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/task"
)

const maxWait = 10 * time.Minute

func (g *Gateway) submit(ctx context.Context, r request) error {
	var ask api.Submission
	if err := r.decode(&ask); err != nil {
		return err
	}
	ask.ID = cmp.Or(ask.ID, event.NewID("tsk_"))
	if err := ask.Check(); err != nil {
		return err
	}
	return g.deliver(ctx, r, &api.Input{Submit: &ask})
}

func (g *Gateway) postEvent(ctx context.Context, r request) error {
	body, err := r.body(api.MaxBodyBytes)
	if err != nil {
		return err
	}
	_, in, err := edge.Parse(ctx, r.Header, body)
	if err != nil {
		return err
	}
	return g.deliver(ctx, r, in)
}

// deliver hands an input to the gatekeeper, and answers with its task once the log has it.
func (g *Gateway) deliver(ctx context.Context, r request, in *api.Input) (err error) {
	status := http.StatusOK
	if in.Caller = r.who; in.Submit != nil {
		status = http.StatusAccepted
		if in.On, err = g.agents.Resolve(ctx, r.who, in.Submit.Agent); err != nil {
			return err
		}
	}
	view, err := g.conn.Deliver(ctx, in)
	if err != nil {
		return err
	}
	if view.Truncated {
		// The input is in the log, so the summary will do if the whole cannot be read.
		if it, err := g.conn.Find(ctx, event.Key{Tenant: view.Tenant, Task: view.ID}); err == nil {
			view = it.View
		}
	}
	r.w.Header().Set("Location", "/v1/tasks/"+url.PathEscape(view.ID))
	return r.reply(status, view)
}

// key returns the task that the path names. The administrator need not name its tenant, unless several have the id.
func (g *Gateway) key(ctx context.Context, r request) (event.Key, error) {
	key := event.Key{Tenant: r.who.Tenant, Task: r.PathValue("id")}
	if api.CheckName("id", key.Task) != nil {
		return key, api.NoTask(key.Task)
	}
	if named := r.URL.Query().Get("tenant"); r.who.Admin && named != "" {
		key.Tenant = named
		return key, api.CheckName("tenant", named)
	}
	if !r.who.Admin || r.Header.Get(api.HeaderTenant) != "" {
		return key, nil
	}
	tenants, err := g.conn.Tenants(ctx, key.Task)
	if len(tenants) > 1 {
		return key, api.Conflict.Errorf("the tenants %q each have a task %q: name one with --tenant", tenants, key.Task)
	} else if len(tenants) == 1 {
		key.Tenant = tenants[0]
	}
	return key, err
}

// find returns the task that the path names, if the caller may see it.
func (g *Gateway) find(ctx context.Context, r request) (*bus.Found, error) {
	key, err := g.key(ctx, r)
	if err != nil {
		return nil, err
	}
	it, err := g.conn.Find(ctx, key)
	if err == nil && !r.who.MaySee(it.Tenant, it.User) {
		return nil, api.NoTask(key.Task)
	}
	return it, err
}

func (g *Gateway) getTask(ctx context.Context, r request) error {
	query := r.URL.Query()
	wait, err := time.ParseDuration(cmp.Or(query.Get("wait"), "0"))
	if err != nil || wait < 0 || wait > maxWait {
		return api.Invalid.Errorf("wait must be a duration such as 30s, of at most %s", maxWait)
	}
	until := query.Get("until")
	if until != "" && until != "end" {
		return api.Invalid.Errorf(`until must be "end"`)
	}
	it, err := g.find(ctx, r)
	if err == nil && wait > 0 {
		it, err = g.await(ctx, it, wait, func(status event.Status, _ int) bool {
			return status.Ended() || status == event.Held && until == ""
		})
	}
	if err != nil {
		return err
	}
	return r.reply(http.StatusOK, it.View)
}

// await is cut short by a shutdown, and the client gets the task as it stands.
func (g *Gateway) await(ctx context.Context, it *bus.Found, wait time.Duration, enough func(event.Status, int) bool) (*bus.Found, error) {
	patience, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	defer context.AfterFunc(g.stopping, cancel)()
	return g.conn.Await(ctx, it, patience.Done(), enough)
}

// listTasks lists the open tasks and the latest that have ended, newest first.
func (g *Gateway) listTasks(ctx context.Context, r request) error {
	limit, err := r.limit()
	if err != nil {
		return err
	}
	query := r.URL.Query()
	status, tenant := event.Status(query.Get("status")), query.Get("tenant")
	if status != "" && !slices.Contains(event.Statuses, status) {
		return api.Invalid.Errorf("status must be one of %v", event.Statuses)
	}
	if !r.who.Admin {
		tenant = r.who.Tenant
	}
	latest := map[event.Key]task.Summary{}
	add := func(s task.Summary) {
		if (tenant == "" || s.Tenant == tenant) && r.who.MaySee(s.Tenant, s.User) {
			latest[event.Key{Tenant: s.Tenant, Task: s.ID}] = s
		}
	}
	// An escalation waits for a person however many tasks have ended since.
	if status == event.Escalated {
		kept, err := g.conn.Escalations(ctx, tenant, 10*limit)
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
	var list []task.Summary
	for _, s := range latest {
		if status == "" || s.Status == status {
			list = append(list, s)
		}
	}
	slices.SortFunc(list, func(a, b task.Summary) int { return cmp.Or(b.Created.Compare(a.Created), strings.Compare(a.ID, b.ID)) })
	return r.reply(http.StatusOK, list[:min(len(list), limit)])
}
