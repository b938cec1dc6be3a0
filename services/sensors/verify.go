package sensors

import (
	"time"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/expr"
	"github.com/rein-harness/rein/internal/manifest"
	"github.com/rein-harness/rein/internal/policy"
	"github.com/rein-harness/rein/internal/task"
)

// Verify judges an action's outcome, or a final answer. agent is nil if it cannot be loaded.
// What cannot be checked fails.
func Verify(agent *manifest.Agent, t *task.Task, a *task.Action, store policy.Store, now time.Time) (*event.Verified, error) {
	v := &event.Verified{Status: event.OK, Verdict: event.Pass}
	if o := a.Outcome; o != nil {
		// The first result that a duplicate repeats is checked for this caller too.
		fresh, repeated := o.Status == event.OK && o.Code != event.CodeResolved, o.Status == event.Duplicate && o.Result != nil
		if v.Status = o.Status; !fresh && !repeated || a.Purpose == event.ForWorkspace {
			v.Verdict = event.Unchecked
			return v, nil
		}
	}
	if agent == nil {
		return fail(v, "The agent cannot be loaded, so nothing could be checked.", "", nil), nil
	}
	schema, checks := agent.Answer.Schema, agent.Answer.Checks
	if !a.Final {
		schema, checks = agent.Tools[a.Tool].Output, agent.Tools[a.Tool].Verify
	}
	if schema == nil && len(checks) == 0 {
		return v, nil
	}
	vars, err := policy.Vars(t, a, store, now)
	if err != nil {
		return nil, err
	}
	if a.Final {
		text := t.Turns[len(t.Turns)-1].Text
		if vars.Result = expr.NewDoc(event.Text(text)); schema != nil {
			v.Checks++
			if vars.Result = expr.NewDoc(event.JSON(text)); !event.JSON(text).IsValid() {
				return fail(v, "The answer must be one JSON value that matches its schema, with no other text and no code fence.", "", nil), nil
			}
			if err := schema.Validate(vars.Result); err != nil {
				return fail(v, "The answer does not match its schema: "+err.Error(), "", nil), nil //nolint:nilerr // the verdict is the answer
			}
		}
		return expect(v, checks, vars, a), nil
	}
	result, err := store.Result(a.Outcome)
	if err != nil {
		return nil, err
	}
	if result == nil {
		return fail(v, "There is no result to check. "+a.Outcome.Reason, "", nil), nil
	}
	if vars.Result = expr.NewDoc(result); schema != nil {
		v.Checks++
		// The schema's own message quotes the result, which is being withheld.
		if where, detail := schema.Fault(vars.Result); detail != nil {
			return fail(v, "The result does not match the tool's output schema: "+where, agent.Tools[a.Tool].Source, detail), nil
		}
	}
	return expect(v, checks, vars, a), nil
}

// expect runs checks. An answer is told of all that it fails, so that one retry can mend them all.
func expect(v *event.Verified, checks []manifest.Check, vars *expr.Vars, a *task.Action) *event.Verified {
	for _, check := range checks {
		v.Checks++
		holds, err := check.Expect.Bool(vars)
		switch {
		case holds && err == nil:
		case !a.Final:
			return fail(v, check.Reason, check.Source, err)
		case v.Verdict == event.Fail:
			v.Reason += " " + check.Reason
		default:
			fail(v, check.Reason, check.Source, err)
		}
	}
	return v
}

func fail(v *event.Verified, reason, source string, detail error) *event.Verified {
	if v.Verdict, v.Reason, v.Source = event.Fail, reason, source; v.Status == event.OK {
		v.Status = event.Failed
	}
	if detail != nil {
		v.Detail = detail.Error()
	}
	return v
}
