package show

import (
	"cmp"
	"io"
	"strings"

	"github.com/rein-harness/rein/internal/event"
)

const width = 110

// Steps writes a task's events as they come, one line for each that a person would care about.
type Steps struct {
	W       io.Writer
	actions map[string]*step
}

type step struct {
	*event.Proposed
	outcome *event.Executed
}

func (s *Steps) line(label, text string) { Printf(s.W, "  %-9s %s\n", label, strings.TrimSpace(text)) }

// Show writes one event.
func (s *Steps) Show(e *event.Event) {
	if p, ok := e.Data.(*event.Proposed); ok {
		if s.actions == nil {
			s.actions = map[string]*step{}
		}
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
		if !d.Final {
			s.line(cmp.Or(string(d.Purpose), "propose"), tool+" "+Short(string(d.Args), width))
		}
	case *event.Decided:
		s.decision(a, tool, d)
	case *event.Approval:
		edited := ""
		if d.Args != nil {
			edited = " as " + Short(string(d.Args), width)
		}
		s.line(d.Decision, tool+edited+" by "+Line(d.By+". "+d.Comment))
	case *event.Executed:
		a.outcome = d
	case *event.Resolved:
		s.line("resolved", tool+map[bool]string{true: " took effect", false: " did not take effect"}[d.Happened]+", says "+Line(cmp.Or(d.By, "the backend")))
	case *event.Verified:
		s.verdict(a, tool, d)
	}
}

func (s *Steps) decision(a *step, tool string, d *event.Decided) {
	why := ": " + Line(strings.TrimSpace(d.Reason)) + " [" + Line(strings.TrimSpace(d.Rule+" "+d.Source)) + "]"
	switch d.Decision {
	case event.Allow:
		if !a.Final && !d.Read {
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
	case a.outcome.Reason != "":
		s.line(string(d.Status), tool+": "+Line(a.outcome.Reason))
	case a.outcome.Stored != nil:
		s.line(string(d.Status), tool+" "+Short(a.outcome.Stored.Preview, width))
	default:
		s.line(string(d.Status), tool+" "+Short(string(a.outcome.Result), width))
	}
}
