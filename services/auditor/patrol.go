package auditor

import (
	"context"
	"fmt"
	"time"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/manifest"
	"github.com/rein-harness/rein/internal/task"
)

const (
	// A task that hangs makes no event, so running tasks are looked at by the clock.
	patrolEvery = 250 * time.Millisecond
	// While no running task has such a wire, one round in so many is enough to notice the first.
	quietRounds = 3
	// usualTasks is how many of the latest tasks say what is usual, at the least.
	usualTasks = 1000
)

// patrol compares running tasks, which it reads in the fold, with what ClickHouse says is usual.
type patrol struct {
	*watcher
	// wired holds the versions of the latest round: their agents, or nil for one with no wire on tasks.
	wired map[string]*manifest.Agent
	rest  int
}

// runner is a running task's use of money and time.
type runner struct {
	id     string
	cost   event.USD
	worked time.Duration
	began  time.Time
}

// history is how many ended tasks the wires on tasks wait for.
func history(wires manifest.Wires) (tasks int) {
	for _, wire := range []*manifest.Outlier{wires.TaskCost, wires.TaskTime} {
		if wire != nil {
			tasks = max(tasks, wire.MinHistory)
		}
	}
	return tasks
}

func (p *patrol) walk(ctx context.Context) {
	if p.rest--; p.rest > 0 {
		return
	}
	now, wired, runners := time.Now(), map[string]*manifest.Agent{}, map[subject][]runner{}
	p.conn.Each(func(state *task.Partition) {
		if !state.Busy() {
			return
		}
		for _, t := range state.Tasks {
			agent, known := p.wired[t.AgentVersion]
			if known && agent == nil {
				wired[t.AgentVersion] = nil
				continue
			}
			// A task with notes has been resumed, and so judged by a person.
			if !t.Since.IsZero() && t.Outside == "" && t.Stop == nil && t.Answer == nil && len(t.Notes) == 0 && t.Halting() == nil {
				s := subjectOf(t.Scope)
				runners[s] = append(runners[s], runner{t.Task, t.Spend.CostUSD, time.Duration(t.WorkedMS)*time.Millisecond + now.Sub(t.Since), t.Created})
			}
		}
	})
	if p.wired = wired; len(wired) > 0 && len(runners) == 0 {
		p.rest = quietRounds
	}
	for s, tasks := range runners {
		agent, err := p.agents.Agent(ctx, s.version)
		if err != nil {
			continue // the next round asks again
		}
		if wired[s.version] = nil; history(agent.Wires) > 0 {
			wired[s.version] = agent
			p.judge(ctx, s, agent.Wires, tasks)
		}
	}
}

// judge raises an alarm for each task that is far from the usual. If that is not known, it finds out for the next round.
func (w *watcher) judge(ctx context.Context, s subject, wires manifest.Wires, tasks []runner) {
	usual, known := w.usual.Get(s)
	if !known {
		w.start(ctx, look{s, "usual tasks"}, w.builtIn, lookEvery, func() error {
			if _, known := w.usual.Peek(s); known {
				return nil
			}
			usual, err := w.store.Usual(ctx, s.since(time.Now().Add(-memory)), max(usualTasks, history(wires)))
			if err == nil {
				w.usual.Add(s, usual)
			}
			return err
		})
		return
	}
	ready := func(wire *manifest.Outlier) bool {
		return wire != nil && float64(usual.Tasks) >= float64(wire.MinHistory)
	}
	median := time.Duration(usual.MedianMS * float64(time.Millisecond))
	for _, t := range tasks {
		trip := event.Tripped{Target: event.Target{Tenant: s.tenant, Agent: s.agent, Task: t.id}}
		evidence := figures{"tasks_of_history": usual.Tasks}
		switch cost, slow := wires.TaskCost, wires.TaskTime; {
		case ready(cost) && usual.MeanUSD > 0 && t.cost > cost.Factor*usual.MeanUSD*(1+1e-6):
			trip.Wire, trip.Response = event.WireTaskCost, event.Pause
			trip.Reason = fmt.Sprintf("The task was paused: it has cost $%.4f, over %g times the average of $%.4f.", t.cost, cost.Factor, usual.MeanUSD)
			evidence["cost_usd"], evidence["average_usd"], evidence["factor"] = t.cost, usual.MeanUSD, cost.Factor
		case ready(slow) && t.worked > slow.AtLeast && float64(t.worked) > slow.Factor*float64(median):
			trip.Wire, trip.Response = event.WireTaskTime, event.TimeOut
			trip.Reason = fmt.Sprintf("The task timed out: it has run for %s, over %g times the usual %s.", t.worked.Round(time.Millisecond), slow.Factor, median.Round(time.Millisecond))
			evidence["worked_ms"], evidence["median_ms"], evidence["factor"] = t.worked.Milliseconds(), usual.MedianMS, slow.Factor
		default:
			continue
		}
		w.start(ctx, look{s, trip.Wire + " " + t.id}, w.alarms, lookEvery, func() error { return w.raise(ctx, s, trip, t.began, evidence) })
	}
}
