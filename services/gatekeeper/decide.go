package gatekeeper

import (
	"cmp"
	"slices"
	"time"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/expr"
	"github.com/rein-harness/rein/internal/manifest"
	"github.com/rein-harness/rein/internal/policy"
	"github.com/rein-harness/rein/internal/task"
)

// allowLasts is how long an allow may wait for the executor. The facts behind it grow stale.
const allowLasts = 10 * time.Minute

// loanLasts is how long an outside agent may take to report, which includes asking its user.
const loanLasts = time.Hour

// decideAll rules on the open actions that can be ruled on now, in the order proposed.
func (r *review) decideAll() error {
	blocked := false
	for _, a := range slices.Clone(r.Open) {
		if a = r.Action(a.ID); a != nil && a.Phase == task.Lent && (r.stuck() || !r.now.Before(r.LoanEnds(a))) {
			r.emit(a.ID, &event.Reported{Status: event.Unknown, Reason: "The outside agent never said whether it ran this."})
		}
		if a == nil || a.Phase != task.Proposed && a.Phase != task.Held {
			continue
		}
		var err error
		switch refusal := r.refusal(a); {
		case refusal != nil:
			err = r.refuse(a, refusal)
		case a.Phase == task.Held || r.Fetching(a):
		case r.Tending() || r.needsTree(a):
			blocked = true
		case a.Origin == event.FromHarness || len(a.Lookups) > 0:
			err = r.decide(a)
		case blocked || !r.mayStart(a):
			blocked = true
		default:
			err = r.decide(a)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// refusal returns the denial of an action that is not to be judged at all, or nil.
func (r *review) refusal(a *task.Action) *event.Decided {
	deny := func(code, reason string) *event.Decided {
		return &event.Decided{Decision: event.Deny, Rule: code, Reason: reason}
	}
	// A stopped task must still find out what it did, which takes its agent.
	if a.Purpose == event.ForReconcile && r.agent != nil {
		return nil
	}
	if a.Origin == event.FromModel && !a.Final && a.Phase == task.Proposed && a.Hold == nil {
		r.stop(r.Overspent())
	}
	switch {
	case a.Reply != nil && a.Reply.Decision == event.Reject:
		return deny(event.CodeRejected, "A person rejected this action. Do not propose it again. "+a.Reply.Comment)
	case r.Stop != nil:
		return deny(r.Stop.Code, "The task was stopped before this action ran. "+r.Stop.Reason)
	case r.stuck():
		return deny(event.CodeUnknownEffect, "The task was stopped before this action ran, since the outcome of another is unknown.")
	case a.Phase == task.Held && r.Followed:
		return deny(event.CodeSessionEnded, "Nobody had decided on this action when its conversation moved on to another agent, version or task. Propose it again.")
	case a.Phase == task.Held && !r.now.Before(a.Hold.Expires):
		return deny(event.CodeExpired, "Nobody decided on this action in time.")
	}
	return nil
}

// refuse denies an action, with what the report needs to know of it.
func (r *review) refuse(a *task.Action, d *event.Decided) error {
	if a.Hold != nil {
		d.Args, d.Digest, d.Effect, d.File = a.Hold.Args, a.Hold.Digest, a.Hold.Effect, a.Hold.File
	}
	if r.agent != nil && r.agent.Tools[a.Tool] != nil {
		d.Read = r.agent.Tools[a.Tool].ReadOnly
	}
	if _, err := r.chargeTurn(a); err != nil {
		return err
	}
	r.emit(a.ID, d)
	return nil
}

// mayStart reports whether an action may be decided beside its siblings.
//
// One that is judged on history, or a write that is judged on facts, runs alone: a sibling
// could change what it was judged on. So does one that may change the task's files.
func (r *review) mayStart(a *task.Action) bool {
	alone := func(a *task.Action) bool {
		tool := r.agent.Tools[a.Tool]
		return tool != nil && (tool.ReadsHistory || !tool.ReadOnly && len(tool.Facts) > 0 || r.Exclusive() && tool.Alters())
	}
	running, calls := 0, r.Spend.ToolCalls
	for _, other := range r.Open {
		idle := other.Phase == task.Held || other.Phase == task.Lent || other.Phase == task.Proposed && len(other.Lookups) == 0 && !r.Fetching(other)
		if idle || other.Origin == event.FromHarness {
			continue
		}
		if other.Phase == task.InDoubt || alone(a) || alone(other) {
			return false
		}
		if running++; other.Decision == nil {
			calls++
		}
	}
	// The call that passes the budget stops the task, so it waits until those within it have run.
	overBudget := a.Hold == nil && calls >= r.Limits.MaxToolCalls
	return running == 0 || running < r.Limits.MaxParallelTools && !overBudget
}

func (r *review) decide(a *task.Action) error {
	vars, err := policy.Vars(r.Task, a, r.world, r.now)
	if err != nil {
		return err
	}
	tool := r.agent.Tools[a.Tool]
	ruling := policy.Decide(r.agent, r.Task, a, vars)
	if ruling.Needs == nil {
		r.withFreezes(a, &ruling.Decided)
	}
	if ruling.Needs == nil && ruling.Decision != event.Deny && !a.Final {
		ruling = r.withPeople(a, tool, ruling, vars)
	}
	for _, need := range ruling.Needs {
		r.emit(event.NewID("act_"), &need)
	}
	if ruling.Needs != nil {
		return nil
	}
	d := &ruling.Decided
	if a.Final && !r.withGates(d) {
		return nil
	}
	if err := r.withBudget(a, d); err != nil {
		return err
	}
	switch {
	case d.Decision == event.Deny || a.Final:
	case d.Decision == event.Allow || a.SelfRun && d.Lends():
		if err := r.allow(a, tool, d, vars); err != nil {
			return err
		}
	default:
		d.Approval, d.Expires = r.world.NewHoldID(), r.now.Add(r.agent.ApprovalTimeout).UTC()
	}
	r.emit(a.ID, d)
	return nil
}

// withBudget stops the task, and denies the action, if a budget is spent. An answer costs nothing more.
func (r *review) withBudget(a *task.Action, d *event.Decided) error {
	over, err := r.chargeTurn(a)
	if err != nil || a.Final || a.Origin == event.FromHarness || a.Hold != nil {
		return err
	}
	if over == nil && d.Decision != event.Deny && r.Spend.ToolCalls >= r.Limits.MaxToolCalls {
		over = task.Escalate(event.CodeMaxToolCalls, "The task made %d tool calls, which is max_tool_calls.", r.Spend.ToolCalls)
	}
	if over != nil && d.Decision != event.Deny {
		deny(d, over.Code, "", over.Reason)
	}
	// A session goes on denying, since its end would give the agent a new budget.
	if r.Outside == "" {
		r.stop(over)
	}
	return nil
}

func (r *review) allow(a *task.Action, tool *manifest.Tool, d *event.Decided, vars *expr.Vars) error {
	if err := r.withBreaker(a, d); err != nil || d.Decision == event.Deny {
		return err
	}
	if err := r.takeQuotas(tool, d, vars); err != nil || d.Decision == event.Deny {
		return err
	}
	if d.Expires = r.now.Add(allowLasts).UTC().Truncate(time.Second); a.SelfRun {
		d.Expires = r.now.Add(loanLasts).UTC().Truncate(time.Second)
	}
	if d.Read || a.SelfRun {
		return nil
	}
	// A second try at a write whose outcome is unknown must look to the backend like the first.
	for _, twin := range r.Done {
		if twin.Tool == a.Tool && twin.Decision.Digest == d.Digest && twin.Decision.Decision == event.Allow {
			if d.IdempotencyKey = ""; twin.Status() == event.Unknown {
				d.IdempotencyKey = twin.Decision.IdempotencyKey
			}
		}
	}
	d.IdempotencyKey = cmp.Or(d.IdempotencyKey, a.ID)
	return nil
}

func deny(d *event.Decided, rule, source, reason string) {
	d.Decision, d.Rule, d.Source, d.Reason, d.Preview, d.Counted = event.Deny, rule, source, reason, nil, nil
}
