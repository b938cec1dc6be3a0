// Package spans turns the log's events into OpenTelemetry traces, by the GenAI conventions.
// A span runs from the event that made a step due to the one that closed it, and its ids follow from
// the task. So no context travels between services, and a restart forgets none. Start at closedBy.
package spans

import (
	"cmp"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/task"
)

// closedBy returns the spans that end with an event, given its task before and after.
func closedBy(e *event.Event, before, after *task.Task) []*span {
	switch d := e.Data.(type) {
	case *event.Proposed:
		if d.Turn == nil {
			return nil
		}
		return []*span{chat(e, before, d.Turn)}
	case *event.ModelFailure:
		s := chat(e, before, &event.Turn{Provider: cmp.Or(d.Provider, provider(before)), Asked: d.Asked, Params: d.Params, Usage: d.Usage, DurationMS: d.DurationMS})
		s.failure = d.Class
		return []*span{s}
	case *event.Finished:
		if before.End != nil || after.End == nil {
			return nil
		}
		return []*span{run(after, d)}
	}
	// An event that came too late has changed nothing.
	if a := before.Action(e.Action); a != nil && a != after.Action(e.Action) {
		return steps(e, before, a)
	}
	return nil
}

// runAt labels the run of a task that was under way at a time. A task that a person reopens runs again.
func runAt(t *task.Task, at time.Time) string {
	if t.Reopened.IsZero() || at.Before(t.Reopened) {
		return firstRun
	}
	return "run " + t.Reopened.UTC().Format(time.RFC3339Nano)
}

func run(t *task.Task, end *event.Finished) *span {
	s := &span{name: "invoke_agent " + t.Agent, id: firstRun, start: t.Created}
	if t.Reopened.IsZero() {
		s.used(end.Usage.Usage)
	} else {
		// The task's usage includes that of the runs before, which have told of theirs.
		s.id, s.parent, s.start = runAt(t, t.Reopened), firstRun, t.Reopened
	}
	if end.Status != event.Completed && end.Status != event.Cancelled {
		s.failure = string(end.Status)
	}
	return s.text(
		"gen_ai.operation.name", "invoke_agent", "gen_ai.provider.name", provider(t), "gen_ai.agent.version", t.AgentVersion,
		"rein.status", string(end.Status), "rein.stop_reason", end.Report.StopReason,
	)
}

// provider is that of the task's latest turn. Before the first, and for an outside agent, it is Rein itself.
func provider(t *task.Task) string {
	if len(t.Turns) == 0 {
		return "rein"
	}
	return t.Turns[len(t.Turns)-1].Provider
}

func chat(e *event.Event, t *task.Task, turn *event.Turn) *span {
	asked, served := literal(turn.Asked), literal(turn.Model)
	s := &span{
		name: strings.TrimSpace("chat " + cmp.Or(asked, served)), kind: trace.SpanKindClient,
		id: e.ID, parent: runAt(t, t.Moved()), start: t.Moved(), params: turn.Params,
	}
	s.text("gen_ai.operation.name", "chat", "gen_ai.provider.name", turn.Provider, "gen_ai.request.model", asked, "gen_ai.response.model", served)
	return s.used(turn.Usage).with(attribute.Float64("rein.duration_ms", turn.DurationMS))
}

// literal is empty for a model that is named by a variable, whose value the log does not have.
func literal(model string) string {
	if strings.Contains(model, "${") {
		return ""
	}
	return model
}

// steps returns the step of an action that an event ends, and the action itself if that was its last.
func steps(e *event.Event, t *task.Task, a *task.Action) []*span {
	s := &span{id: e.ID, parent: a.ID, start: a.Time}
	switch d := e.Data.(type) {
	case *event.Decided:
		if s.name = "decide"; a.Phase == task.Held {
			waited(s, a, "none")
		}
		s.text("rein.decision", string(d.Decision), "rein.rule", d.Rule, "rein.source", d.Source)
		if d.Decision == event.Deny {
			return []*span{s, action(t, a, toolName(a, d), event.Denied)}
		}
	case *event.Approval:
		waited(s, a, d.Decision)
	case *event.Executed:
		if a.Phase == task.Resolved {
			return nil // the ledger was settled, and no tool ran
		}
		executed(s, a, d.Status, d.Code).with(attribute.Int("rein.attempts", d.Attempts), attribute.Float64("rein.duration_ms", d.DurationMS))
	case *event.Reported:
		executed(s, a, d.Status, "")
	case *event.Verified:
		if s.name = "check"; d.Gate != nil {
			s.name = "gate " + a.Name
			s.text("rein.on_fail", d.Gate.OnFail)
		}
		if d.Verdict == event.Fail {
			s.failure = "check_failed"
		}
		s.text("rein.verdict", string(d.Verdict), "rein.source", d.Source).with(attribute.Int("rein.checks", d.Checks))
		// An unknown write may never be resolved, so its span ends at its first check.
		if a.Resolution == nil {
			return []*span{s, action(t, a, a.Tool, d.Status)}
		}
	case *event.Resolved:
		s.name = "resolve"
		s.with(attribute.Bool("rein.happened", d.Happened), attribute.Bool("rein.by_person", d.By != ""))
	default:
		return nil
	}
	return []*span{s}
}

func waited(s *span, a *task.Action, answer string) {
	s.name = "await " + a.Level()
	s.text("rein.approval.id", a.Hold.Approval, "rein.approval.answer", answer)
}

func executed(s *span, a *task.Action, status event.Outcome, code string) *span {
	if s.name, s.id = "execute_tool "+a.Tool, callOf(a.ID); status == event.Failed || status == event.Unknown {
		s.failure = cmp.Or(code, string(status))
	}
	return s.text(
		"gen_ai.operation.name", "execute_tool", "gen_ai.tool.name", a.Tool, "gen_ai.tool.call.id", a.ID, "gen_ai.tool.type", "function",
		"rein.status", string(status),
	)
}

func action(t *task.Task, a *task.Action, tool string, status event.Outcome) *span {
	s := &span{name: strings.TrimSpace("action " + tool), id: a.ID, parent: cmp.Or(a.Parent, runAt(t, a.Proposal)), start: a.Proposal}
	if status == event.Failed || status == event.Unknown {
		s.failure = string(status)
	}
	return s.text("rein.action.id", a.ID, "rein.origin", string(a.Origin), "rein.purpose", string(a.Purpose), "rein.status", string(status))
}

// toolName is empty unless the denial shows that the manifest has the tool. Otherwise the name is any text of the model's.
func toolName(a *task.Action, d *event.Decided) string {
	found := d.Digest != "" || d.Source != "" || d.Read || d.InWorkspace || d.Rule == event.CodeToolNotAllowed || d.Rule == event.CodeInvalidArguments
	if found || a.Final || a.Origin == event.FromHarness {
		return a.Tool
	}
	return ""
}
