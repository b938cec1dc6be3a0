package gatekeeper

import (
	"context"
	"slices"
	"time"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/bus"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/manifest"
	"github.com/rein-harness/rein/internal/task"
)

// withFreezes denies an action that a freeze covers, before anyone is asked to approve it.
func (r *review) withFreezes(a *task.Action, d *event.Decided) {
	if w := r.Barring(a, d); w != nil && d.Decision != event.Deny {
		deny(d, event.CodeFrozen, "", w.String()+" Only a person can lift this, so do not try again.")
	}
}

// withBreaker denies a call while its tool's breaker is open, unless it is the probe. Replicas share the count of probes.
func (r *review) withBreaker(a *task.Action, d *event.Decided) error {
	w := r.Breaker(a.Tool)
	if w == nil || a.Purpose == event.ForReconcile {
		return nil
	}
	if rest := time.Duration(w.ProbeMS) * time.Millisecond; r.now.Sub(w.Time) >= rest {
		probes := &manifest.Quota{ID: a.Tool + "/probe", Per: manifest.PerTenant, Max: 1, Every: rest}
		if room, err := r.world.Count(probes, r.Task, 1, r.now); room || err != nil {
			d.Probe = w.ID
			return err
		}
	}
	deny(d, event.CodeBreakerOpen, "", w.String()+" The call was not sent. Try again later.")
	d.Retryable = true
	return nil
}

// report acts on what one task shows, with no need of ClickHouse: a breaker's probe was answered, or a host was blocked.
func (g *gatekeeper) report(ctx context.Context, t *task.Task) (err error) {
	if w := t.Probed(); w != nil {
		_, err = g.conn.Reset(ctx, w.Tenant, &event.Reset{ID: w.ID, Note: "The backend answered a probe, in task " + t.Task + "."})
	} else {
		evidence, _ := event.Marshal(map[string]string{"task": t.Task, "action": t.Stray.Action, "denial": event.Cut(t.Stray.Reason, 1024)}) // strings
		_, err = g.conn.Trip(ctx, &api.Alarm{Seen: t.Stray.Time, Tripped: event.Tripped{
			Wire: event.WireHost, Response: event.Alert, Target: event.Target{Tenant: t.Tenant, Agent: t.Agent}, AgentVersion: t.AgentVersion,
			Reason: "Agent " + t.Agent + " tried a host that it is not allowed, and was blocked.", Evidence: evidence,
		}})
	}
	if err != nil {
		return err
	}
	// The task itself has had no event, and would otherwise rest.
	return bus.Later(time.Millisecond)
}

func tripsOn(s *bus.Shard, scope event.Scope) (on []*task.Trip) {
	s.Read(func(p *task.Partition) { on = p.Trips.On(scope) })
	return on
}

// rollBack moves a new task to the version before its own, for as long as a trip has withdrawn that.
func (g *gatekeeper) rollBack(ctx context.Context, s *bus.Shard, in *api.Input) error {
	on := tripsOn(s, event.Scope{Tenant: in.Caller.Tenant, Agent: in.On.Name})
	withdrawn := func(w *task.Trip) bool { return w.Response == event.RollBack && w.Version == in.On.Version }
	for i := slices.IndexFunc(on, withdrawn); i >= 0; i = slices.IndexFunc(on, withdrawn) {
		previous, err := g.agents.Previous(ctx, in.On.Name, in.On.Version)
		if err != nil || previous.Version == "" {
			return err
		}
		if in.On.Workspace != "" {
			previous.Place = in.On.Place
		}
		in.On, on = previous, slices.Delete(on, i, i+1)
	}
	return nil
}

// unpause resets the trips of one task, in the name of the person who resumes it.
func (g *gatekeeper) unpause(ctx context.Context, t *task.Task, resumed *event.Resumed) error {
	for _, w := range t.Trips {
		if w.Task == "" {
			continue
		}
		if _, err := g.conn.Reset(ctx, w.Tenant, &event.Reset{ID: w.ID, By: resumed.By, Note: "The task was resumed."}); err != nil && !api.NotFound.Has(err) {
			return err
		}
	}
	return nil
}
