// Package screen says what a task's own user may see of its events.
package screen

import (
	"slices"

	"github.com/rein-harness/rein/internal/event"
)

// Screen keeps facts, withheld results and rejected answers from all but auditors.
// A result or an answer is held back, with all that follows it, until its verdict is in.
type Screen struct {
	auditor bool
	queue   []*event.Event
	harness map[string]bool
}

// New returns a screen for one task's events, from their start.
func New(auditor bool) *Screen { return &Screen{auditor: auditor, harness: map[string]bool{}} }

// Pass takes a task's next events, and returns those that can be shown now.
func (s *Screen) Pass(events []*event.Event) []*event.Event {
	if s.auditor {
		return events
	}
	s.queue = append(s.queue, events...)
	return s.drain(false)
}

// Rest returns what is still held back, without what has no verdict.
func (s *Screen) Rest() []*event.Event { return s.drain(true) }

func (s *Screen) drain(all bool) (shown []*event.Event) {
	for ; len(s.queue) > 0; s.queue = s.queue[1:] {
		e := s.queue[0]
		if p, ok := e.Data.(*event.Proposed); ok && p.Origin == event.FromHarness && p.Purpose != event.ForWorkspace {
			s.harness[e.Action] = true
		}
		if s.harness[e.Action] {
			continue
		}
		data, judged := s.redact(e)
		if !judged && !all {
			break
		}
		safe := *e
		safe.Salt = "withheld" // with the real one, a guess at what was left out could be checked against the trail
		safe.Data = data
		var err error
		if safe.Raw, err = event.Marshal(data); err == nil {
			shown = append(shown, &safe)
		}
	}
	return shown
}

// redact returns the payload that may be shown, and false if more could be once a verdict is in.
func (s *Screen) redact(e *event.Event) (_ event.Data, judged bool) {
	switch d := e.Data.(type) {
	case *event.Proposed:
		safe, passed := *d, true
		if judged = true; d.Final {
			passed, judged = s.verdict(e.Action)
		}
		if d.Turn != nil {
			safe.Turn = new(*d.Turn)
			if safe.Turn.Echo = nil; !passed {
				safe.Turn.Text = ""
			}
		}
		return &safe, judged
	case *event.Executed:
		safe := *d
		passed, judged := s.verdict(e.Action)
		if !passed {
			safe.Result, safe.Stored, safe.NextAction = nil, nil, ""
			safe.Changes = slices.Clone(d.Changes)
			for i := range safe.Changes {
				safe.Changes[i].Diff = ""
			}
		}
		return &safe, judged
	case *event.Decided:
		safe := *d
		safe.Detail = ""
		return &safe, true
	case *event.Verified:
		safe := *d
		safe.Detail = ""
		return &safe, true
	case *event.Restored:
		return &event.Restored{Fold: d.Fold, State: event.JSON("{}")}, true
	}
	return e.Data, true
}

// verdict looks ahead for what closed an action.
func (s *Screen) verdict(action string) (passed, judged bool) {
	i := slices.IndexFunc(s.queue, func(e *event.Event) bool {
		d, decided := e.Data.(*event.Decided)
		return e.Action == action && (e.Type == event.ActionVerified || decided && d.Decision == event.Deny)
	})
	if i < 0 {
		return false, false
	}
	v, verified := s.queue[i].Data.(*event.Verified)
	return verified && v.Verdict != event.Fail, true
}
