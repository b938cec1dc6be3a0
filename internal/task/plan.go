package task

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/rein-harness/rein/internal/event"
)

// planTool is the built-in tool by which a model states its plan.
const planTool = "update_plan"

// Plan is what a task means to do, and how far it has got.
type Plan struct {
	// Stated is set if the steps are the model's own. Otherwise they are what the log shows.
	Stated bool       `json:"stated"`
	Steps  []PlanStep `json:"steps"`
	Risks  []string   `json:"risks"`
}

// PlanStep is one step of a plan.
type PlanStep struct {
	Step   string `json:"step"`
	Status string `json:"status"`
}

// The statuses of a step.
const (
	StepPending    = "pending"
	StepInProgress = "in_progress"
	StepDone       = "done"
)

// Current returns the step in progress, or else the next one, or nothing.
func (p Plan) Current() string {
	for _, status := range []string{StepInProgress, StepPending} {
		if i := slices.IndexFunc(p.Steps, func(s PlanStep) bool { return s.Status == status }); i >= 0 {
			return p.Steps[i].Step
		}
	}
	return ""
}

// StatedPlan returns the latest plan that the model has stated, or an empty one.
func (t *Task) StatedPlan() Plan {
	for _, a := range slices.Backward(t.Done) {
		var p Plan
		// A manifest may have a tool of its own by that name, with other arguments.
		if a.Tool == planTool && a.Succeeded() && json.Unmarshal(a.Asked(), &p) == nil && p.Steps != nil {
			p.Stated = true
			return p
		}
	}
	return Plan{}
}

// Plan returns the model's plan, or else one that the log shows, with the risks that the harness knows of.
func (t *Task) Plan() Plan {
	p := t.StatedPlan()
	if !p.Stated {
		p.Steps = t.steps()
	}
	for _, risk := range t.Risks() {
		if !slices.Contains(p.Risks, risk) {
			p.Risks = append(p.Risks, risk)
		}
	}
	return p
}

// steps has one step for each thing that the task has tried to change, and one for each quality gate.
func (t *Task) steps() (steps []PlanStep) {
	places := map[string]int{}
	for n, a := range slices.Concat(t.Done, t.Open) {
		if a.Final || a.Origin == event.FromHarness || a.Decision == nil || a.Decision.Read || a.Status() == event.Denied {
			continue
		}
		step := PlanStep{strings.TrimSpace(a.Tool + " " + cmp.Or(a.Decision.Effect, a.Subject())), StepPending}
		switch {
		case a.Succeeded() && (n >= t.Work.Undone || len(a.Outcome.Changes) == 0):
			step.Status = StepDone
		case a.Phase != Closed:
			step.Status = StepInProgress
		}
		if i, again := places[step.Step]; again {
			steps[i] = step
		} else {
			places[step.Step], steps = len(steps), append(steps, step)
		}
	}
	for _, gate := range t.Work.Gates {
		if gate.Command == "" {
			continue // one that could not be run
		}
		step := PlanStep{"pass " + gate.Command, StepPending}
		if gate.Passed {
			step.Status = StepDone
		}
		steps = append(steps, step)
	}
	return steps
}

// Subject returns the path, command or address that an action names, if it names one.
func (a *Action) Subject() string {
	var named struct {
		Path    string `json:"path"`
		Command string `json:"command"`
		URL     string `json:"url"`
	}
	_ = json.Unmarshal(a.Asked(), &named) // arguments of another shape name nothing
	return cmp.Or(named.Path, named.Command, named.URL)
}
