package policy

import (
	"sync"
	"time"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/expr"
	"github.com/rein-harness/rein/internal/task"
)

// Store holds what a task's events only refer to.
type Store interface {
	// Earlier returns the tasks that came before in the conversation.
	Earlier() (task.Conversation, error)
	// Result returns an outcome's whole result, or nil if that is gone.
	Result(*event.Executed) (event.JSON, error)
}

// Vars returns what expressions about an action see. Args is what the gatekeeper ruled on.
func Vars(t *task.Task, a *task.Action, store Store, now time.Time) (*expr.Vars, error) {
	earlier, err := store.Earlier()
	if err != nil {
		return nil, err
	}
	vars := &expr.Vars{
		Args: expr.NewDoc(a.Sent()), Principal: t.Principal(), Now: now,
		Task: expr.Task{ID: t.Task, Conversation: t.Conversation, Input: t.Input},
		History: sync.OnceValue(func() []expr.Past {
			return history(append(earlier[:len(earlier):len(earlier)], t.Exchange()), a.SelfRun)
		}),
	}
	for _, fact := range a.Lookups {
		if fact.Purpose != event.ForFact || fact.Status() != event.OK {
			continue
		}
		result, err := store.Result(fact.Outcome)
		if err != nil {
			return nil, err
		}
		if vars.Facts == nil {
			vars.Facts = map[string]*expr.Doc{}
		}
		vars.Facts[fact.Name] = expr.NewDoc(result)
	}
	return vars, nil
}

// history leaves out what an outside agent only says that it ran, unless that is what is being judged.
// Otherwise the agent could talk its way past a rule on a tool that Rein runs.
func history(conversation task.Conversation, selfRun bool) []expr.Past {
	var past []expr.Past
	for _, x := range conversation {
		for _, a := range x.Actions {
			if a.Status() == event.OK && !a.Final && a.Origin != event.FromHarness && (selfRun || !a.SelfRun) {
				past = append(past, expr.Past{Task: x.Task, Tool: a.Tool, Args: a.Sent(), Result: a.Outcome.Result, Time: a.Time})
			}
		}
	}
	return past
}
