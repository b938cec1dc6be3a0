// Package sensors checks results and answers before anyone acts on them. It repairs nothing. Start at Verify.
package sensors

import (
	"context"
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/rein-harness/rein/internal/bus"
	"github.com/rein-harness/rein/internal/catalog"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/task"
)

var verdicts = promauto.NewCounterVec(prometheus.CounterOpts{Name: "rein_verdicts_total", Help: "Checks of results and answers."}, []string{"verdict"})

type sensors struct{ agents *catalog.Catalog }

// Run serves until ctx ends and the work in flight has drained.
func Run(ctx context.Context, conn *bus.Conn, agents *catalog.Catalog, concurrency int) error {
	return conn.Serve(ctx, bus.Duties{Worker: sensors{agents}, Concurrency: concurrency})
}

// Owed appends the actions whose outcome waits to be checked.
func Owed(t *task.Task, jobs []string) []string {
	for _, a := range t.Open {
		if t.Active() && a.Phase == task.Executed {
			jobs = append(jobs, a.ID)
		}
	}
	return jobs
}

func (sensors) Owed(t *task.Task, _ time.Time, jobs []string) ([]string, time.Time) {
	return Owed(t, jobs), time.Time{}
}

func (s sensors) Do(ctx context.Context, j bus.Job) error {
	agent, err := s.agents.Agent(ctx, j.Task.AgentVersion)
	if err != nil && !errors.Is(err, catalog.ErrUnavailable) {
		return err
	}
	now := time.Now()
	verified, err := Verify(agent, j.Task, j.Task.Action(j.Name), j.Store(ctx), now)
	if err != nil {
		return err
	}
	verdicts.WithLabelValues(string(verified.Verdict)).Inc()
	return j.Append(event.New(j.Task.Scope, j.Name, now, verified))
}
