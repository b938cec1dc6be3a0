package gateway

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"time"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/bus"
	"github.com/rein-harness/rein/internal/edge"
	"github.com/rein-harness/rein/internal/event"
)

func (g *Gateway) submit(ctx context.Context, r request) error {
	var ask api.Submission
	if err := r.decode(&ask); err != nil {
		return err
	}
	ask.ID = cmp.Or(ask.ID, event.NewID("tsk_"))
	if err := ask.Check(); err != nil {
		return err
	}
	return g.deliver(ctx, r, &api.Input{Submit: &ask, Traceparent: api.Traceparent(r.Header.Get(api.HeaderTraceparent))})
}

func (g *Gateway) postEvent(ctx context.Context, r request) error {
	body, err := r.body(api.MaxBodyBytes)
	if err != nil {
		return err
	}
	_, in, err := edge.Parse(ctx, r.Header, body)
	if err == nil && in.Key.Task != "" {
		in.Key, err = g.keyOf(ctx, r, in.Key.Task)
	}
	if err != nil {
		return err
	}
	if err = g.deliver(ctx, r, in); err != nil && api.ProblemOf(err).Field != "" {
		return api.Blame("data", err)
	}
	return err
}

// deliver hands an input to the gatekeeper, and answers with its task once the log has it.
func (g *Gateway) deliver(ctx context.Context, r request, in *api.Input) (err error) {
	status := http.StatusOK
	if in.Caller = r.who; in.Submit != nil {
		status = http.StatusAccepted
		if in.On, err = g.agents.Resolve(ctx, r.who, in.Submit.Agent); err != nil {
			return api.Blame("agent", err)
		}
	}
	view, err := g.conn.Deliver(ctx, in)
	if in.Submit != nil && api.Conflict.Has(err) {
		return api.Blame("id", err)
	} else if err != nil {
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

// key returns the task that the path names.
func (g *Gateway) key(ctx context.Context, r request) (event.Key, error) {
	return g.keyOf(ctx, r, r.PathValue("id"))
}

// keyOf returns the caller's task of that id. The administrator need not name its tenant, unless several have the id.
func (g *Gateway) keyOf(ctx context.Context, r request, id string) (event.Key, error) {
	key := event.Key{Tenant: r.who.Tenant, Task: id}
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
	wait, err := r.wait(0)
	if err != nil {
		return err
	}
	until := r.URL.Query().Get("until")
	if until != "" && until != "end" {
		return api.Invalid.At("until", `must be "end"`)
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
