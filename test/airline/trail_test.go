package airline_test

import (
	"fmt"
	"testing"

	"github.com/rein-harness/rein/internal/reintest"
)

// row is one action of the model, as ClickHouse has it.
type row struct{ tool, args, rule, status string }

// loadTrail returns the actions of each task in order, by tenant and task.
func loadTrail(t *testing.T, system *reintest.System) map[string][]row {
	t.Helper()
	trail, seen := map[string][]row{}, map[string]bool{}
	for _, r := range system.Query(`SELECT tenant, task_id, action_id, tool, args, rule, status FROM rein.actions WHERE origin = 'model' ORDER BY time`) {
		text := func(column string) string { return fmt.Sprint(r[column]) }
		task := text("tenant") + "/" + text("task_id")
		action := task + "/" + text("action_id")
		if seen[action] {
			t.Errorf("the trail has %s twice", action)
		}
		seen[action] = true
		trail[task] = append(trail[task], row{text("tool"), text("args"), text("rule"), text("status")})
	}
	return trail
}

func (r row) records(c *call) bool {
	return r.tool == c.tool && r.status == c.told && (sameArguments(r.args, c.args) || r.rule == "invalid_arguments")
}
