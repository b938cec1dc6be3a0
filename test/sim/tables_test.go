package sim

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/rein-harness/rein/internal/bus"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/manifest"
	"github.com/rein-harness/rein/internal/task"
	"github.com/rein-harness/rein/services/executor"
	"github.com/rein-harness/rein/services/gatekeeper"
)

// tables is what the bus keeps beside the log. As there, nothing fences a stale owner's writes to them.
type tables struct {
	ledger        map[string]claim
	revision      uint64
	counters      map[string]gatekeeper.Counter
	slots         map[string]time.Time
	conversations map[task.Thread]task.Conversation
	kept          map[event.Key]checkpoint
	results       map[string]event.JSON
}

type claim struct {
	executor.Claim
	revision uint64
	// was is what the key held before.
	was *claim
}

type checkpoint struct {
	*event.Restored
	events int
	final  bool
}

var errNoReply = errors.New("the table gave no reply")

func newTables() tables {
	return tables{
		ledger: map[string]claim{}, counters: map[string]gatekeeper.Counter{}, slots: map[string]time.Time{},
		conversations: map[task.Thread]task.Conversation{}, kept: map[event.Key]checkpoint{}, results: map[string]event.JSON{},
	}
}

// Get is sometimes out of date, as a cluster's leader is that has been deposed and does not know it.
func (j *job) Get(_ context.Context, key string) (executor.Claim, uint64, error) {
	j.point("before reading the ledger")
	held := j.ledger[key]
	for held.was != nil && j.choose(4) == 1 {
		held = *held.was
	}
	j.point("after reading the ledger")
	return held.Claim, held.revision, nil
}

func (j *job) Put(_ context.Context, key string, c executor.Claim, revision uint64) (uint64, error) {
	j.point("before writing the ledger")
	if j.ledger[key].revision != revision {
		return 0, bus.ErrConflict
	}
	j.revision++
	if revision = j.revision; j.sabotage != forgetfulLedger || c.Status != event.OK {
		j.ledger[key] = claim{c, revision, new(j.ledger[key])}
	} else {
		delete(j.ledger, key)
	}
	if j.point("after writing the ledger"); j.choose(10) == 1 {
		return 0, errNoReply
	}
	return revision, nil
}

func (j *job) Count(q *manifest.Quota, t *task.Task, amount float64, now time.Time) (bool, error) {
	j.point("counting")
	key := bus.QuotaKey(q.ID, q.Per, t.Scope)
	counter := j.counters[key]
	room, _ := counter.Add(q, amount, now)
	j.counters[key] = counter
	return room, nil
}

// Take has one pool of slots for the whole agent, which is all that the scenarios need.
func (j *job) Take(until time.Time) (bool, error) {
	for _, q := range j.agent.Tools[j.task.Action(j.name).Tool].Quotas {
		if q.Concurrent > 0 {
			j.point("taking a slot")
			maps.DeleteFunc(j.slots, func(action string, end time.Time) bool { return action == j.name || end.Before(j.now) })
			if len(j.slots) >= q.Concurrent {
				return false, nil
			}
			j.slots[j.name] = until
		}
	}
	return true, nil
}

func (j *job) Release() { delete(j.slots, j.name) }

func (j *job) NewHoldID() string {
	j.holds++
	return fmt.Sprint("apr_", j.holds)
}

func (j *job) Earlier() (task.Conversation, error) {
	if j.task.Queued {
		return nil, nil
	}
	return j.conversations[j.task.Thread()].Before(j.task.Task), nil
}

func (j *job) remember(t *task.Task) {
	if t.Conversation != "" && !t.Queued {
		j.point("remembering the conversation")
		j.conversations[t.Thread()], _ = j.conversations[t.Thread()].With(t.Exchange())
	}
}

func (j *job) checkpoint(t *task.Task) error {
	final := t.End != nil && t.Status != event.Escalated
	if !final {
		j.point("storing a checkpoint")
	}
	if j.kept[t.Key()].events < t.Events {
		c := checkpoint{events: t.Events, final: final}
		if !final {
			c.Restored = &event.Restored{Fold: task.FoldVersion, State: must(event.Marshal(t))}
		}
		j.kept[t.Key()] = c
	}
	return j.Append(event.New(event.Scope{}, "", j.now, &event.Checkpoint{Key: t.Key(), Events: t.Events}))
}

func (j *job) StoreResult(_ context.Context, result []byte) (string, error) {
	j.point("storing a result")
	sum := fmt.Sprintf("%x", sha256.Sum256(result))
	j.results[sum] = result
	return sum, nil
}

func (j *job) Result(outcome *event.Executed) (event.JSON, error) {
	if outcome.Stored != nil {
		return j.results[outcome.Stored.SHA256], nil
	}
	return outcome.Result, nil
}
