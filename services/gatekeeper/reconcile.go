package gatekeeper

import (
	"slices"
	"time"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/expr"
	"github.com/rein-harness/rein/internal/manifest"
	"github.com/rein-harness/rein/internal/policy"
	"github.com/rein-harness/rein/internal/task"
)

// reconcile asks the backend about each write in doubt.
//
// A yes is always trusted. A no is trusted only if the sender can no longer send, and the question
// was put after the backend had time to finish: fencing stops appends, but not requests.
func (r *review) reconcile() error {
	for _, a := range slices.Clone(r.Open) {
		how := r.reconciler(a)
		if a.Phase != task.InDoubt || how == nil || r.Fetching(a) {
			continue
		}
		vars, err := policy.Vars(r.Task, a, r.world, r.now)
		if err != nil {
			return err
		}
		if last := a.Lookup(event.ForReconcile, ""); last != nil && last.Status() == event.OK {
			result, err := r.world.Result(last.Outcome)
			if err != nil {
				return err
			}
			vars.Result = expr.NewDoc(result)
			settled := a.Outcome.SenderStopped && !last.Proposal.Before(a.Outcome.Settles)
			if happened, err := how.Happened.Bool(vars); err == nil && (happened || settled) {
				r.emit(a.ID, &event.Resolved{Happened: happened})
				continue
			}
		}
		if at := nextAsk(a); at.IsZero() || r.now.Before(at) {
			continue
		}
		question, err := policy.Look(how.Lookup, a, event.ForReconcile, "", vars)
		if err != nil {
			question.Flaw = &event.Flaw{Code: event.CodeExpressionFailed, Reason: "The arguments of reconcile could not be computed."}
		}
		r.emit(event.NewID("act_"), &question)
	}
	return nil
}

func (r *review) reconciler(a *task.Action) *manifest.Reconcile {
	if r.agent == nil || r.agent.Tools[a.Tool] == nil {
		return nil
	}
	return r.agent.Tools[a.Tool].Reconcile
}

// nextAsk returns when the backend is next asked about a write in doubt: at once, then after
// growing pauses, and for the last time when it has settled. It is zero after that.
func nextAsk(a *task.Action) time.Time {
	last := a.Lookup(event.ForReconcile, "")
	switch settles := a.Outcome.Settles; {
	case settles.IsZero() || last != nil && !last.Proposal.Before(settles):
		return time.Time{}
	case last == nil:
		return a.Time
	default:
		pause := max(last.Proposal.Sub(a.Time), time.Second)
		return slices.MinFunc([]time.Time{last.Proposal.Add(pause), settles}, time.Time.Compare)
	}
}

// hopeless reports whether only a person can say what became of an action.
func (r *review) hopeless(a *task.Action) bool {
	return a.Phase == task.InDoubt && !r.Fetching(a) && (r.reconciler(a) == nil || nextAsk(a).IsZero())
}
