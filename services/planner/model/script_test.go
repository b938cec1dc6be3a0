package model

import (
	"testing"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/manifest"
)

func TestAScriptPlaysItsTurns(t *testing.T) {
	m := New(&manifest.Model{Provider: manifest.Script, Turns: []manifest.ScriptTurn{
		{Calls: []manifest.ScriptCall{{Tool: "f", Args: event.JSON(`{"a": 1}`)}, {Tool: "g"}}},
		{Answer: "done"},
	}}, true)
	first := mustTurn(t, m, &Request{})
	equal(t, "calls", summary(first), ` f {"a":1};  g {}`)
	first.Turn.Number = 7
	equal(t, "number in another task's turn", mustTurn(t, m, &Request{}).Turn.Number, 0)
	equal(t, "answer", mustTurn(t, m, &Request{Turn: 1}).Turn.Text, "done")

	ctx, req := t.Context(), &Request{}
	if allocations := testing.AllocsPerRun(100, func() { _, _ = m.Turn(ctx, req) }); allocations > 1 {
		t.Errorf("a turn makes %v allocations", allocations)
	}
	contains(t, mustFail(t, New(&manifest.Model{Provider: manifest.Script}, false), BadRequest).Reason, "no turn 1")
}
