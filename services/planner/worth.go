package planner

import (
	"cmp"
	"path"
	"slices"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/manifest"
	"github.com/rein-harness/rein/internal/task"
)

// worth orders what a cut gives up: the least first.
type worth int

const (
	// spent is a dead end, or a read that something later has superseded.
	spent worth = iota
	// passing is a plain read, or a failure that may yet be mended.
	passing
	// proven is a write that was done, a result that passed checks, or one half of a corrected mistake.
	proven
	// binding is what a person refused or what may have happened, and so must not be tried again.
	binding
)

// appraise says what each call is worth, going by the calls after it.
func appraise(entries []entry) map[*task.Action]worth {
	var (
		worths = map[*task.Action]worth{}
		// What later turns hold: their calls, their tools, the first success at each aim, and the files known anew.
		repeated, used, renewed = map[string]bool{}, map[string]bool{}, map[string]bool{}
		mends                   = map[string]*task.Action{}
		next                    []call
	)
	for _, e := range slices.Backward(entries) {
		if e.kind != turn {
			continue
		}
		for _, c := range e.calls {
			a := c.action
			mend := mends[aim(a)]
			if i := slices.IndexFunc(next, func(n call) bool { return n.Tool == c.Tool && !n.Failed }); mend == nil && i >= 0 {
				mend = next[i].action
			}
			switch {
			case a.Status() == event.Unknown || a.Reply != nil && a.Reply.Decision == event.Reject:
				worths[a] = binding
			case !c.Failed && !a.Decision.Read:
				worths[a] = proven
			case repeated[likeness(a)], !c.Failed && a.Tool == manifest.ReadFile && renewed[path.Clean(a.Subject())]:
				worths[a] = spent
			case !c.Failed && a.Check.Checks > 0:
				worths[a] = proven
			case c.Failed && mend != nil:
				worths[a], worths[mend] = proven, proven
			case c.Failed && used[a.Tool]:
				worths[a] = spent
			default:
				worths[a] = passing
			}
		}
		for _, c := range e.calls {
			if repeated[likeness(c.action)], used[c.Tool] = true, true; c.Failed {
				continue
			}
			mends[aim(c.action)] = c.action
			// What was read of a file still holds after an edit, for the lines that the edit left.
			for _, change := range c.action.Outcome.Changes {
				renewed[change.Path] = renewed[change.Path] || c.Tool != manifest.EditFile
			}
		}
		next = e.calls
	}
	return worths
}

// likeness is the same for calls of which the last says all.
func likeness(a *task.Action) string {
	switch {
	case !a.Succeeded():
		return "failed " + a.Tool + " " + string(a.Args) + a.Reason()
	case a.Tool == manifest.UpdatePlan:
		return a.Tool
	}
	return a.Tool + " " + string(a.Args)
}

// aim is the same for attempts at one thing.
func aim(a *task.Action) string {
	if a.Tool == manifest.WriteFile || a.Tool == manifest.EditFile {
		return "file " + path.Clean(a.Subject())
	}
	if a.Decision != nil && a.Decision.Effect != "" {
		return "effect " + a.Decision.Effect
	}
	return "call " + a.Tool + " " + cmp.Or(a.Subject(), string(a.Args))
}
