package planner

import (
	"fmt"
	"slices"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/task"
)

const wasCut = harnessSays + "Earlier parts of this conversation were cut to fit the context. What was done stays done, even where it is no longer shown."

// restate says, in about room bytes, where a task stood after a number of turns. Later turns say the rest.
func restate(t *task.Task, turns, room int) string {
	past := asOf(t, turns)
	plan := past.Plan()
	var steps, files, risks []string
	title := "Your plan"
	if !plan.Stated {
		title = "What you have done, or tried to"
	}
	// In a workspace the changed files say more than the calls that changed them.
	if plan.Stated || !t.Exclusive() {
		for _, step := range plan.Steps {
			steps = append(steps, fmt.Sprintf("- [%s] %s", step.Status, inline(excerpt(step.Step, stubBytes))))
		}
	}
	for _, change := range past.Work.Changes {
		files = append(files, fmt.Sprintf("- %s (%s)", inline(change.Path), change.Kind))
	}
	for _, risk := range plan.Risks {
		risks = append(risks, "- "+inline(excerpt(risk, stubBytes)))
	}

	text := wasCut
	if current := plan.Current(); plan.Stated && current != "" {
		text += "\nThe current step: " + inline(excerpt(current, stubBytes))
	}
	for _, part := range []struct {
		title string
		lines []string
	}{{title, steps}, {"Files that you have changed", files}, {"Risks that remain", risks}} {
		if part.lines != nil {
			text += "\n" + part.title + ":\n" + list(part.lines, room/3, "there is no room for them here")
		}
	}
	return text
}

// asOf returns as much of a task as its plan needs, without what later turns did. The state as it
// is now would change with each turn, and with it all of the request that follows the cut.
func asOf(t *task.Task, turns int) *task.Task {
	past := &task.Task{Workspace: t.Workspace, Done: t.Done}
	if later := slices.IndexFunc(t.Done, func(a *task.Action) bool { return a.TurnNumber > turns }); later >= 0 {
		past.Done = t.Done[:later]
	}
	touched := map[string]bool{}
	for _, a := range past.Done[min(t.Work.Undone, len(past.Done)):] {
		if a.Outcome != nil {
			for _, change := range a.Outcome.Changes {
				touched[change.Path] = change.Kind != event.FileRestored
			}
		}
	}
	past.Work.Changes = slices.DeleteFunc(slices.Clone(t.Work.Changes), func(c event.Change) bool { return !touched[c.Path] })
	// The gates speak for themselves, in the last remark, which a cut keeps.
	past.Work.Gates = []event.Gate{{Passed: true}}
	return past
}
