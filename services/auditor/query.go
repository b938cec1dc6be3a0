package auditor

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/manifest"
	"github.com/rein-harness/rein/internal/task"
	"github.com/rein-harness/rein/internal/trail"
)

const (
	// brokenRest keeps a query that fails, perhaps slowly, from taking the others' time.
	brokenRest = 30 * time.Second
	// queryProbes is the time between the probes of a breaker that a query opened, if the manifest's own is off.
	queryProbes      = 5 * time.Second
	maxEvidenceBytes = 4 << 10
)

// query runs one of the user's own wires. Its rows are the evidence, and name the tool or the task where the response needs one.
func (w *watcher) query(ctx context.Context, s subject, q *manifest.Query) error {
	column := map[event.Response]string{event.FreezeTool: "tool", event.OpenBreaker: "tool", event.Pause: "task_id", event.TimeOut: "task_id"}[q.Then]
	trip := event.Tripped{Wire: q.ID, Response: q.Then, Target: s.target(), Reason: cmp.Or(q.Reason, "The wire "+q.ID+" tripped.")}
	if q.Then == event.RollBack {
		if previous, err := w.agents.Previous(ctx, s.agent, s.version); err != nil || previous.Version == "" {
			return err
		}
		trip.Version = s.version
	}
	if q.Then == event.OpenBreaker {
		agent, err := w.agents.Agent(ctx, s.version)
		if err != nil {
			return err
		}
		trip.ProbeMS = cmp.Or(agent.Wires.Breaker, &manifest.Breaker{ProbeEvery: queryProbes}).ProbeEvery.Milliseconds()
	}
	now := time.Now()
	if last := w.latest(q.ID, trip.Target); last != nil && last.Answers(now) {
		return nil
	}
	span := s.since(now.Add(-memory))
	w.conn.Each(func(p *task.Partition) {
		for _, past := range p.Trips[s.tenant] {
			if past.Wire == q.ID && past.Agent == s.agent && past.Task == "" && !past.Active && past.Reset.Time.After(span.Since) {
				span.Since = past.Reset.Time
			}
		}
	})
	table, err := w.store.Wire(ctx, span, q.SQL)
	if err != nil {
		return err
	}
	groups, err := groupRows(table, column)
	for name, rows := range groups {
		if column == "tool" {
			trip.Tool = name
		} else {
			trip.Task = name
		}
		// A person who has reset a trip has seen its rows. A task is stopped once, whatever it does next.
		evidence := evidenceOf(rows)
		if last := w.latest(q.ID, trip.Target); last != nil && (last.Answers(now) || last.Task != "" || bytes.Equal(last.Evidence, evidence)) {
			continue
		}
		if trip.Task == "" || w.atWork(event.Key{Tenant: s.tenant, Task: trip.Task}) {
			err = errors.Join(err, w.raise(ctx, s, trip, now, evidence))
		}
	}
	return err
}

// atWork reports whether a task that this replica follows can still be stopped.
func (w *watcher) atWork(key event.Key) (open bool) {
	w.conn.Each(func(p *task.Partition) {
		if t := p.Tasks[key]; t != nil {
			open = t.End == nil && t.Stop == nil && t.Answer == nil
		}
	})
	return open
}

// groupRows splits a result by the text in one of its columns. With no column, all of it is one group.
func groupRows(table *trail.Table, column string) (map[string]*trail.Table, error) {
	groups, i := map[string]*trail.Table{}, slices.Index(table.Columns, column)
	for _, row := range table.Rows {
		var name string
		if i >= 0 {
			name, _ = row[i].(string)
		}
		if column != "" && name == "" {
			return nil, trail.BrokenWire{Err: fmt.Errorf("its response needs a column %s, with text in each row", column)}
		}
		if groups[name] == nil {
			groups[name] = &trail.Table{Columns: table.Columns}
		}
		groups[name].Rows = append(groups[name].Rows, row)
	}
	return groups, nil
}

// evidenceOf encodes rows in an order of their own, and as many as fit.
func evidenceOf(table *trail.Table) event.JSON {
	slices.SortFunc(table.Rows, func(a, b []any) int { return cmp.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
	for {
		encoded, err := table.MarshalJSON()
		if err == nil && len(encoded) <= maxEvidenceBytes {
			return encoded
		} else if len(table.Rows) == 1 {
			return event.Text(event.Cut(string(encoded), maxEvidenceBytes))
		}
		table.Rows = table.Rows[:len(table.Rows)-1]
	}
}

// reportBroken alerts the administrator alone, since ClickHouse's error can quote any tenant's rows.
func (w *watcher) reportBroken(ctx context.Context, l look, broken trail.BrokenWire) error {
	on := event.Target{Agent: l.agent, Version: l.version}
	wire := event.WireBroken + ":" + l.wire
	if last := w.latest(wire, on); last != nil && last.Active {
		return nil
	}
	w.conn.Logger().Error("the query of a trip wire fails, so that wire watches nothing", "agent", l.agent, "wire", l.wire, "error", broken)
	return w.raise(ctx, l.subject, event.Tripped{
		Wire: wire, Response: event.Alert, Target: on, Reason: "The query of the wire " + l.wire + " fails, so that wire watches nothing.",
	}, time.Now(), figures{"error": event.Cut(broken.Error(), maxEvidenceBytes)})
}
