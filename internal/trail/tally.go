package trail

import (
	"cmp"
	"time"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/task"
)

// maxInputBytes is how much of a request can be searched.
const maxInputBytes = 1000

// tally folds a partition's events into one row for each closed action, and one for each task.
// It holds the open tasks only, and of those no arguments or results.
type tally struct {
	tasks map[event.Key]*course
	// touched holds the tasks that flush must look at.
	touched []*course
}

func newTally() *tally { return &tally{tasks: map[event.Key]*course{}} }

// course is a task as rein.task_states has it.
type course struct {
	event.Scope
	started, moved    time.Time
	status            event.Status
	stopReason, input string
	outside, aided    bool
	spend             event.Spend
	workedMS          float64
	// revision is the place of its latest event. Of two rows for one thing, the later stays.
	revision uint64

	levels Levels
	open   map[string]*step
	// unsaved is set while its row has yet to be made.
	unsaved bool
}

// The stages of an action, and last the share of Rein itself in them.
const (
	thinking = iota
	deciding
	waiting
	running
	verifying
	overhead
)

var stages = [...]string{"model", "decide", "wait", "tool", "verify", "overhead"}

// step is an action as rein.steps has it, or with no origin a model call that failed.
type step struct {
	task                      *course
	id, tool, code, rule      string
	origin                    event.Origin
	status                    event.Outcome
	verdict                   event.Verdict
	checks, attempts          int
	fault, write, inWorkspace bool
	provider, model           string
	usage                     event.Usage
	ms                        [len(stages)]float64
	proposed, last, closed    time.Time

	// mixed marks an action whose time includes more than its tool's and Rein's own.
	mixed, final, held, inDoubt bool
	level                       event.AuditLevel
	// quotes marks an action with a lookup whose result is not kept.
	quotes bool
}

func between(from, to time.Time) float64 { return max(0, float64(to.Sub(from).Microseconds())/1e3) }

// tallied reports whether an event is part of a task's course.
func tallied(e *event.Event) bool {
	return e.Data != nil && e.Task != "" && e.Type != event.FeedbackGiven && e.Type != event.InputRefused
}

// add folds an event, and returns the step that it closes, if any. An event that is not fresh has its rows already.
func (t *tally) add(r *eventRow, fresh bool) *step {
	if !tallied(r.Event) {
		return nil
	}
	c := t.tasks[r.Key()]
	if c == nil {
		return nil
	}
	c.revision = r.seq<<20 + uint64(r.position)
	if was := c.status; c.move(r.Event) != was {
		c.unsaved = c.unsaved || fresh
		t.touched = append(t.touched, c)
	}
	return c.advance(r.Event)
}

// flush passes on each task whose status has changed, and forgets those that are not open.
func (t *tally) flush(save func(*course)) {
	for _, c := range t.touched {
		if c.unsaved {
			c.unsaved = false
			save(c)
		}
		if c.status.Ended() {
			delete(t.tasks, c.Key())
		}
	}
	clear(t.touched)
	t.touched = t.touched[:0]
}

// move follows the task's own status, and returns it.
func (c *course) move(e *event.Event) event.Status {
	to := c.status
	reopen := func(by string) {
		if c.status == event.Escalated || !c.status.Ended() {
			to, c.aided = event.Running, c.aided || by != ""
		}
	}
	switch d := e.Data.(type) {
	case *event.Admitted:
		*c = course{Scope: e.Scope, input: event.Cut(d.Input, maxInputBytes), outside: d.Outside != "", levels: c.levels, revision: c.revision}
		to = event.Running
	case *event.Waiting:
		to = event.Held
	case *event.Decided, *event.Approval:
		if c.status == event.Held {
			to = event.Running
		}
	case *event.Stop:
		// An outside agent that finishes its session is no person.
		if d.Code == event.CodeSessionEnded {
			reopen("")
		} else {
			reopen(d.By)
		}
	case *event.Resumed:
		reopen(d.By)
	case *event.Resolved:
		reopen(d.By)
	case *event.Finished:
		to, c.spend, c.stopReason = d.Status, d.Usage, d.Report.StopReason
	}
	if to == c.status {
		return to
	}
	if c.status == event.Running {
		c.workedMS += between(c.moved, e.Time)
	}
	if !to.Ended() {
		c.stopReason = ""
	}
	c.Scope, c.status, c.started, c.moved = e.Scope, to, cmp.Or(c.started, e.Time), e.Time
	return to
}

func (c *course) begin(id string, at time.Time) *step {
	return &step{task: c, id: id, proposed: at, last: at, ms: [...]float64{-1, -1, -1, -1, -1, -1}}
}

func (c *course) propose(e *event.Event, d *event.Proposed) {
	s := c.begin(e.Action, e.Time)
	s.tool, s.origin, s.final, s.level = d.Tool, cmp.Or(d.Origin, event.FromModel), d.Final, c.levelOf(d)
	s.mixed = d.SelfRun || d.Purpose == event.ForWorkspace
	if parent := c.open[d.Parent]; parent != nil {
		parent.mixed, parent.quotes = true, parent.quotes || s.level != event.AuditFull
	}
	if turn := d.Turn; turn != nil {
		s.provider, s.model, s.usage, s.ms[thinking] = turn.Provider, turn.Model, turn.Usage, turn.DurationMS
		c.spend.Turns, c.spend.Usage = turn.Number, task.Add(c.spend.Usage, turn.Usage)
	}
	if c.open == nil {
		c.open = map[string]*step{}
	}
	c.open[s.id] = s
}

// advance follows one action, and returns it if it has closed.
func (c *course) advance(e *event.Event) *step {
	switch d := e.Data.(type) {
	case *event.Proposed:
		c.propose(e, d)
		return nil
	case *event.ModelFailure:
		s := c.begin(e.ID, e.Time)
		s.closed, s.status, s.code = e.Time, event.Failed, d.Class
		s.provider, s.model, s.usage, s.ms[thinking] = d.Provider, d.Asked, d.Usage, d.DurationMS
		return s
	}
	s := c.open[e.Action]
	if s == nil || !s.advance(e) {
		return nil
	}
	// A write that is resolved later closes again, and its new row replaces this one.
	if s.closed = cmp.Or(s.closed, e.Time); !s.inDoubt {
		delete(c.open, s.id)
	}
	return s
}

// spend gives a stage the time since the action's last event.
func (s *step) spend(stage int, now time.Time) {
	if s.closed.IsZero() {
		s.ms[stage], s.last = max(s.ms[stage], 0)+between(s.last, now), now
	}
}

func (s *step) advance(e *event.Event) (closed bool) {
	switch d := e.Data.(type) {
	case *event.Decided:
		if s.held {
			s.spend(waiting, e.Time)
		} else {
			s.spend(deciding, e.Time)
		}
		s.held = d.Decision == event.NeedsApproval || d.Decision == event.NeedsConfirmation
		s.write, s.inWorkspace, s.mixed = d.Decision == event.Allow && !d.Read && !s.final, d.InWorkspace, s.mixed || s.held
		if d.Decision == event.Deny {
			s.status, s.rule = event.Denied, d.Rule
			return true
		}
	case *event.Approval:
		s.spend(waiting, e.Time)
		s.held, s.task.aided = false, true
	case *event.Executed:
		if s.inDoubt = d.InDoubt; s.closed.IsZero() {
			s.code, s.fault, s.attempts, s.last = d.Code, d.Fault, d.Attempts, e.Time
			if d.Attempts > 0 {
				s.ms[running] = d.DurationMS
			}
		}
	case *event.Reported:
		// An outside agent asks its user at its own prompt, and reports only what has run.
		if s.held {
			s.spend(waiting, e.Time)
			s.task.aided = s.task.aided || d.Status != event.Unknown
		} else {
			s.spend(running, e.Time)
		}
	case *event.Verified:
		if s.spend(verifying, e.Time); !s.mixed && s.closed.IsZero() {
			s.ms[overhead] = max(0, between(s.proposed, e.Time)-max(s.ms[running], 0))
		}
		s.status, s.verdict, s.checks = d.Status, d.Verdict, d.Checks
		return true
	}
	return false
}
