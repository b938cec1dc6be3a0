// Package executor runs the actions that the gatekeeper has allowed, each at most once. Start at Attempt.Run.
package executor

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
	"github.com/rein-harness/rein/internal/policy"
	"github.com/rein-harness/rein/internal/task"
	"github.com/rein-harness/rein/internal/workspace"
)

var toolSeconds = promauto.NewHistogramVec(prometheus.HistogramOpts{
	Name: "rein_tool_seconds", Help: "Time spent in tools, retries included.", Buckets: prometheus.ExponentialBuckets(0.001, 4, 9),
}, []string{"status"})

type executor struct {
	conn    *bus.Conn
	agents  *catalog.Catalog
	ledger  bus.Table[Claim]
	slots   bus.Table[slots]
	servers *servers
	trees   *workspace.Store
	traces  *traces
	parent  Traceparent
}

// Traceparent returns the W3C header for the call to an action's tool. It is nil while no spans are exported.
type Traceparent func(t *task.Task, action string) string

// Run serves until ctx ends and the work in flight has drained.
func Run(ctx context.Context, conn *bus.Conn, agents *catalog.Catalog, trees *workspace.Store, parent Traceparent, concurrency int) error {
	x := &executor{conn, agents, bus.NewTable[Claim](conn, bus.Ledger), bus.NewTable[slots](conn, bus.Slots), newServers(conn.Logger()), trees, newTraces(conn), parent}
	defer x.servers.close()
	defer x.traces.close()
	return conn.Serve(ctx, bus.Duties{Worker: x, Concurrency: concurrency, Beside: func(ctx context.Context, s *bus.Shard) {
		_ = conn.Persist(ctx, "answer for claims", func() error { return s.AnswerForClaims(ctx) })
	}})
}

// Owed appends the actions that are the executor's to move on.
func Owed(t *task.Task, jobs []string) []string {
	for _, a := range t.Open {
		if t.Active() && (a.Phase == task.Allowed || a.Phase == task.Started || a.Phase == task.Resolved) {
			jobs = append(jobs, a.ID)
		}
	}
	return jobs
}

func (x *executor) Owed(t *task.Task, _ time.Time, jobs []string) ([]string, time.Time) {
	x.traces.note(t)
	return Owed(t, jobs), time.Time{}
}

func (x *executor) Do(ctx context.Context, j bus.Job) error {
	a := j.Task.Action(j.Name)
	attempt := Attempt{Task: j.Task, Action: a, Owner: owner{j.Shard, x.conn}, Ledger: x.ledger, Now: time.Now}
	agent, err := x.agents.Agent(ctx, j.Task.AgentVersion)
	if err != nil && !errors.Is(err, catalog.ErrUnavailable) {
		return err
	}
	if a.Purpose == event.ForWorkspace {
		attempt.Tool = choreTool
	} else if agent != nil {
		attempt.Tool = agent.Tools[a.Tool]
	}
	if attempt.Tool == nil {
		return attempt.Run(ctx)
	}
	if attempt.Backend, err = x.backend(ctx, agent, j, a, attempt.Tool); err != nil {
		return err
	}
	attempt.Slots = &seats{x.slots, j.Task, a, attempt.Tool}
	return attempt.Run(ctx)
}

// backend returns what carries out a tool. A new kind of tool is one more case.
func (x *executor) backend(ctx context.Context, agent *manifest.Agent, j bus.Job, a *task.Action, tool *manifest.Tool) (Backend, error) {
	switch {
	case tool == choreTool || tool.InWorkspace():
		return x.inTree(agent, j, a, tool)
	case tool.Builtin == manifest.UpdatePlan:
		return planTool{}, nil
	case tool.HTTP != nil:
		call := httpTool{Tool: tool, action: a}
		if x.parent != nil {
			call.traceparent = x.parent(j.Task, a.ID)
		}
		return call, nil
	case tool.Worker != "":
		return workerTool{x.conn, tool, j.Task, a}, nil
	case tool.MCP != nil:
		return mcpTool{x.servers, agent, tool, j.Task, a}, nil
	case tool.Builtin == manifest.NetworkRequest:
		return networkTool{agent.Hosts, a}, nil
	}
	vars, err := policy.Vars(j.Task, a, j.Store(ctx), time.Now())
	return resultTool{tool.Result, vars}, err
}

type owner struct {
	*bus.Shard
	*bus.Conn
}
