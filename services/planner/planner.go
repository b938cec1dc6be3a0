// Package planner asks the model for a task's next turn, and proposes what it says.
// It runs no tool and decides nothing. Start at Plan.
package planner

import (
	"context"
	"errors"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/rein-harness/rein/internal/bus"
	"github.com/rein-harness/rein/internal/catalog"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/task"
	"github.com/rein-harness/rein/services/planner/model"
)

var (
	tokens       = promauto.NewCounterVec(prometheus.CounterOpts{Name: "rein_model_tokens_total", Help: "Tokens that models consumed."}, []string{"kind"})
	inputTokens  = tokens.WithLabelValues("input")
	cachedTokens = tokens.WithLabelValues("cached_input")
	outputTokens = tokens.WithLabelValues("output")
	spend        = promauto.NewCounter(prometheus.CounterOpts{Name: "rein_model_cost_usd_total", Help: "Spend on models that have a price."})
)

type planner struct {
	agents *catalog.Catalog
	models *lru.Cache[string, model.Model]
	// windows holds the smaller window that a provider has forced on a task, to spare it the same refusals each turn.
	windows *lru.Cache[event.Key, int64]
}

// Run serves until ctx ends and the work in flight has drained.
func Run(ctx context.Context, conn *bus.Conn, agents *catalog.Catalog, concurrency int) error {
	models, err := lru.New[string, model.Model](256)
	if err != nil {
		return err
	}
	windows, err := lru.New[event.Key, int64](concurrency)
	if err != nil {
		return err
	}
	return conn.Serve(ctx, bus.Duties{Worker: planner{agents, models, windows}, Concurrency: concurrency})
}

func (planner) Owed(t *task.Task, _ time.Time, jobs []string) ([]string, time.Time) {
	if t.NeedsTurn() {
		jobs = append(jobs, "turn")
	}
	return jobs, time.Time{}
}

func (p planner) Do(ctx context.Context, j bus.Job) error {
	t := j.Task
	agent, err := p.agents.Agent(ctx, t.AgentVersion)
	if errors.Is(err, catalog.ErrUnavailable) {
		return j.Append(failure(t, &model.Error{Class: model.Misconfigured, Reason: err.Error()}, time.Now()))
	} else if err != nil {
		return err
	}
	m, ok := p.models.Get(agent.Version)
	if !ok {
		m = model.New(agent.Model, agent.CostStated)
		p.models.Add(agent.Version, m)
	}
	earlier, err := j.Store(ctx).Earlier()
	if err != nil {
		return err
	}
	window, forced := p.windows.Get(t.Key())
	if !forced {
		window = windowOf(agent.Model)
	}
	events, err := planWithin(ctx, m, agent, earlier, t, &window, time.Now)
	if err != nil {
		return err
	}
	first, ok := events[0].Data.(*event.Proposed)
	if ok && window < windowOf(agent.Model) {
		p.windows.Add(t.Key(), window)
	}
	var used event.Usage
	if ok {
		used = first.Turn.Usage
	} else if failed, ok := events[0].Data.(*event.ModelFailure); ok {
		used = failed.Usage
	}
	if used != (event.Usage{}) {
		inputTokens.Add(float64(used.InputTokens))
		cachedTokens.Add(float64(used.CachedInputTokens))
		outputTokens.Add(float64(used.OutputTokens))
		spend.Add(used.CostUSD)
	}
	return j.Append(events...)
}
