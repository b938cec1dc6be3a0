package task

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rein-harness/rein/internal/event"
)

// Streak counts failures running. It counts turns, not calls: the model has had no chance
// to learn from a call's siblings.
type Streak struct {
	// Tools counts turns in which a tool failed and nothing succeeded.
	Tools int `json:"tools,omitzero"`
	// Same counts turns that ended in Error.
	Same  int    `json:"same,omitzero"`
	Error string `json:"error,omitempty"`
	// Answers counts the answers that failed their checks.
	Answers int `json:"answers,omitzero"`
}

func (s Streak) after(turn []*Action) Streak {
	if turn[0].Final {
		if !turn[0].Succeeded() {
			s.Answers++
		}
		return s
	}
	if slices.ContainsFunc(turn, (*Action).Succeeded) {
		return Streak{Answers: s.Answers}
	}
	var errs []string
	toolFailed := false
	for _, a := range turn {
		errs = append(errs, a.Tool+": "+a.Reason())
		toolFailed = toolFailed || a.Outcome != nil && (a.Outcome.Status == event.Failed || a.Outcome.Status == event.Unknown)
	}
	slices.Sort(errs)
	if same := strings.Join(slices.Compact(errs), " "); same != s.Error {
		s.Error, s.Same = same, 0
	}
	s.Same++
	if toolFailed {
		s.Tools++
	}
	return s
}

// Escalate returns the stop that hands a task to a person.
func Escalate(code, format string, args ...any) *event.Stop {
	return &event.Stop{Status: event.Escalated, Code: code, Reason: fmt.Sprintf(format, args...)}
}

// Tokens is what counts against max_task_tokens.
func (t *Task) Tokens() int64 { return t.Spend.InputTokens + t.Spend.OutputTokens }

// Overspent returns the stop for a task whose model calls have used up their budget, or nil.
func (t *Task) Overspent() *event.Stop {
	switch l := t.Limits; {
	case t.Tokens() >= l.MaxTaskTokens:
		return Escalate(event.CodeMaxTaskTokens, "The task used %d tokens, and max_task_tokens is %d.", t.Tokens(), l.MaxTaskTokens)
	case t.Spend.CostUSD > 0 && t.Spend.CostUSD >= l.MaxCostUSD:
		return Escalate(event.CodeMaxCost, "The task cost $%.4f, and max_cost_usd is %g.", t.Spend.CostUSD, l.MaxCostUSD)
	}
	return nil
}

// Exhausted returns the stop for a task that may not have another turn, or nil.
// The planner and the gatekeeper both ask it, so a turn never starts past a limit.
func (t *Task) Exhausted() *event.Stop {
	switch l := t.Limits; {
	case t.Streak.Answers > l.MaxRetries:
		return Escalate(event.CodeAnswerRejected, "The answer failed its checks %d times. The last time: %s", t.Streak.Answers, t.Done[len(t.Done)-1].Reason())
	case max(t.Streak.Tools, t.Streak.Same) >= l.MaxSameFailure:
		return Escalate(event.CodeMaxSameFailure, "%d turns running failed. The last: %s", l.MaxSameFailure, t.Streak.Error)
	case t.Spend.Turns >= l.MaxTurns:
		return Escalate(event.CodeMaxTurns, "The model had no answer after %d turns, which is max_turns.", t.Spend.Turns)
	}
	return t.Overspent()
}

// Overdue returns the stop for a task whose time is up, or nil.
func (t *Task) Overdue(now time.Time) *event.Stop {
	if deadline := t.Deadline(); deadline.IsZero() || now.Before(deadline) {
		return nil
	}
	return Escalate(event.CodeMaxDuration, "The task ran for %s, which is max_duration.", time.Duration(t.Limits.MaxDurationMS)*time.Millisecond)
}
