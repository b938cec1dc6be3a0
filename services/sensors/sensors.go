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
	"github.com/rein-harness/rein/internal/manifest"
	"github.com/rein-harness/rein/internal/task"
	"github.com/rein-harness/rein/internal/workspace"
)

var verdicts = promauto.NewCounterVec(prometheus.CounterOpts{Name: "rein_verdicts_total", Help: "Checks of results and answers."}, []string{"verdict"})

type sensors struct {
	agents *catalog.Catalog
	trees  *workspace.Store
}

// Run serves until ctx ends and the work in flight has drained.
func Run(ctx context.Context, conn *bus.Conn, agents *catalog.Catalog, trees *workspace.Store, concurrency int) error {
	return conn.Serve(ctx, bus.Duties{Worker: sensors{agents, trees}, Concurrency: concurrency})
}

// Owed appends the actions whose outcome waits to be checked.
func Owed(t *task.Task, jobs []string) []string {
	for _, a := range t.Open {
		if t.Active() && a.Phase == task.Executed {
			// Gates run one at a time, in the manifest's order: a later one may use what an earlier one built.
			if jobs = append(jobs, a.ID); IsGate(a) {
				break
			}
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
	var verified *event.Verified
	if t, a := j.Task, j.Task.Action(j.Name); IsGate(a) {
		verified, err = Gate(ctx, agent, t, a, func(ctx context.Context, gate manifest.Gate) (*event.Gate, error) {
			return s.trees.Tree(t.Key(), t.Workspace, agent.Workspace).Gate(ctx, event.NewID("gate_"), gate)
		})
	} else {
		verified, err = Verify(agent, t, a, j.Store(ctx), time.Now())
	}
	if err != nil {
		return err
	}
	verdicts.WithLabelValues(string(verified.Verdict)).Inc()
	return j.Append(event.New(j.Task.Scope, j.Name, time.Now(), verified))
}
