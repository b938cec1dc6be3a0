package task

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/rein-harness/rein/internal/event"
)

// keptTrips is how many of a tenant's trips that hold no others back stay listed.
const keptTrips = 200

// alertQuiet is how long an alert that nobody resets speaks for more of its kind.
const alertQuiet = 10 * time.Minute

// Trip is a wire that has tripped, as users get it. It is replaced, never changed.
type Trip struct {
	event.Tripped
	Time time.Time `json:"time"`
	// Active is set until it is reset.
	Active bool    `json:"active"`
	Reset  *Lifted `json:"reset,omitzero"`
}

// Lifted says who reset a trip, and when.
type Lifted struct {
	By   string    `json:"by,omitempty"`
	Note string    `json:"note,omitempty"`
	Time time.Time `json:"time"`
}

// Answers reports whether what was seen at a time is dealt with by this trip, and so is no ground for another.
func (w *Trip) Answers(seen time.Time) bool {
	if !w.Active {
		return !seen.After(w.Reset.Time)
	}
	return w.Response != event.Alert || seen.Before(w.Time.Add(alertQuiet))
}

// standing reports whether the trip holds back tasks that are yet to come.
func (w *Trip) standing() bool { return w.Active && w.Task == "" && w.Response != event.Alert }

func (w *Trip) covers(s event.Scope) bool {
	return cmp.Or(w.Tenant, s.Tenant) == s.Tenant && cmp.Or(w.Agent, s.Agent) == s.Agent && cmp.Or(w.Task, s.Task) == s.Task
}

// Trips holds each tenant's trips, oldest first, and under "" those of all tenants. Its slices are replaced, never changed.
type Trips map[string][]*Trip

// All lists every trip, oldest first.
func (ts Trips) All() (all []*Trip) {
	for _, list := range ts {
		all = append(all, list...)
	}
	slices.SortFunc(all, func(a, b *Trip) int { return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.ID, b.ID)) })
	return all
}

// Find returns a tenant's trip, or nil.
func (ts Trips) Find(tenant, id string) *Trip {
	if i := slices.IndexFunc(ts[tenant], func(w *Trip) bool { return w.ID == id }); i >= 0 {
		return ts[tenant][i]
	}
	return nil
}

// Latest returns the last trip of a wire on a target, or nil.
func (ts Trips) Latest(wire string, on event.Target) *Trip {
	for _, w := range slices.Backward(ts[on.Tenant]) {
		if w.Wire == wire && w.Target == on {
			return w
		}
	}
	return nil
}

// On returns the trips that bear on a task: the active ones, and the last alert of a host.
func (ts Trips) On(s event.Scope) (on []*Trip) {
	if len(ts) == 0 {
		return nil
	}
	for _, tenant := range [...]string{"", s.Tenant} {
		for _, w := range ts[tenant] {
			if w.Active && w.Response != event.Alert && w.covers(s) {
				on = append(on, w)
			}
		}
	}
	if w := ts.Latest(event.WireHost, event.Target{Tenant: s.Tenant, Agent: s.Agent}); w != nil {
		on = append(on, w)
	}
	return on
}

// trip folds a trip or a reset. One that the partition has already changes nothing.
func (p *Partition) trip(e *event.Event, changed []*Task) []*Task {
	var w *Trip
	list := slices.Clone(p.Trips[e.Tenant])
	switch d := e.Data.(type) {
	case *event.Tripped:
		if d.Tenant != e.Tenant || p.Trips.Find(e.Tenant, d.ID) != nil {
			return changed
		}
		w = &Trip{Tripped: *d, Time: e.Time, Active: true}
		list = append(list, w)
	case *event.Reset:
		old := p.Trips.Find(e.Tenant, d.ID)
		if old == nil || !old.Active {
			return changed
		}
		w = &Trip{Tripped: old.Tripped, Time: old.Time, Reset: &Lifted{d.By, d.Note, e.Time}}
		// It goes last, so that a trip which stood for long is not forgotten as soon as it is reset.
		list = append(slices.DeleteFunc(list, func(other *Trip) bool { return other == old }), w)
	}
	excess := len(list) - keptTrips
	for _, other := range list {
		if other.standing() {
			excess--
		}
	}
	p.Trips[e.Tenant] = slices.DeleteFunc(list, func(other *Trip) bool {
		if other.standing() {
			return false
		}
		excess--
		return excess >= 0
	})
	tasks := p.Tasks
	if key := (event.Key{Tenant: w.Tenant, Task: w.Task}); w.Task != "" {
		tasks = map[event.Key]*Task{key: p.Tasks[key]}
	}
	for _, t := range tasks {
		if t != nil && w.covers(t.Scope) {
			t.Trips, changed = p.Trips.On(t.Scope), append(changed, t)
		}
	}
	return changed
}

// Halting returns a trip that keeps the task from going on, or nil. A freeze comes before one of the task's own.
func (t *Task) Halting() (own *Trip) {
	for _, w := range t.Trips {
		if w.Response == event.Freeze {
			return w
		}
		if w.Response == event.Pause || w.Response == event.TimeOut {
			own = w
		}
	}
	return own
}

// Halt returns the stop that a trip asks of a task that is still at work, or nil.
func (t *Task) Halt() *event.Stop {
	w := t.Halting()
	if w == nil || t.Stop != nil || t.End != nil || t.Answer != nil {
		return nil
	}
	stop := Escalate(event.CodeFrozen, "%s It stands until a person lifts it: rein reset %s.", w.Reason, w.ID)
	if code := map[event.Response]string{event.Pause: event.CodePaused, event.TimeOut: event.CodeTimedOut}[w.Response]; code != "" {
		stop = Escalate(code, "%s", w.Reason)
	}
	stop.By = w.By
	return stop
}

// Barring returns the freeze that forbids an action which is otherwise allowed, or nil.
// A task may always find out what it did, and leave its workspace.
func (t *Task) Barring(a *Action, d *event.Decided) *Trip {
	if a.Final || a.Purpose == event.ForReconcile || a.Purpose == event.ForWorkspace {
		return nil
	}
	for _, w := range t.Trips {
		if w.Response == event.FreezeTool && w.Tool == a.Tool || w.Response == event.FreezeWrites && !d.Read && !d.InWorkspace {
			return w
		}
	}
	return t.Halting()
}

// Breaker returns the open breaker of a tool, or nil.
func (t *Task) Breaker(tool string) *Trip {
	for _, w := range t.Trips {
		if w.Response == event.OpenBreaker && w.Tool == tool {
			return w
		}
	}
	return nil
}

// Probed returns an open breaker whose probe, in this task, the backend has answered. It returns nil if there is none.
func (t *Task) Probed() *Trip {
	for _, w := range t.Trips {
		if w.ID == t.Answered {
			return w
		}
	}
	return nil
}

// Stray is a call that was blocked for its host.
type Stray struct {
	Action string    `json:"action"`
	Reason string    `json:"reason"`
	Time   time.Time `json:"time"`
}

// Strayed reports whether the task has tried a host that it is not allowed, and no alert has told of it.
func (t *Task) Strayed() bool {
	return t.Stray != nil && !slices.ContainsFunc(t.Trips, func(w *Trip) bool { return w.Wire == event.WireHost && w.Answers(t.Stray.Time) })
}

// watch folds what an action's latest step means to the wires that need only this task.
func (t *Task) watch(a *Action, e *event.Event) {
	switch d := e.Data.(type) {
	case *event.Decided:
		if d.Rule == event.CodeHostNotAllowed {
			t.Stray = &Stray{a.ID, d.Reason, e.Time}
		}
	case *event.Verified:
		if d.Gate != nil && d.Gate.Blocked != "" {
			t.Stray = &Stray{a.ID, d.Gate.Blocked, e.Time}
		}
	case *event.Executed:
		if d.Code == event.CodeHostNotAllowed || d.Blocked != "" {
			t.Stray = &Stray{a.ID, cmp.Or(d.Blocked, d.Reason), e.Time}
		}
		// A read that a stop cut short has had no answer, though its backend is not at fault.
		if a.Decision.Probe != "" && d.Attempts > 0 && !d.Fault && (t.Stop == nil || d.Status == event.OK) {
			t.Answered = a.Decision.Probe
		}
	}
}

// String names a trip in a reason.
func (w *Trip) String() string { return fmt.Sprintf("%s (%s)", w.Reason, w.ID) }
