package task

import (
	"slices"
	"time"

	"github.com/rein-harness/rein/internal/event"
)

// Phase is where an action stands on the one path, and so says who owes the next step.
type Phase string

// The phases.
const (
	Proposed Phase = "proposed" // the gatekeeper decides
	Held     Phase = "held"     // a person answers, and the action is proposed again
	Allowed  Phase = "allowed"  // the executor sends
	Lent     Phase = "lent"     // an outside agent runs its own tool, and reports
	Started  Phase = "started"  // the executor may have sent
	Executed Phase = "executed" // the sensors check
	InDoubt  Phase = "in_doubt" // reconciliation or a person says what happened
	Resolved Phase = "resolved" // the executor settles the ledger
	Closed   Phase = "closed"
)

// Action is one proposal and all that has come of it.
type Action struct {
	ID    string `json:"id"`
	Phase Phase  `json:"phase"`
	// TurnNumber and Index place it among the model's calls.
	TurnNumber int `json:"turn_number"`
	Index      int `json:"index,omitzero"`
	event.Proposed

	// Edited holds the arguments that a person put in place of the model's.
	Edited event.JSON `json:"edited,omitzero"`
	// Hold is the latest hold, and Reply the answer to it.
	Hold  *event.Decided  `json:"hold,omitzero"`
	Reply *event.Approval `json:"reply,omitzero"`
	// Lookups are the closed harness actions that serve the step at hand.
	Lookups []*Action `json:"lookups,omitempty"`

	Decision *event.Decided `json:"decision,omitzero"`
	// DecidedAt is the decision's place in the log.
	DecidedAt  uint64          `json:"decided_at,omitzero"`
	Outcome    *event.Executed `json:"outcome,omitzero"`
	Resolution *event.Resolved `json:"resolution,omitzero"`
	Check      *event.Verified `json:"check,omitzero"`
	// Proposal is when it was proposed, and Time when it last changed phase.
	Proposal time.Time `json:"proposal"`
	Time     time.Time `json:"time"`
}

// Asked returns the arguments that are up for decision: the model's, or a person's edit of them.
func (a *Action) Asked() event.JSON {
	if a.Edited != nil {
		return a.Edited
	}
	return a.Args
}

// Sent returns the arguments as the gatekeeper ruled on them, injected ones included.
func (a *Action) Sent() event.JSON {
	if a.Decision != nil && a.Decision.Args != nil {
		return a.Decision.Args
	}
	return a.Args
}

// Status is the action's outcome so far, or empty.
func (a *Action) Status() event.Outcome {
	switch {
	case a.Check != nil:
		return a.Check.Status
	case a.Decision != nil && a.Decision.Decision == event.Deny:
		return event.Denied
	}
	return ""
}

// Succeeded reports whether what the action asked for has been done, now or before.
func (a *Action) Succeeded() bool {
	return a.Status() == event.OK || a.Status() == event.Duplicate && a.Outcome.Code != event.CodeOtherArguments && !a.Withheld()
}

// Spent reports whether a closed action did nothing, and may fare better if it is proposed anew.
func (a *Action) Spent() bool {
	if a.Outcome == nil {
		return a.Decision.Rule != event.CodeRejected
	}
	return a.Outcome.Status == event.Denied || a.Outcome.Status == event.Failed && a.Outcome.Retryable
}

// Withheld reports whether the result failed its checks, so that only auditors may see it.
func (a *Action) Withheld() bool { return a.Check != nil && a.Check.Verdict == event.Fail }

// Reason says why the action did not plainly succeed.
func (a *Action) Reason() string {
	switch {
	case a.Status() == event.Denied && a.Outcome == nil:
		return a.Decision.Reason
	case a.Withheld() && a.Outcome != nil && a.Outcome.Status == event.OK && !a.Decision.Read:
		// Neither the model nor a person may take a failed check for a write that never happened.
		return a.Check.Reason + " The backend accepted the call, so it may have taken effect."
	case a.Withheld():
		return a.Check.Reason
	case a.Outcome != nil:
		return a.Outcome.Reason
	}
	return ""
}

// Lookup returns the latest closed lookup with that purpose and name, or nil.
func (a *Action) Lookup(purpose event.Purpose, name string) *Action {
	for _, child := range slices.Backward(a.Lookups) {
		if child.Purpose == purpose && child.Name == name {
			return child
		}
	}
	return nil
}

// Telling is an outcome as a model gets it.
type Telling struct {
	Status     event.Outcome `json:"status"`
	Result     event.JSON    `json:"result,omitzero"`
	Preview    string        `json:"result_preview,omitempty"`
	Bytes      int           `json:"result_bytes,omitzero"`
	Reason     string        `json:"reason,omitempty"`
	Retryable  *bool         `json:"retryable,omitzero"`
	NextAction string        `json:"next_action,omitempty"`
	Notice     string        `json:"notice,omitempty"`
	Edited     event.JSON    `json:"arguments_changed_by_a_person,omitzero"`
}

// Told returns the outcome as the model gets it. It always has a status.
func (a *Action) Told() event.JSON {
	encoded, _ := event.Marshal(a.Telling()) // its JSON parts were valid when they entered the log
	return encoded
}

// Telling is Told before it is encoded.
func (a *Action) Telling() Telling {
	out := Telling{Status: a.Status(), Reason: a.Reason(), Edited: a.Edited}
	retryable := a.Decision != nil && a.Decision.Retryable
	if o := a.Outcome; o != nil && !a.Withheld() {
		out.Result, out.NextAction, out.Notice, retryable = o.Result, o.NextAction, o.Notice, o.Retryable
		if o.Stored != nil {
			out.Preview, out.Bytes = o.Stored.Preview, o.Stored.Bytes
		}
	}
	if out.Status != event.OK {
		out.Retryable = &retryable
	}
	return out
}
