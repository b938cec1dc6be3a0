package system

import (
	"slices"
	"time"

	"github.com/rein-harness/rein/internal/bus"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/task"
	"github.com/rein-harness/rein/services/executor"
	"github.com/rein-harness/rein/services/gatekeeper"
	"github.com/rein-harness/rein/services/sensors"
)

// census is what the folds of this process hold.
type census struct {
	// owed is each service's work in all of them, and own that in the partitions which it serves here.
	owed, own                map[event.Service]*bus.Backlog
	running, queued, waiting int
	holds                    map[string]*bus.Backlog
	inDoubt                  int
	trips                    map[event.Response]int
}

func newCensus() *census {
	c := &census{
		owed: map[event.Service]*bus.Backlog{}, own: map[event.Service]*bus.Backlog{},
		holds: map[string]*bus.Backlog{task.LevelConfirmation: {}, task.LevelApproval: {}},
		trips: map[event.Response]int{event.Freeze: 0, event.FreezeTool: 0, event.FreezeWrites: 0, event.OpenBreaker: 0, event.RollBack: 0},
	}
	for _, service := range event.Writers {
		c.owed[service], c.own[service] = &bus.Backlog{}, &bus.Backlog{}
	}
	return c
}

func (c *census) add(partition int, p *task.Partition, serving []event.Service) {
	if partition == bus.FirstPartition {
		c.countTrips(p.Trips)
	}
	now := time.Now()
	owe := func(service event.Service, since time.Time) {
		if c.owed[service].Add(1, since); slices.Contains(serving, service) {
			c.own[service].Add(1, since)
		}
	}
	var jobs []string
	for _, t := range p.Tasks {
		c.count(t)
		if t.NeedsTurn() {
			owe(event.Planner, t.Moved())
		}
		if since, due := reviewDue(t, now); due {
			owe(event.Gatekeeper, since)
		}
		jobs = executor.Owed(t, jobs[:0])
		for _, id := range jobs {
			owe(event.Executor, t.Action(id).Time)
		}
		jobs = sensors.Owed(t, jobs[:0])
		for _, id := range jobs {
			owe(event.Sensors, t.Action(id).Time)
		}
	}
}

func (c *census) count(t *task.Task) {
	switch {
	case t.End != nil:
		return
	case t.Queued:
		c.queued++
	case t.Status == event.Held:
		c.waiting++
	default:
		c.running++
	}
	for _, a := range t.Open {
		switch a.Phase {
		case task.Held:
			c.holds[a.Level()].Add(1, a.Time)
		case task.InDoubt:
			c.inDoubt++
		}
	}
}

func (c *census) countTrips(trips task.Trips) {
	for _, w := range trips.All() {
		if _, stands := c.trips[w.Response]; stands && w.Active {
			c.trips[w.Response]++
		}
	}
}

// reviewDue says since when a task has waited for the gatekeeper.
func reviewDue(t *task.Task, now time.Time) (time.Time, bool) {
	// The gatekeeper keeps looking at a call that waits for a slow sibling, or at a write that has yet to settle. That is no debt of its own.
	if t.End == nil && t.Any(task.Allowed, task.Started, task.Executed, task.InDoubt, task.Resolved) {
		return now, false
	}
	due, wake := gatekeeper.Due(t, t.Moved())
	if due {
		return t.Moved(), true
	}
	return wake, !wake.IsZero() && wake.Before(now)
}
