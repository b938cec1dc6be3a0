package executor

import (
	"maps"
	"time"

	"github.com/rein-harness/rein/internal/bus"
	"github.com/rein-harness/rein/internal/manifest"
	"github.com/rein-harness/rein/internal/task"
)

// slots maps each action that holds a slot to when it must have finished, in Unix milliseconds.
// Whoever records an action's outcome gives its slot back, so the time matters only if that fails.
type slots map[string]int64

// seats is an action's place in each of its tool's limits on calls in flight.
type seats struct {
	table  bus.Table[slots]
	task   *task.Task
	action *task.Action
	tool   *manifest.Tool
}

func (s *seats) Take(until time.Time) (bool, error) {
	for i, q := range s.tool.Quotas {
		if q.Concurrent == 0 {
			continue
		}
		var taken bool
		err := s.table.Merge(bus.QuotaKey(q.ID, q.Per, s.task.Scope), func(held *slots) bool {
			now := time.Now().UnixMilli()
			maps.DeleteFunc(*held, func(action string, end int64) bool { return end < now || action == s.action.ID })
			if taken = len(*held) < q.Concurrent; taken {
				if *held == nil {
					*held = slots{}
				}
				(*held)[s.action.ID] = until.UnixMilli()
			}
			return taken
		})
		// Holding one slot while waiting for another could deadlock.
		if err != nil || !taken {
			s.release(s.tool.Quotas[:i])
			return false, err
		}
	}
	return true, nil
}

func (s *seats) Release() { s.release(s.tool.Quotas) }

func (s *seats) release(quotas []*manifest.Quota) {
	for _, q := range quotas {
		if q.Concurrent == 0 {
			continue
		}
		// If this fails, the slot runs out by itself.
		_ = s.table.Merge(bus.QuotaKey(q.ID, q.Per, s.task.Scope), func(held *slots) bool {
			_, had := (*held)[s.action.ID]
			delete(*held, s.action.ID)
			return had
		})
	}
}
