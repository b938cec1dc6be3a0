package show

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/manifest"
	"github.com/rein-harness/rein/internal/task"
)

const width = 110

// Steps writes a task's events as they come, one line for each that a person would care about.
type Steps struct {
	W io.Writer
	page
	task    *task.Task
	actions map[string]*step
	// accounted counts the turns whose spend has been shown.
	accounted int
	// explained lists the red gates whose evidence has been shown since files last changed.
	explained []string
}

type step struct {
	*event.Proposed
	decision *event.Decided
	outcome  *event.Executed
}

// Show writes one event. The first must be the task's admission.
func (s *Steps) Show(e *event.Event) {
	if d, ok := e.Data.(*event.Admitted); ok {
		*s = Steps{W: s.W, page: newPage(s.W), task: task.Admit(e, d), actions: map[string]*step{}}
	}
	if s.task == nil {
		return
	}
	s.task.Apply(e, 0)
	s.event(e)
	// A turn is over once its calls and the gates after them have ended. The report follows the last.
	if t := s.task; t.Spend.Turns > s.accounted && len(t.Open) == 0 && t.Answer == nil && (t.Workspace == nil || !t.Unjudged()) {
		s.accounted = t.Spend.Turns
		s.line("spend", s.paint(dim, budget(t.Spend, t.Limits)))
	}
}

func budget(s event.Spend, l event.Limits) string {
	cost := fmt.Sprintf("$%.4f of $%g", s.CostUSD, l.MaxCostUSD)
	if s.CostUnknown {
		cost = "cost unknown"
	}
	return fmt.Sprintf("%d of %d turns, %d of %d tool calls, %d of %d tokens, %s",
		s.Turns, l.MaxTurns, s.ToolCalls, l.MaxToolCalls, s.InputTokens+s.OutputTokens, l.MaxTaskTokens, cost)
}

func (s *Steps) event(e *event.Event) {
	if p, ok := e.Data.(*event.Proposed); ok {
		s.actions[e.Action] = &step{Proposed: p}
	}
	if a := s.actions[e.Action]; a != nil {
		s.action(a, e.Data)
		return
	}
	switch d := e.Data.(type) {
	case *event.Stop:
		s.line("stop", Line(d.Reason))
	case *event.ModelFailure:
		s.line("model", Line(d.Class+": "+d.Reason))
	case *event.Resumed:
		s.line("resumed", Line("by "+d.By+". "+d.Note))
	}
}

func (s *Steps) action(a *step, data event.Data) {
	tool := Short(a.Tool, 64)
	switch d := data.(type) {
	case *event.Proposed:
		if d.Turn != nil && !d.Final && d.Turn.Text != "" {
			s.line("model", Short(d.Turn.Text, width))
		}
		args := Short(string(d.Args), width)
		if short, ok := gist(d); ok && s.task.Workspace != nil {
			args = Short(short, 4*width)
		}
		if !d.Final && d.Purpose != event.ForWorkspace {
			s.line(cmp.Or(string(d.Purpose), "propose"), tool+" "+args)
		}
	case *event.Decided:
		a.decision = d
		s.decision(a, tool, d)
	case *event.Approval:
		edited := ""
		if d.Args != nil {
			edited = " as " + Short(string(d.Args), width)
		}
		s.line(d.Decision, tool+edited+" by "+Line(d.By+". "+d.Comment))
	case *event.Executed:
		a.outcome = d
	case *event.Reported:
		a.outcome = &event.Executed{Status: d.Status, Reason: d.Reason, Result: d.Result}
		s.line("reported", tool+": "+Line(string(d.Status)))
	case *event.Resolved:
		s.line("resolved", tool+map[bool]string{true: " took effect", false: " did not take effect"}[d.Happened]+", says "+Line(cmp.Or(d.By, "the backend")))
	case *event.Verified:
		if a.Purpose == event.ForWorkspace {
			s.tended(a, d)
		} else if s.verdict(a, tool, d); a.outcome != nil {
			s.changes(a.outcome.Changes)
		}
		if a.outcome != nil && a.outcome.Notice != "" {
			s.line("notice", Line(a.outcome.Notice))
		}
	}
}

func (s *Steps) decision(a *step, tool string, d *event.Decided) {
	reason := strings.TrimSpace(d.Reason)
	if d.Rule == event.CodeQualityGate {
		reason = "A quality gate is red." // its evidence has just been shown
	}
	why := ": " + Line(reason) + " [" + Line(strings.TrimSpace(d.Rule+" "+d.Source)) + "]"
	switch d.Decision {
	case event.Allow:
		if !a.Final && !d.Read && !d.InWorkspace {
			s.line("allow", tool)
		}
	case event.Deny:
		if s.line("deny", tool+why); d.Detail != "" {
			s.line("", Line(d.Detail))
		}
	case event.NeedsConfirmation, event.NeedsApproval:
		s.line("hold", tool+why)
	}
}

func (s *Steps) verdict(a *step, tool string, d *event.Verified) {
	switch {
	case d.Verdict == event.Fail:
		if s.line("withheld", tool+": "+Line(d.Reason)); d.Detail != "" {
			s.line("", Line(d.Detail))
		}
	case a.outcome == nil || a.Origin == event.FromHarness && d.Status == event.OK:
	case a.decision != nil && a.decision.InWorkspace:
		s.worked(a, tool, d.Status)
	case a.outcome.Reason != "":
		s.line(string(d.Status), tool+": "+Line(a.outcome.Reason))
	case a.Tool == manifest.UpdatePlan && s.task.StatedPlan().Stated:
		s.plan(s.task.StatedPlan())
	default:
		s.line(string(d.Status), tool+" "+preview(a.outcome))
	}
}

func preview(o *event.Executed) string {
	if o.Stored != nil {
		return Short(o.Stored.Preview, width)
	}
	return Short(string(o.Result), width)
}
