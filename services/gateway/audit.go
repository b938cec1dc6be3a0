package gateway

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/bus"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/task"
)

// The times that ClickHouse can hold, with room to spare.
var earliest, latest = time.Unix(0, 0).UTC(), time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC)

// moment reads a time from the query: as it is, or as how long ago it was.
func (r request) moment(name string, now, usual time.Time) (time.Time, error) {
	text := r.URL.Query().Get(name)
	if text == "" {
		return usual, nil
	}
	// A plus that was not escaped has become a space.
	at, err := time.Parse(time.RFC3339, strings.ReplaceAll(text, " ", "+"))
	if ago, notSpan := api.ParseAge(text); notSpan == nil {
		at, err = now.Add(-ago), nil
	}
	if err != nil || at.Before(earliest) || at.After(latest) {
		return at, api.Invalid.At(name, "must be a time from 1970 to 2100, such as 2026-03-01T12:00:00Z, or an age such as 90m, 24h or 7d")
	}
	return at.UTC(), nil
}

// span returns what the query asks about, narrowed to what the caller may see. With no start, it has the usual length or none.
func (r request) span(usual time.Duration) (span api.Span, err error) {
	query, now := r.URL.Query(), time.Now().UTC()
	span = api.Span{Tenant: query.Get("tenant"), User: query.Get("user"), Agent: query.Get("agent"), From: earliest}
	for _, name := range []string{"tenant", "user", "agent"} {
		if value := query.Get(name); value != "" {
			if err := api.CheckName(name, value); err != nil {
				return span, err
			}
		}
	}
	if !r.who.Admin {
		span.Tenant = r.who.Tenant
	}
	if !r.who.Oversees(span.Tenant, api.RoleAuditor) && !r.who.Oversees(span.Tenant, api.RoleApprover) {
		if !matches(span.User, r.who.User) {
			return span, api.Forbidden.Errorf("another user's tasks need the role %s or %s", api.RoleAuditor, api.RoleApprover)
		}
		span.User = r.who.User
	}
	if span.To, err = r.moment("to", now, now); err != nil {
		return span, err
	}
	if usual > 0 {
		span.From = span.To.Add(-usual)
	}
	if span.From, err = r.moment("from", now, span.From); err == nil && !span.From.Before(span.To) {
		err = api.Invalid.At("from", "must be earlier than to")
	}
	return span, err
}

func (g *Gateway) stats(ctx context.Context, r request) error {
	span, err := r.span(24 * time.Hour)
	if err != nil {
		return err
	}
	stats, err := bus.AskStats.Ask(ctx, g.conn, span)
	if err != nil {
		return err
	}
	return r.reply(http.StatusOK, stats)
}

// search lists tasks of any age, newest first.
func (g *Gateway) search(ctx context.Context, r request) error {
	p, err := r.page()
	if err != nil {
		return err
	}
	// One more than a page shows whether there is a next.
	q := api.Search{Text: r.URL.Query().Get("q"), Status: event.Status(r.URL.Query().Get("status")), Limit: p.limit + 1}
	switch q.Span, err = r.span(0); {
	case err != nil:
		return err
	case p.limit > api.MaxSearchPage:
		return api.Invalid.At("limit", "must be a number from 1 to %d", api.MaxSearchPage)
	case len(q.Text) > api.MaxSearchBytes || !utf8.ValidString(q.Text):
		return api.Invalid.At("q", "must be UTF-8, of at most %d bytes", api.MaxSearchBytes)
	case q.Status != "" && !slices.Contains(event.Statuses, q.Status):
		return api.Invalid.At("status", "must be one of %v", event.Statuses)
	case p.after != nil:
		q.After = &api.Hit{Created: time.UnixMicro(-p.after.Rank), ID: p.after.ID, Tenant: p.after.Tenant}
	}
	hits, err := bus.AskSearch.Ask(ctx, g.conn, q)
	if err != nil {
		return err
	}
	return replyPage(r, p, hits, func(h api.Hit) place { return place{-h.Created.UnixMicro(), h.ID, h.Tenant} })
}

// auditHeads says how far the log goes, and how far ClickHouse should have it.
func (g *Gateway) auditHeads(ctx context.Context, r request) error {
	anchor, err := g.conn.Anchor(ctx)
	if err != nil {
		return err
	}
	return r.reply(http.StatusOK, anchor)
}

// erase takes one user's payloads out of ClickHouse.
func (g *Gateway) erase(ctx context.Context, r request) error {
	var ask api.Erasure
	if err := r.decode(&ask); err != nil {
		return err
	}
	if err := ask.Check(); err != nil {
		return err
	}
	if err := g.conn.CatchUp(ctx); err != nil {
		return err
	}
	// The later events of an open task would repeat what had been erased.
	var open string
	g.conn.Each(func(p *task.Partition) {
		for _, t := range p.Tasks {
			if t.Tenant == ask.Tenant && t.User == ask.User && t.End == nil {
				open = t.Task
			}
		}
	})
	if open != "" {
		return api.Conflict.Errorf("the user's task %q is still open: let it end, or cancel it, and then erase", open)
	}
	if err := g.audited(ctx); err != nil {
		return err
	}
	ask.By = r.who.Name(ask.Tenant)
	erased, err := bus.AskErase.Ask(ctx, g.conn, ask)
	if err != nil {
		return err
	} else if erased.ID == "" {
		return api.NotFound.Errorf("the trail has no event of user %q in tenant %q", ask.User, ask.Tenant)
	}
	return r.reply(http.StatusOK, erased)
}
