package executor

import (
	"context"
	"slices"
	"time"

	"github.com/rein-harness/rein/internal/bus"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/manifest"
	"github.com/rein-harness/rein/internal/policy"
	"github.com/rein-harness/rein/internal/task"
)

// Owner is the executor's hold on a partition. See bus.Shard.
type Owner interface {
	Partition() int
	Append(...*event.Event) error
	Current(event.Key) *task.Task
	Inherited(seq uint64) bool
	Sole() bool
	Owned() context.Context
	StoreResult(ctx context.Context, result []byte) (string, error)
	Closed(context.Context, bus.Claimant) (bool, error)
	Persist(ctx context.Context, what string, try func() error) error
}

// Slots bounds the calls in flight across replicas. Taking a slot twice is taking it once.
type Slots interface {
	Take(until time.Time) (bool, error)
	Release()
}

// Attempt moves one action on, from wherever an earlier attempt or owner left it.
type Attempt struct {
	Task   *task.Task
	Action *task.Action
	// Tool, Backend and Slots are nil if the agent cannot be loaded.
	Tool    *manifest.Tool
	Backend Backend
	Slots   Slots
	Owner   Owner
	Ledger  Ledger
	Now     func() time.Time

	// revision is that of the action's claim, where this attempt has read or written it.
	revision uint64
}

// Run records the action's outcome, or fails and is to be run again.
//
// For a write the order is: claim its key, append started, check for a stop, send, settle the claim,
// append the outcome. So whoever finds started and no outcome knows that the write may have been sent.
func (x *Attempt) Run(ctx context.Context) error {
	outcome, err := x.outcome(ctx)
	if err != nil {
		return err
	}
	if x.Slots != nil {
		defer x.Slots.Release()
	}
	if outcome.Status == event.Unknown && outcome.InDoubt && x.Tool != nil && x.Tool.Reconcile != nil {
		outcome.Settles = x.Now().Add(x.Tool.Reconcile.Settle).UTC().Truncate(time.Millisecond)
	}
	return x.append(outcome)
}

func (x *Attempt) append(data event.Data) error {
	return x.Owner.Append(event.New(x.Task.Scope, x.Action.ID, x.Now(), data))
}

func (x *Attempt) outcome(ctx context.Context) (*event.Executed, error) {
	a, d := x.Action, x.Action.Decision
	if a.Phase == task.Resolved {
		return x.settle(resolved(a.Resolution))
	}
	if outcome, err := x.recorded(); outcome != nil || err != nil {
		return outcome, err
	}
	if a.Phase == task.Started {
		return x.recover(ctx)
	}
	// An idempotent write with no key records no start, so an earlier owner may have sent it.
	plain := d.Read || d.Idempotent && d.Effect == ""
	maybeSent := plain && !d.Read && !x.contained() && x.Owner.Inherited(a.DecidedAt)
	if why := x.forbidden(x.Task); why != nil {
		return x.unsent(why, maybeSent), nil
	}
	// The same shell line means something else once the files have changed.
	if !plain && d.Effect == "" && x.Tool.Builtin != manifest.RunCommand {
		if outcome, err := x.twin(); outcome != nil || err != nil {
			return outcome, err
		}
	}
	if taken, err := x.Slots.Take(x.Now().Add(x.longest())); err != nil {
		return nil, err
	} else if !taken {
		return nil, x.later()
	}
	if plain {
		// Taking a slot that replicas share is a round trip, and a freeze may have come meanwhile.
		if len(x.Tool.Quotas) > 0 && x.frozen() {
			x.Slots.Release()
			return nil, x.later()
		}
		return x.send(ctx, maybeSent)
	}
	if outcome, err := x.claim(ctx); outcome != nil || err != nil {
		if err != nil {
			x.Slots.Release()
		}
		return outcome, err
	}
	if err := x.append(&event.Started{}); err != nil {
		return nil, err
	}
	// Append has folded up to started, so any stop that came first shows now.
	if why := x.forbidden(x.Owner.Current(x.Task.Key())); why != nil {
		return x.settle(why)
	}
	return x.sendAndSettle(ctx, false)
}

// recorded returns the outcome that the backend's own journal holds for the action, or nil.
func (x *Attempt) recorded() (*event.Executed, error) {
	journal, ok := x.Backend.(Journaled)
	if !ok {
		return nil, nil
	}
	reply, err := journal.Recall()
	if reply == nil || err != nil {
		return nil, err
	}
	outcome := x.judge(*reply, false)
	outcome.Attempts = 1
	if err := x.attach(outcome, *reply); err != nil {
		return nil, err
	}
	return x.settle(outcome)
}

func (x *Attempt) sendAndSettle(ctx context.Context, maybeSent bool) (*event.Executed, error) {
	outcome, err := x.send(ctx, maybeSent)
	if err != nil {
		return nil, err
	}
	return x.settle(outcome)
}

// forbidden returns the outcome of an allowed action that must not be sent after all, or nil.
func (x *Attempt) forbidden(t *task.Task) *event.Executed {
	a := x.Action
	digest, err := policy.Digest(a.Sent())
	switch {
	case x.Tool == nil:
		return notSent("The agent cannot be loaded.", false)
	case err != nil || digest != a.Decision.Digest:
		return notSent("These are not the arguments that were allowed.", false)
	case a.Tool == event.RollbackTool || a.Tool == event.ReleaseTool:
		// A task leaves its workspace however it was stopped, and however long ago.
	case t == nil || t.Stop != nil && a.Purpose != event.ForReconcile:
		return notSent("The task was stopped first.", false)
	case t.Barring(a, a.Decision) != nil:
		return &event.Executed{Status: event.Denied, Code: event.CodeFrozen, Reason: "The call was not sent. " + t.Barring(a, a.Decision).String()}
	case a.Tool != event.OpenTool && x.Now().After(a.Decision.Expires):
		return notSent("It could not be started before its allow expired.", true)
	}
	return nil
}

// frozen reports whether the log now holds a freeze that covers the action.
func (x *Attempt) frozen() bool {
	t := x.Owner.Current(x.Task.Key())
	return t != nil && t.Barring(x.Action, x.Action.Decision) != nil
}

func notSent(reason string, retryable bool) *event.Executed {
	return &event.Executed{Status: event.Failed, Code: event.CodeNotSent, Reason: "The call was not sent. " + reason, Retryable: retryable}
}

// unsent is the outcome of an action that this attempt does not send.
func (x *Attempt) unsent(why *event.Executed, maybeSent bool) *event.Executed {
	if maybeSent {
		return x.lost("An earlier executor may have sent it.", x.Owner.Sole())
	}
	return why
}

// lost is the outcome of a write that may or may not have taken effect.
func (x *Attempt) lost(reason string, senderStopped bool) *event.Executed {
	d := x.Action.Decision
	// Only a write that is safe to repeat, and that nothing else waits on, is left to the model.
	repeatable := d.Idempotent && d.Effect == "" && (x.Tool == nil || x.Tool.Reconcile == nil)
	return &event.Executed{
		Status: event.Unknown, Code: event.CodeOutcomeLost, Reason: "It is not known whether this took effect. " + reason,
		Retryable: repeatable, InDoubt: !repeatable, SenderStopped: senderStopped,
	}
}

// recover finds the outcome of a write that was started and not finished.
func (x *Attempt) recover(ctx context.Context) (*event.Executed, error) {
	if x.contained() {
		if why := x.forbidden(x.Task); why != nil {
			return x.settle(why)
		}
		return x.sendAndSettle(ctx, false)
	}
	d, lost := x.Action.Decision, x.lost("The executor stopped while it was being sent.", x.senderStopped())
	if d.Effect == "" {
		return lost, nil
	}
	resend := d.Idempotent && x.forbidden(x.Task) == nil
	if outcome, err := x.recall(ctx, lost, resend); outcome != nil || err != nil {
		return outcome, err
	}
	if resend {
		return x.sendAndSettle(ctx, true)
	}
	return lost, nil
}

// senderStopped reports whether no other executor can still send this action. A frozen one could wake and do so.
func (x *Attempt) senderStopped() bool {
	return x.Owner.Sole() || !x.Owner.Inherited(x.Action.DecidedAt)
}

// twin keeps a write with no key to once in its task for the same arguments.
func (x *Attempt) twin() (*event.Executed, error) {
	a, before := x.Action, true
	for _, other := range slices.Concat(x.Task.Done, x.Task.Open) {
		if before = before && other.ID != a.ID; other.ID == a.ID || other.Tool != a.Tool || other.Decision == nil ||
			other.Decision.Decision != event.Allow || other.Decision.Digest != a.Decision.Digest {
			continue
		}
		// Of two that are both only allowed, the one that was allowed first goes first.
		first := other.DecidedAt < a.DecidedAt || other.DecidedAt == a.DecidedAt && before
		switch {
		case other.Outcome != nil && other.Outcome.Status == event.OK:
			return duplicate(other.Outcome.Result, true), nil
		case other.Phase == task.InDoubt:
			return awaited("An earlier call in this task has an unknown outcome."), nil
		case other.Phase != task.Closed && (other.Phase != task.Allowed || first):
			return nil, x.later()
		}
	}
	return nil, nil
}

func duplicate(result event.JSON, sameArguments bool) *event.Executed {
	if sameArguments {
		return &event.Executed{Status: event.Duplicate, Result: result, Reason: "This was done before, and was not done again."}
	}
	return &event.Executed{
		Status: event.Duplicate, Code: event.CodeOtherArguments, Result: result,
		Reason: "This effect was done before with other arguments, and can be done only once. What you asked for now was not done.",
	}
}

// awaited is the outcome of a write that was not sent, because an earlier one may have done the same.
func awaited(reason string) *event.Executed {
	return &event.Executed{Status: event.Unknown, Code: event.CodeNotSent, Reason: "The call was not sent, and must not be tried again. " + reason}
}

func resolved(r *event.Resolved) *event.Executed {
	who := "The backend says"
	if r.By != "" {
		who = "A person says"
	}
	if r.Happened {
		return &event.Executed{Status: event.OK, Code: event.CodeResolved, Reason: "The reply was lost. " + who + " that this took effect."}
	}
	return &event.Executed{Status: event.Failed, Code: event.CodeResolved, Retryable: true, Reason: "The reply was lost. " + who + " that this did not take effect."}
}

// later waits a little, and longer the longer the action has waited.
func (x *Attempt) later() error {
	return bus.Later(jitter(min(max(x.Now().Sub(x.Action.Time)/4, 10*time.Millisecond), time.Second)))
}
