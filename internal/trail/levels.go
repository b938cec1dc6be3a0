package trail

import (
	"slices"

	"github.com/rein-harness/rein/internal/event"
)

// Levels holds the audit level of each of an agent's tools that is not full.
type Levels map[string]event.AuditLevel

// AnyTool stands in Levels for every tool.
const AnyTool = "*"

func (l Levels) of(tool string) event.AuditLevel { return max(l[tool], l[AnyTool]) }

// levelOf gives a lookup at least the level of the action that it serves, whose arguments it repeats.
func (c *course) levelOf(d *event.Proposed) event.AuditLevel {
	if len(c.levels) == 0 {
		return event.AuditFull
	}
	if parent := c.open[d.Parent]; parent != nil {
		return max(parent.level, c.levels.of(d.Tool))
	}
	return c.levels.of(d.Tool)
}

// kept returns as much of an event's payload as its agent's audit levels allow, or nil if they have no say in it.
// It must see the event before add does.
func (t *tally) kept(e *event.Event) event.Data {
	c := t.tasks[e.Key()]
	if c == nil || len(c.levels) == 0 {
		return nil
	}
	level, quotes := event.AuditMetadata, true
	if s := c.open[e.Action]; s != nil {
		level, quotes = s.level, s.quotes || s.level != event.AuditFull
	}
	switch d := e.Data.(type) {
	case *event.Proposed:
		return keptProposal(*d, c.levelOf(d))
	case *event.Decided:
		return keptDecision(*d, level, quotes)
	case *event.Approval:
		if level == event.AuditMetadata {
			return &event.Approval{ID: d.ID, Decision: d.Decision, By: d.By, Comment: d.Comment}
		}
	case *event.Executed:
		if level != event.AuditFull {
			return keptOutcome(*d)
		}
	case *event.Reported:
		if level != event.AuditFull {
			return &event.Reported{Status: d.Status}
		}
	case *event.Verified:
		if quotes {
			kept := *d
			kept.Detail, kept.Reason = "", authored(d.Reason, d.Source)
			return &kept
		}
	case *event.Stop:
		if d.Code == event.CodeMaxSameFailure {
			return &event.Stop{Status: d.Status, Code: d.Code}
		}
	case *event.Restored:
		return &event.Restored{Fold: d.Fold, State: event.JSON("{}")}
	case *event.Ticket:
		return c.levels.keptTicket(*d)
	case *event.Finished:
		kept := *d
		kept.Report = c.levels.keptReport(d.Report)
		return &kept
	}
	return nil
}

// authored returns a reason if it is the manifest's own words. Any other may quote a value.
func authored(reason, source string) string {
	if source == "" {
		return ""
	}
	return reason
}

func keptProposal(d event.Proposed, level event.AuditLevel) event.Data {
	// The provider's own form of a turn repeats the arguments of all its calls.
	if d.Turn != nil {
		d.Turn = new(*d.Turn)
		d.Turn.Echo = nil
	}
	if level == event.AuditMetadata {
		if d.Args = nil; d.Flaw != nil {
			d.Flaw = &event.Flaw{Code: d.Flaw.Code}
		}
	}
	return &d
}

func keptDecision(d event.Decided, level event.AuditLevel, quotes bool) event.Data {
	if quotes {
		d.Detail, d.Preview = "", nil
	}
	if level == event.AuditMetadata {
		// The digest has no salt, so short arguments could be guessed from it.
		d.Args, d.Digest, d.Counted, d.Reason = nil, "", nil, authored(d.Reason, d.Source)
		if d.Rule == event.CodeInvalidArguments {
			d.Reason = ""
		}
	}
	return &d
}

func keptOutcome(d event.Executed) event.Data {
	d.Result, d.Reason, d.NextAction, d.Changes = nil, "", "", slices.Clone(d.Changes)
	if d.Stored != nil {
		d.Stored = &event.Stored{SHA256: d.Stored.SHA256, Bytes: d.Stored.Bytes}
	}
	for i := range d.Changes {
		d.Changes[i].Diff = ""
	}
	return &d
}

func (l Levels) keptTicket(d event.Ticket) event.Data {
	d.Report, d.Steps = l.keptReport(d.Report), slices.Clone(d.Steps)
	for i, step := range d.Steps {
		if l.of(step.Tool) != event.AuditFull {
			d.Steps[i].Outcome = event.JSON("{}")
		}
		if l.of(step.Tool) == event.AuditMetadata {
			d.Steps[i].Args = nil
		}
	}
	return &d
}

func (l Levels) keptReport(r event.Report) event.Report {
	r.Done, r.NotDone = slices.Clone(r.Done), slices.Clone(r.NotDone)
	for _, items := range [][]event.Item{r.Done, r.NotDone} {
		for i, item := range items {
			if l.of(item.Tool) != event.AuditFull {
				items[i].Reason = ""
			}
		}
	}
	// A stop after repeated failures quotes the last of them.
	if r.StopReason == event.CodeMaxSameFailure {
		r.Message = ""
	}
	return r
}
