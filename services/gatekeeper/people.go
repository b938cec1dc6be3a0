package gatekeeper

import (
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/expr"
	"github.com/rein-harness/rein/internal/manifest"
	"github.com/rein-harness/rein/internal/policy"
	"github.com/rein-harness/rein/internal/task"
)

// withPeople brings what people have said into a ruling that is not a denial.
func (r *review) withPeople(a *task.Action, tool *manifest.Tool, ruling policy.Ruling, vars *expr.Vars) policy.Ruling {
	d := &ruling.Decided
	r.afterRejections(a, d)
	switch {
	case d.Decision == event.Allow || d.Decision == event.Deny:
	case a.Origin == event.FromHarness:
		deny(d, d.Rule, d.Source, "This read needs a person, so the harness cannot make it by itself.")
	case a.Reply != nil && policy.Strictness(a.Hold.Decision) >= policy.Strictness(d.Decision):
		d.Decision, d.Reason = event.Allow, "Approved by "+a.Reply.By+"."
	case tool.Preview != nil:
		return r.withPreview(a, tool, ruling, vars)
	}
	return ruling
}

// afterRejections keeps a model from wearing people down, and from slipping under a threshold
// with other arguments once they have said no.
func (r *review) afterRejections(a *task.Action, d *event.Decided) {
	rejections := 0
	for _, earlier := range r.Done {
		said := earlier.Decision
		if said.Rule != event.CodeRejected && said.Rule != event.CodeExpired || earlier.Hold == nil || a.Origin == event.FromHarness {
			continue
		}
		sameEffect := said.Effect != "" && said.Effect == d.Effect
		if earlier.Tool != a.Tool && !sameEffect {
			continue
		}
		// A person who resumed the task since has opened the question again.
		if n := len(r.Notes); n > 0 && r.Notes[n-1].After >= earlier.TurnNumber {
			continue
		}
		if rejections++; a.Reply == nil && (said.Digest == d.Digest || rejections >= r.Limits.MaxSameFailure) {
			deny(d, event.CodeAlreadyRejected, "", "This was put to a person already, who did not approve it. Do not propose it again.")
			return
		}
		if (sameEffect || said.Effect == "") && policy.Strictness(earlier.Hold.Decision) > policy.Strictness(d.Decision) {
			d.Decision, d.Rule, d.Source = earlier.Hold.Decision, event.CodeAlreadyRejected, ""
			d.Reason = "A person did not approve this with other arguments."
		}
	}
}

// withPreview adds a dry run to a hold. Nobody is asked to decide blind.
func (r *review) withPreview(a *task.Action, tool *manifest.Tool, ruling policy.Ruling, vars *expr.Vars) policy.Ruling {
	switch dry := a.Lookup(event.ForPreview, ""); {
	case dry == nil:
		need, err := policy.Look(*tool.Preview, a, event.ForPreview, "", vars)
		if ruling.Needs = []event.Proposed{need}; err != nil {
			ruling.Needs, ruling.Detail = nil, err.Error()
			deny(&ruling.Decided, event.CodeExpressionFailed, tool.Source, "The policy could not be applied to this call: the preview failed.")
		}
	case dry.Status() != event.OK:
		deny(&ruling.Decided, event.CodeFactUnavailable, tool.Source, "The dry run that a person must see failed. "+dry.Reason())
	case dry.Outcome.Stored != nil:
		ruling.Preview = event.Text(dry.Outcome.Stored.Preview)
	default:
		ruling.Preview = dry.Outcome.Result
	}
	return ruling
}
