// Package gatekeeper admits tasks, decides every action, and sets each task's status.
// It never calls a model or a backend. Start at Review.
package gatekeeper

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/bus"
	"github.com/rein-harness/rein/internal/catalog"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/manifest"
	"github.com/rein-harness/rein/internal/task"
)

// The gatekeeper has one job for each task, so its rulings on a task never race each other or an input.
const job = "review"

var (
	decisions = promauto.NewCounterVec(prometheus.CounterOpts{Name: "rein_decisions_total", Help: "Decisions on actions."}, []string{"decision"})
	endings   = promauto.NewCounterVec(prometheus.CounterOpts{Name: "rein_tasks_finished_total", Help: "Tasks that reached an end."}, []string{"status"})
)

type gatekeeper struct {
	conn     *bus.Conn
	agents   *catalog.Catalog
	counters bus.Table[Counter]
}

// Run serves until ctx ends and the work in flight has drained.
func Run(ctx context.Context, conn *bus.Conn, agents *catalog.Catalog, concurrency int) error {
	g := &gatekeeper{conn, agents, bus.NewTable[Counter](conn, bus.Counters)}
	return conn.Serve(ctx, bus.Duties{Worker: g, Concurrency: concurrency, Beside: func(ctx context.Context, s *bus.Shard) {
		var wg sync.WaitGroup
		defer wg.Wait()
		wg.Go(func() { g.servePanel(ctx, s) })
		// One replica reads the inbox, so that a conversation's messages keep their order.
		if s.Partition() == 0 {
			wg.Go(func() { _ = conn.Persist(ctx, "read the inbox", func() error { return g.intake(ctx) }) })
		}
		_ = conn.Persist(ctx, "receive inputs", func() error {
			return s.Receive(ctx, func(ctx context.Context, in *api.Input) (*task.View, error) { return g.handle(ctx, s, in) })
		})
	}})
}

func (*gatekeeper) Owed(t *task.Task, now time.Time, jobs []string) ([]string, time.Time) {
	due, wake := Due(t, now)
	if due {
		jobs = append(jobs, job)
	}
	return jobs, wake
}

func (g *gatekeeper) Do(ctx context.Context, j bus.Job) error {
	t, now := j.Task, time.Now()
	if t.Parked {
		restored, err := g.recall(ctx, j.Shard, t.Key())
		if err != nil {
			return err
		}
		return j.Append(event.New(t.Scope, "", now, restored))
	}
	if t.Probed() != nil || t.Strayed() {
		return g.report(ctx, t)
	}
	agent, err := g.agents.Agent(ctx, t.AgentVersion)
	switch gone := errors.Is(err, catalog.ErrUnavailable); {
	case gone && t.Stop == nil && t.End == nil:
		return j.Append(event.New(t.Scope, "", now, task.Escalate(event.CodeAgentUnavailable, "%v.", err)))
	case err != nil && !gone:
		return err
	case t.End != nil:
		return g.retire(ctx, j, agent)
	}
	told := t.Announced
	events, err := Review(t, agent, world{j.Store(ctx), j.Shard, g}, now)
	if err != nil {
		return err
	}
	if len(events) == 0 && t.Status == event.Held && now.Sub(t.Updated) >= parkAfter {
		return j.Checkpoint(ctx, t)
	}
	// People are told of a hold once it is in the log, and the log says that they were told
	// only afterwards. So a crash repeats the notice, and never loses it.
	if n := len(events) - 1; n >= 0 && events[n].Type == event.TaskWaiting {
		if err := commit(j.Shard, events[:n]); err != nil {
			return err
		}
		if err := g.announceHolds(t, agent, told); err != nil {
			return err
		}
		events = events[n:]
	}
	return commit(j.Shard, events)
}

func commit(s *bus.Shard, events []*event.Event) error {
	if err := s.Append(events...); err != nil {
		return err
	}
	for _, e := range events {
		switch d := e.Data.(type) {
		case *event.Decided:
			decisions.WithLabelValues(string(d.Decision)).Inc()
		case *event.Finished:
			endings.WithLabelValues(string(d.Status)).Inc()
		}
	}
	return nil
}

// retire tells of a task's end, and lets it leave memory.
func (g *gatekeeper) retire(ctx context.Context, j bus.Job, agent *manifest.Agent) error {
	if err := g.announceEnd(j.Task, agent); err != nil {
		return err
	}
	if err := g.conn.Remember(ctx, j.Task); err != nil {
		return err
	}
	return j.Checkpoint(ctx, j.Task)
}

func (g *gatekeeper) recall(ctx context.Context, s *bus.Shard, key event.Key) (*event.Restored, error) {
	restored, err := s.Recall(ctx, key)
	if err == nil && restored == nil {
		err = errors.New("the task's checkpoint is missing")
	}
	return restored, err
}

type world struct {
	bus.Store
	*bus.Shard
	g *gatekeeper
}

func (w world) Count(q *manifest.Quota, t *task.Task, amount float64, now time.Time) (room bool, err error) {
	err = w.g.counters.Merge(bus.QuotaKey(q.ID, q.Per, t.Scope), func(c *Counter) (changed bool) {
		room, changed = c.Add(q, amount, now)
		return changed
	})
	return room, err
}
