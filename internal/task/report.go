package task

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rein-harness/rein/internal/event"
)

// Ending returns the task's end as the log supports it. The model's words have no say in it.
func (t *Task) Ending() *event.Finished {
	end := &event.Finished{Usage: t.Spend, Report: t.account()}
	r := &end.Report
	if t.Answer != nil {
		end.Answer = *t.Answer
	}
	stop := t.Stop
	if stop != nil && stop.Code == event.CodeSessionEnded {
		stop = nil // it only says when, and the work says how
	}
	for _, a := range t.Open {
		if a.Phase == InDoubt {
			stop = Escalate(event.CodeUnknownEffect, "It is not known whether %s took effect, so it will not be tried again.", a.Tool)
			r.Needs = append(r.Needs, fmt.Sprintf("Find out whether %s took effect, and record it: rein resolve %s %s --happened (or --did-not-happen)", a.Tool, t.Task, a.ID))
		}
	}
	red := t.reportWork(r)
	switch {
	case stop != nil:
		end.Status, r.StopReason, r.Message = stop.Status, stop.Code, stop.Reason
	case red && t.Work.Rollback != nil && len(t.Work.Changes) == 0:
		end.Status, r.StopReason, r.Message = event.Incomplete, event.CodeQualityGate, "A quality gate is red, so the files are as they were."
	case red:
		end.Status, r.StopReason, r.Message = event.Escalated, event.CodeQualityGate, "A quality gate is red."
	case t.Outside != "" && len(r.NotDone) > 0:
		end.Status, r.StopReason, r.Message = event.Incomplete, event.CodeSessionEnded, "Not all that the outside agent tried was done."
	case t.Outside != "":
		end.Status, r.StopReason, r.Message = event.Completed, event.CodeSessionEnded, "The outside agent has no action open."
	case len(r.NotDone) > 0:
		end.Status, r.StopReason, r.Message = event.Incomplete, event.CodeAnswered, "The agent answered, but not all that it tried was done."
	default:
		end.Status, r.StopReason, r.Message = event.Completed, event.CodeAnswered, "The answer passed its checks."
	}
	if end.Status == event.Escalated {
		r.Message += " The task has been handed to a person."
		if len(r.Needs) == 0 {
			r.Needs = []string{fmt.Sprintf("Decide whether the task should go on: rein resume %s%s, or rein cancel %s", t.Task, raise[r.StopReason], t.Task)}
		}
	}
	if back := t.Work.Rollback; back != nil && back.Trouble != "" {
		r.Needs = append(r.Needs, back.Trouble)
	}
	if t.Spend.CostUnknown {
		r.Notes = append(r.Notes, "The cost is unknown, because the model has no price. The token limit bounded the task.")
	}
	return end
}

// reportWork adds the workspace to a report, and reports whether a gate is red.
func (t *Task) reportWork(r *event.Report) (red bool) {
	for _, c := range t.Work.Changes {
		r.Artifacts = append(r.Artifacts, c.Path)
	}
	if back := t.Work.Rollback; back != nil {
		r.RolledBack = back.Restored
	}
	for _, gate := range t.Work.Gates {
		if gate.Passed {
			gate.Output = ""
		} else {
			red, r.NotDone = true, append(r.NotDone, event.Item{Action: gate.Action, Tool: event.GateTool, Status: event.Failed, Reason: gate.Command + ": " + gate.Reason})
		}
		r.Gates = append(r.Gates, gate)
	}
	r.Risks = t.Risks()
	for _, risk := range t.StatedPlan().Risks {
		r.Risks = append(r.Risks, "The model says: "+risk)
	}
	return red
}

var raise = map[string]string{
	event.CodeMaxTurns: " --max-turns N", event.CodeMaxToolCalls: " --max-tool-calls N", event.CodeMaxDuration: " --max-duration D",
	event.CodeMaxTaskTokens: " --max-task-tokens N", event.CodeMaxCost: " --max-cost-usd N",
}

// account sorts the task's actions into done and not done.
func (t *Task) account() event.Report {
	var r event.Report
	// The latest turn in which each effect key, each tool and each file's write succeeded.
	effects, tools, files := map[string]int{}, map[string]int{}, map[string]int{}
	for _, a := range t.Done {
		if a.Succeeded() && !a.Final {
			effects[a.Decision.Effect], tools[a.Tool], files[a.Decision.File] = a.TurnNumber, a.TurnNumber, a.TurnNumber
		}
	}
	green := t.Work.Green()
	for i, a := range slices.Concat(t.Done, t.Open) {
		if a.Final || a.Origin == event.FromHarness || a.Decision == nil {
			continue
		}
		// Without a key, a sibling's success is no repair: it was asked for alongside, not instead.
		repaired := tools[a.Tool] > a.TurnNumber || a.Decision.File != "" && files[a.Decision.File] > a.TurnNumber
		if key := a.Decision.Effect; key != "" {
			repaired = effects[key] > a.TurnNumber || effects[key] == a.TurnNumber && a.Status() == event.Failed
		}
		// Green gates judge the work itself, whatever was tried on the way.
		repaired = repaired || green && (a.Status() == event.Denied || a.Status() == event.Failed && a.Decision.InWorkspace)
		item := event.Item{Action: a.ID, Tool: a.Tool, Effect: a.Decision.Effect, File: a.Decision.File, Status: cmp.Or(a.Status(), event.Unknown), Reason: a.Reason()}
		switch {
		case a.Succeeded():
			if undone := i < t.Work.Undone && len(a.Outcome.Changes) > 0; !a.Decision.Read && !undone {
				r.Done = append(r.Done, item)
			}
		case a.undone() && (!repaired || a.Phase == InDoubt):
			r.NotDone = append(r.NotDone, item)
		}
	}
	return r
}

// undone reports whether an action that did not succeed leaves work undone.
// A read does so only if it got no answer: a refusal is an answer.
func (a *Action) undone() bool {
	if !a.Decision.Read {
		return true
	}
	if a.Decision.Rule == event.CodeBreakerOpen || a.Decision.Rule == event.CodeFrozen {
		return true
	}
	return a.Outcome != nil && a.Outcome.Status == event.Failed && a.Outcome.Code != event.CodeRefused
}
