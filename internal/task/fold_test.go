package task

import (
	"testing"

	"github.com/rein-harness/rein/internal/event"
)

func admitted() *Task {
	d := &event.Admitted{Limits: limits}
	return Admit(event.New(event.Scope{Task: "t"}, "", noon, d), d)
}

func (t *Task) then(action string, all ...event.Data) *Task {
	for _, data := range all {
		t.Apply(event.New(t.Scope, action, noon, data), 1)
	}
	return t
}

func nextTurn(t *Task, p event.Proposed) *event.Proposed {
	p.Origin, p.Turn = event.FromModel, &event.Turn{Number: t.Spend.Turns + 1, Text: "All done!"}
	return &p
}

func TestATaskThatMayNotHaveATurnGetsNone(t *testing.T) {
	spent, queued := admitted(), admitted()
	spent.Limits.MaxTurns, queued.Queued = 0, true
	for name, task := range map[string]*Task{"stopped": admitted().then("", &event.Stop{Status: event.Cancelled}), "spent": spent, "queued": queued} {
		task.then("a", nextTurn(task, event.Proposed{Tool: "pay"})).then("b", &event.Proposed{Origin: event.FromModel, Tool: "pay"})
		if len(task.Open) > 0 || task.Spend.Turns > 0 {
			t.Errorf("a task that is %s took a turn", name)
		}
	}
}

// The gatekeeper lets a reconciliation pass a stop and a rejection.
func TestAPlannerCannotClaimTheHarnesssPurposes(t *testing.T) {
	task := admitted()
	if a := task.then("a", nextTurn(task, event.Proposed{Tool: "pay", Purpose: event.ForReconcile, Name: "order"})).Action("a"); a.Purpose != "" || a.Name != "" {
		t.Errorf("got %+v", a.Proposed)
	}
}

func TestAnAnswerIsNeverADuplicate(t *testing.T) {
	task := admitted()
	task.then("a", nextTurn(task, event.Proposed{Final: true}), &event.Decided{Decision: event.Allow}, &event.Verified{Status: event.Duplicate})
	if a := task.Action("a"); a == nil || a.Phase != Executed {
		t.Errorf("the answer is %+v, and should still wait for its check", a)
	}
}

func TestOnlyAnAllowLeadsToAnOutcome(t *testing.T) {
	for _, decision := range []*event.Decided{nil, {Decision: event.NeedsApproval, Approval: "apr"}} {
		task := admitted()
		if task.then("a", nextTurn(task, event.Proposed{Tool: "pay"})); decision != nil {
			task.then("a", decision, &event.Approval{ID: "another"}, &event.Decided{Decision: event.Allow})
		}
		want := task.Action("a").Phase
		task.then("a", &event.Started{}, &event.Executed{Status: event.OK}, &event.Verified{Status: event.OK})
		if a := task.Action("a"); a == nil || a.Phase != want || want == Allowed {
			t.Errorf("after %+v the action is %+v", decision, a)
		}
	}
}
