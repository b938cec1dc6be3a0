package gatekeeper

import (
	"slices"
	"time"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/manifest"
	"github.com/rein-harness/rein/internal/policy"
	"github.com/rein-harness/rein/internal/task"
)

// parkAfter is how long a waiting task keeps its transcript in memory.
const parkAfter = time.Minute

// World is what a review needs beyond the task and its agent.
type World interface {
	policy.Store
	// Count adds amount to a counter that all replicas share, unless that would pass its limit.
	// Model spend is always added. It reports whether there was room. A negative amount gives back.
	Count(q *manifest.Quota, t *task.Task, amount float64, now time.Time) (bool, error)
	NewHoldID() string
}

// Due reports whether the gatekeeper may have something to do for a task, and otherwise when it next may.
func Due(t *task.Task, now time.Time) (due bool, wake time.Time) {
	if t.Halt() != nil || t.Probed() != nil || t.Strayed() {
		return true, wake
	}
	if t.End != nil || t.Queued {
		return t.End != nil || t.Stop != nil, wake
	}
	sooner := func(at time.Time) {
		if !at.IsZero() && (wake.IsZero() || at.Before(wake)) {
			wake = at
		}
	}
	idle := t.Outside != "" && t.Stop == nil && len(t.Open) == 0
	if idle {
		sooner(t.Lapses())
	} else if t.Stop == nil && t.Outside == "" && t.Answer == nil {
		sooner(t.Deadline())
	}
	if t.Status == event.Held && !t.Parked {
		sooner(t.Updated.Add(parkAfter))
	}
	working := t.NeedsTurn() || t.Status == event.Held || idle
	lent := false
	for _, a := range t.Open {
		switch a.Phase {
		case task.Proposed:
			due = due || t.Stop != nil || !t.Fetching(a) && !t.Tending()
		case task.Lent:
			lent = true
			sooner(t.LoanEnds(a))
		case task.Held:
			due = due || t.Stop != nil || t.Followed
			sooner(a.Hold.Expires)
		case task.InDoubt:
			due = due || !t.Fetching(a)
			sooner(nextAsk(a))
		case task.Allowed, task.Started, task.Executed, task.Resolved, task.Closed:
			working = true
		}
	}
	if !wake.IsZero() && !wake.After(now) {
		return true, time.Time{}
	}
	// An outside agent's own calls do not keep people from being told of a hold.
	return due || !working && (!lent || t.Any(task.Held)), wake
}

// review works on a copy of a task, and applies each event to it as it goes. So each allow
// has taken its share of the budget before the next sibling is decided.
type review struct {
	*task.Task
	agent  *manifest.Agent
	world  World
	now    time.Time
	events []*event.Event
}

// Review returns the events that the gatekeeper owes a task that has not ended. It changes t.
// agent is nil if it cannot be loaded, and then the task must have been told to stop.
func Review(t *task.Task, agent *manifest.Agent, world World, now time.Time) ([]*event.Event, error) {
	r := &review{Task: t, agent: agent, world: world, now: now}
	thinking := t.NeedsTurn()
	if r.stop(t.Halt()); t.Answer == nil && t.Outside == "" {
		// A turn may reach the log ahead of this stop, so the end waits for a review that has seen both.
		if r.stop(t.Overdue(now)); thinking {
			return r.events, nil
		}
	}
	// A step can make room for another, as a denied fact does for its parent's denial.
	for before := -1; before != len(r.events); {
		before = len(r.events)
		if err := r.reconcile(); err != nil {
			return nil, err
		}
		r.tend()
		if err := r.decideAll(); err != nil {
			return nil, err
		}
	}
	if err := r.conclude(); err != nil {
		return nil, err
	}
	return r.events, nil
}

func (r *review) emit(action string, data event.Data) {
	e := event.New(r.Scope, action, r.now, data)
	r.events = append(r.events, e)
	r.Apply(e, 0)
}

func (r *review) stop(why *event.Stop) {
	if why != nil && r.Stop == nil {
		r.emit("", why)
	}
}

// stuck reports whether the task has a write in doubt that only a person can resolve.
func (r *review) stuck() bool { return slices.ContainsFunc(r.Open, r.hopeless) }

// conclude ends the task, or says that it waits, once nothing is under way.
func (r *review) conclude() error {
	var holds []string
	lent := false
	for _, a := range r.Open {
		if a.Phase == task.Held {
			holds = append(holds, a.Hold.Approval)
		} else if a.Phase == task.Lent {
			lent = true
		} else if !r.hopeless(a) {
			return nil
		}
	}
	if holds != nil {
		if r.Status != event.Held {
			r.emit("", &event.Waiting{Approvals: holds})
		}
		return nil
	}
	switch resting := r.Answer == nil && len(r.Open) == 0; {
	case lent || resting && r.Outside != "" && r.Stop == nil && r.now.Before(r.Lapses()):
		return nil
	case resting && r.Outside == "":
		if r.stop(r.Exhausted()); r.Stop == nil {
			return nil
		}
	}
	end := r.Ending()
	if end.Status == event.Incomplete && len(r.Notes) == 0 && r.Outside == "" {
		earlier, err := r.world.Earlier()
		if err != nil {
			return err
		}
		if n := len(earlier); n > 0 && (earlier[n-1].Status == event.Incomplete || earlier[n-1].Status == event.Escalated) {
			r.stop(task.Escalate(event.CodeRepeatedFailure, "Two requests running in this conversation could not be completed."))
			end = r.Ending()
		}
	}
	if !r.leave(end) {
		return nil
	}
	if end.Status == event.Escalated {
		end.Ticket = event.NewID("tkt_")
		r.emit("", ticket(r.Task, end))
	}
	r.emit("", end)
	return nil
}

// ticket returns what a person needs to pick up an escalated task.
func ticket(t *task.Task, end *event.Finished) *event.Ticket {
	const maxBytes = 256 << 10
	ticket := &event.Ticket{ID: end.Ticket, Input: t.Input, Report: end.Report, Usage: end.Usage}
	size := 0
	for _, a := range slices.Backward(slices.Concat(t.Done, t.Open)) {
		step := event.Step{Action: a.ID, Tool: a.Tool, Args: a.Sent(), Outcome: a.Told()}
		if size += len(step.Args) + len(step.Outcome); size > maxBytes {
			break
		}
		ticket.Steps = append(ticket.Steps, step)
	}
	slices.Reverse(ticket.Steps)
	return ticket
}
