package gateway

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/task"
)

// trips returns those that the caller may see.
func (g *Gateway) trips(ctx context.Context, who api.Caller) ([]*task.Trip, error) {
	if !who.Has(api.RoleApprover) && !who.Has(api.RoleAuditor) {
		return nil, api.Forbidden.Errorf("trip wires are for the administrator, and for the roles approver and auditor")
	}
	all, err := g.conn.Trips(ctx)
	return slices.DeleteFunc(all, func(w *task.Trip) bool { return !who.MaySeeTrip(&w.Tripped) }), err
}

// listTrips lists the active trips and then the recent ones, each newest first.
func (g *Gateway) listTrips(ctx context.Context, r request) error {
	p, err := r.page()
	if err != nil {
		return err
	}
	query := r.URL.Query()
	active := query.Get("active")
	if !slices.Contains([]string{"", "true", "false"}, active) {
		return api.Invalid.At("active", "must be true or false")
	}
	all, err := g.trips(ctx, r.who)
	if err != nil {
		return err
	}
	covers := func(filter, value string) bool { return value == "" || matches(filter, value) }
	all = slices.DeleteFunc(all, func(w *task.Trip) bool {
		return !matches(query.Get("id"), w.ID) || !covers(query.Get("tenant"), w.Tenant) || !covers(query.Get("agent"), w.Agent) || active != "" && w.Active != (active == "true")
	})
	return replyPage(r, p, all, func(w *task.Trip) place {
		const ahead = 1 << 60
		if w.Active {
			return place{-w.Time.UnixMicro() - ahead, w.ID, w.Tenant}
		}
		return place{-w.Time.UnixMicro(), w.ID, w.Tenant}
	})
}

func (g *Gateway) resetTrip(ctx context.Context, r request) error {
	var ask api.Reset
	if err := cmp.Or(r.decode(&ask), ask.Check()); err != nil {
		return err
	}
	all, err := g.trips(ctx, r.who)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(all, func(w *task.Trip) bool { return w.ID == r.PathValue("id") })
	if i < 0 {
		return api.NoTrip(r.PathValue("id"))
	}
	tenant := all[i].Tenant
	if !r.who.MayFreeze(tenant) {
		return api.Forbidden.Errorf("a trip is reset by an approver of its tenant, and a freeze of all tenants by the administrator")
	}
	w, err := g.conn.Reset(ctx, tenant, &event.Reset{ID: all[i].ID, By: r.who.Name(tenant), Note: ask.Note})
	if err != nil {
		return err
	}
	return r.reply(http.StatusOK, w)
}

// freeze answers once every partition has logged the freeze, so that nothing which it covers is sent from then on.
func (g *Gateway) freeze(ctx context.Context, r request) error {
	var ask api.Freeze
	if err := cmp.Or(r.decode(&ask), ask.Check()); err != nil {
		return err
	}
	if !r.who.Admin {
		ask.Tenant = cmp.Or(ask.Tenant, r.who.Tenant)
	}
	if !r.who.MayFreeze(ask.Tenant) {
		return api.Forbidden.Errorf("a freeze needs the administrator, or an approver of the tenant")
	}
	trip := event.Tripped{
		Wire: event.WireFreeze, Response: event.Freeze, By: r.who.Name(ask.Tenant),
		Target: event.Target{Tenant: ask.Tenant, Agent: ask.Agent, Tool: ask.Tool},
	}
	// A slip in a name must not pass for a freeze.
	if ask.Agent+ask.Tool != "" {
		version, err := g.agents.Having(ctx, ask.Agent, ask.Tool)
		if err != nil {
			return err
		} else if ask.Agent != "" {
			trip.AgentVersion = version
		}
	}
	what := "the tenant " + ask.Tenant
	if ask.Tool != "" {
		what, trip.Response = "the tool "+ask.Tool, event.FreezeTool
	} else if ask.Agent != "" {
		what = "the agent " + ask.Agent
	}
	trip.Reason = "A person froze " + what + "."
	if why := strings.TrimRight(ask.Reason, ". "); why != "" {
		trip.Reason += " " + why + "."
	}
	w, err := g.conn.Trip(ctx, &api.Alarm{Tripped: trip, Seen: time.Now()})
	if err != nil {
		return err
	}
	return r.reply(http.StatusOK, w)
}
