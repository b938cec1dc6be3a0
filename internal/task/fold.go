package task

import (
	"slices"

	"github.com/rein-harness/rein/internal/event"
)

// Admit returns the task that an admission opens.
func Admit(e *event.Event, d *event.Admitted) *Task {
	return &Task{
		Scope: e.Scope, Roles: d.Roles, Input: d.Input, Request: d.Request, Limits: d.Limits, Workspace: d.Workspace, Outside: d.Outside, Reply: d.Reply,
		Status: event.Running, Created: e.Time, Updated: e.Time, Since: e.Time, Traceparent: d.Traceparent,
	}
}

// Apply folds one event, which the log holds at seq, into the task.
//
// Services write at the same time, so an event can come too late, as a turn does that races
// a cancel. Such an event stays in the trail and changes nothing.
func (t *Task) Apply(e *event.Event, seq uint64) {
	t.Events++
	if len(t.Packs) == 0 || t.Packs[len(t.Packs)-1] != seq {
		t.Packs = append(t.Packs, seq)
	}
	// A parked task lacks its turns, so the gatekeeper restores it before anything moves it on.
	if t.Parked || t.End != nil && !t.reopen(e) {
		return
	}
	t.Updated = e.Time
	switch d := e.Data.(type) {
	case *event.Proposed:
		t.propose(e, d)
	case *event.ModelFailure:
		if t.NeedsTurn() && d.Turn == t.Spend.Turns+1 {
			t.Spend.Usage = Add(t.Spend.Usage, d.Usage)
			t.Stop = &event.Stop{Status: event.Escalated, Code: event.CodeModelFailed, Reason: "The model gave no turn: " + d.Reason}
		}
	case *event.Waiting:
		t.Status, t.Announced = event.Held, d.Approvals
		t.pause(e.Time)
	case *event.Stop:
		if t.Stop == nil || d.Status == event.Cancelled {
			t.Stop = d
		}
		t.run(e.Time)
	case *event.Finished:
		t.Status, t.End = d.Status, d
		t.pause(e.Time)
	case *event.Resumed:
		t.Limits, t.Streak, t.Stop, t.Answer, t.Stray = d.Limits, Streak{}, nil, nil, nil
		t.Notes = append(t.Notes, Note{After: len(t.Turns), Text: d.Note})
	default:
		if i := t.index(e.Action); i >= 0 {
			t.advance(i, e, seq)
		}
	}
}

// reopen lets a person's word continue an escalated task.
func (t *Task) reopen(e *event.Event) bool {
	switch e.Data.(type) {
	case *event.Resumed, *event.Resolved, *event.Stop:
		if t.Status == event.Escalated {
			t.End, t.Reopened = nil, e.Time
			t.run(e.Time)
			return true
		}
	}
	return false
}

func (t *Task) propose(e *event.Event, d *event.Proposed) {
	a := &Action{ID: e.Action, Phase: Proposed, Proposed: *d, Proposal: e.Time, Time: e.Time}
	if a.Turn = nil; d.Origin != event.FromHarness && d.Origin != event.FromOutside {
		// The harness's own actions have exemptions, which a planner must not be able to claim.
		a.Origin, a.Parent, a.Purpose, a.Name = event.FromModel, "", "", ""
	}
	switch {
	case e.Action == "" || t.index(e.Action) >= 0:
		return
	case d.Origin == event.FromOutside:
		if t.Outside == "" {
			return
		}
		// It has no turn, and its place in the order stands for one.
		a.TurnNumber = len(t.Done) + len(t.Open) + 1
		t.Open = append(t.Open, a)
		t.run(e.Time)
		return
	case d.Origin == event.FromHarness && d.Purpose == event.ForWorkspace:
		t.beginChore(d.Tool)
	case d.Origin == event.FromHarness:
		if t.index(d.Parent) < 0 {
			return
		}
	case d.Turn != nil:
		// Once a stop is in the log the task gains no action, so its end cannot race one.
		if !t.NeedsTurn() || d.Turn.Number != t.Spend.Turns+1 {
			return
		}
		t.Turns = append(t.Turns, d.Turn)
		t.Spend.Turns++
		t.Spend.Usage = Add(t.Spend.Usage, d.Turn.Usage)
	default:
		// A turn's calls are committed together, so a sibling follows calls that nobody has touched.
		last := len(t.Open) - 1
		if last < 0 || t.Stop != nil || d.Final || t.Open[last].Final || t.Open[last].Origin != event.FromModel || t.Open[last].Phase != Proposed {
			return
		}
		a.Index = t.Open[last].Index + 1
	}
	a.TurnNumber = t.Spend.Turns
	t.Open = append(t.Open, a)
}

// advance moves the open action at i along the one path.
func (t *Task) advance(i int, e *event.Event, seq uint64) {
	a := *t.Open[i]
	from := func(phases ...Phase) bool { return slices.Contains(phases, a.Phase) }
	switch d := e.Data.(type) {
	case *event.Decided:
		if !from(Proposed) && (!from(Held) || d.Decision != event.Deny) {
			return
		}
		t.decide(&a, d, seq)
		t.run(e.Time)
	case *event.Approval:
		if !from(Held) || a.Hold.Approval != d.ID {
			return
		}
		a.Phase, a.Reply = Proposed, d
		if d.Args != nil {
			a.Edited = d.Args
		}
		t.run(e.Time)
	case *event.Started:
		if !from(Allowed) {
			return
		}
		a.Phase = Started
	case *event.Executed:
		if !from(Allowed, Started, Resolved) {
			return
		}
		if a.Phase, a.Outcome, a.Check = Executed, d, nil; a.Purpose != event.ForWorkspace {
			t.worked(d)
		}
	case *event.Reported:
		if !from(Lent) {
			return
		}
		a.Phase, a.Outcome = Executed, &event.Executed{Status: d.Status, Reason: d.Reason, Result: d.Result}
		if d.Status == event.Failed {
			a.Outcome.Code = event.CodeRefused
		}
	case *event.Verified:
		// An answer or a gate has no outcome, so it can only pass or fail.
		if !from(Executed) || a.Outcome == nil && d.Status != event.OK && d.Status != event.Failed {
			return
		}
		a.Phase, a.Check = Closed, d
		if a.Outcome != nil && a.Outcome.InDoubt {
			a.Phase = InDoubt
		}
	case *event.Resolved:
		if !from(InDoubt) {
			return
		}
		a.Phase, a.Resolution = Resolved, d
	default:
		return
	}
	a.Time = e.Time
	t.Open[i] = &a
	t.watch(&a, e)
	if a.Phase == Closed {
		a.Lookups = nil
		t.close(i)
	}
}

func (t *Task) decide(a *Action, d *event.Decided, seq uint64) {
	counted := a.Hold != nil || a.Origin == event.FromHarness || a.Final
	a.Decision, a.DecidedAt = d, seq
	switch {
	case a.SelfRun && d.Lends():
		a.Phase = Lent
	case d.Decision == event.Allow:
		a.Phase = Allowed
		if a.Final || a.Purpose == event.ForWorkspace && a.Tool == event.GateTool {
			a.Phase = Executed
		}
	case d.Decision == event.NeedsConfirmation || d.Decision == event.NeedsApproval:
		// Facts serve one decision: after a hold they are fetched again.
		a.Phase, a.Hold, a.Reply, a.Lookups = Held, d, nil, nil
	default:
		a.Phase, counted = Closed, true
		t.Work.Warned = t.Work.Warned || d.Rule == event.CodeQualityGate
	}
	if !counted {
		t.Spend.ToolCalls++
	}
}

func (t *Task) close(i int) {
	a := t.Open[i]
	t.Open = slices.Delete(t.Open, i, i+1)
	if a.Purpose == event.ForWorkspace {
		t.endChore(a)
		return
	}
	if a.Origin == event.FromHarness {
		if p := t.index(a.Parent); p >= 0 {
			parent := *t.Open[p]
			parent.Lookups = append(slices.Clip(parent.Lookups), a)
			t.Open[p] = &parent
		}
		return
	}
	t.Done = append(t.Done, a)
	if a.Final && a.Status() == event.OK {
		t.Answer = &t.Turns[len(t.Turns)-1].Text
	}
	if t.Outside == "" && !slices.ContainsFunc(t.Open, func(a *Action) bool { return a.Origin == event.FromModel }) {
		t.Streak = t.Streak.after(t.lastTurn())
	}
}

// lastTurn returns the closed actions of the latest turn.
func (t *Task) lastTurn() []*Action {
	i := len(t.Done)
	for i > 0 && t.Done[i-1].TurnNumber == t.Spend.Turns {
		i--
	}
	return t.Done[i:]
}

// Add sums usage.
func Add(a, b event.Usage) event.Usage {
	return event.Usage{
		InputTokens: a.InputTokens + b.InputTokens, CachedInputTokens: a.CachedInputTokens + b.CachedInputTokens,
		OutputTokens: a.OutputTokens + b.OutputTokens, CostUSD: a.CostUSD + b.CostUSD, CostUnknown: a.CostUnknown || b.CostUnknown,
	}
}
