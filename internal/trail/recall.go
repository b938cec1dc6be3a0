package trail

import (
	"context"
	"slices"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/pack"
)

// recall makes sure that the tally has every task that the commits speak of. One that began
// before the tally did, or that goes on after an end, is folded again from its stored events.
func (s *Store) recall(ctx context.Context, t *tally, log string, commits []pack.Commit) error {
	var unknown []event.Key
	versions := map[string]Levels{}
	for _, c := range commits {
		for _, e := range c.Events {
			if !tallied(e) || t.tasks[e.Key()] != nil {
				continue
			}
			levels, known := versions[e.AgentVersion]
			if !known && s.Levels != nil && e.AgentVersion != "" {
				var err error
				if levels, err = s.Levels(ctx, e.AgentVersion); err != nil {
					return err
				}
				versions[e.AgentVersion] = levels
			}
			task := &course{Scope: e.Scope, levels: levels}
			if t.tasks[e.Key()] = task; e.Type != event.TaskAdmitted {
				unknown, t.touched = append(unknown, e.Key()), append(t.touched, task)
			}
		}
	}
	const atOnce = 200 // so that the statement stays under ClickHouse's limit on its length
	for keys := range slices.Chunk(unknown, atOnce) {
		var tenants, ids []string
		for _, key := range keys {
			tenants, ids = append(tenants, key.Tenant), append(ids, key.Task)
		}
		err := s.eachEvent(ctx, func(r *eventRow) error {
			if slices.Contains(keys, r.Key()) {
				r.decode()
				t.add(r, false)
			}
			return nil
		}, "tenant IN ? AND task_id IN ? AND log = ? AND seq < ? AND type != ?"+onceInTurn, tenants, ids, log, commits[0].Seq, string(event.TaskRestored))
		if err != nil {
			return err
		}
	}
	return nil
}
