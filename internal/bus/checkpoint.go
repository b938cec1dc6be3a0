package bus

import (
	"context"
	"errors"
	"time"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/task"
)

// entry is a task's line in the index: at first a claim on its id, and then its end.
type entry struct {
	Tenant    string `json:"tenant"`
	Partition int    `json:"partition"`
	Request   string `json:"request"`
	// The rest is set once the task has ended.
	Events int        `json:"events,omitzero"`
	Packs  []uint64   `json:"packs,omitempty"`
	View   *task.View `json:"view,omitzero"`
}

// kept is the whole state of a task that has left memory and may go on.
type kept struct {
	entry
	event.Restored
}

// indexKey puts the id first, so that the administrator can find a task without its tenant.
func indexKey(key event.Key) string { return Key(key.Task, key.Tenant) }

// ErrTaken is the problem with a task id that another request has.
func ErrTaken(id string) error {
	return api.Conflict.Errorf("the task id %q is taken by another request", id)
}

// ErrUnseen is the problem with a task whose id is claimed, and that this replica does not have. The replica may be
// behind or replaced without knowing it, so it must not say that there is no such task.
func ErrUnseen(id string) error {
	return api.Unavailable.Errorf("the task %q cannot be read yet: ask again, or submit it again if that was never acknowledged", id)
}

// Claim reserves a task's id for a request, across all partitions. Call it exclusively, for a task
// that is not in memory. If the same request has already run, it returns how that ended.
func (s *Shard) Claim(ctx context.Context, key event.Key, request string) (*task.View, error) {
	index := NewTable[entry](s.conn, taskIndex)
	revision, err := index.Put(ctx, indexKey(key), entry{Tenant: key.Tenant, Partition: s.partition, Request: request}, 0)
	if errors.Is(err, ErrConflict) {
		var old entry
		old, revision, err = index.Get(ctx, indexKey(key))
		switch {
		case err != nil:
		case revision == 0:
			err = ErrConflict
		case old.Request != request:
			err = ErrTaken(key.Task)
		case old.View != nil:
			return old.View, nil
		default:
			// A leader that has been cut off may not know that the task has ended. It can still answer, but not store.
			revision, err = index.Put(ctx, indexKey(key), old, revision)
		}
	}
	if err == nil {
		s.claims.Store(key, revision)
	}
	return nil, err
}

// Known returns the request that has claimed a task's id, if any, and the task's end if it has one.
func (s *Shard) Known(ctx context.Context, key event.Key) (view *task.View, request string, err error) {
	old, err := s.conn.lookUp(ctx, key)
	if old == nil {
		return nil, "", err
	}
	return old.View, old.Request, nil
}

// Checkpoint stores a task that has ended or is waiting outside the log, and lets it leave memory.
func (s *Shard) Checkpoint(ctx context.Context, t *task.Task) error {
	shelf := NewTable[kept](s.conn, keptTasks)
	final := t.End != nil && t.Status != event.Escalated
	if !final {
		state, err := event.Marshal(t)
		if err != nil {
			return err
		}
		_, err = shelf.Update(ctx, indexKey(t.Key()), func(old *kept, _ bool) bool {
			newer := old.Events < t.Events || old.Request != t.Request
			*old = kept{s.entry(t), event.Restored{Fold: task.FoldVersion, State: state}}
			return newer
		})
		if err != nil {
			return err
		}
	}
	if t.End != nil {
		if err := s.index(ctx, t); err != nil {
			return err
		}
	}
	if final && t.Restores > 0 {
		if err := shelf.Delete(ctx, indexKey(t.Key())); err != nil {
			return err
		}
	}
	return s.Append(event.New(event.Scope{}, "", time.Now(), &event.Checkpoint{Key: t.Key(), Events: t.Events}))
}

func (s *Shard) entry(t *task.Task) entry {
	line := entry{Tenant: t.Tenant, Partition: s.partition, Request: t.Request, Events: t.Events, Packs: t.Packs}
	if t.End != nil {
		line.View = t.View()
	}
	return line
}

func (s *Shard) index(ctx context.Context, t *task.Task) error {
	index := NewTable[entry](s.conn, taskIndex)
	end := s.entry(t)
	// The claim's revision saves a read, when this replica made the claim.
	if revision, ok := s.claims.LoadAndDelete(t.Key()); ok {
		if _, err := index.Put(ctx, indexKey(t.Key()), end, revision.(uint64)); !errors.Is(err, ErrConflict) {
			return err
		}
	}
	_, err := index.Update(ctx, indexKey(t.Key()), func(old *entry, _ bool) bool {
		newer := old.Events < end.Events
		*old = end
		return newer
	})
	return err
}

// Recall returns the event that brings a checkpointed task back, or nil if the task cannot go on.
func (s *Shard) Recall(ctx context.Context, key event.Key) (*event.Restored, error) {
	old, revision, err := NewTable[kept](s.conn, keptTasks).Get(ctx, indexKey(key))
	if err != nil || revision == 0 {
		return nil, err
	}
	// Tables are not fenced, so a stale owner can put back the state of a task that has since ended for good.
	line, _, err := NewTable[entry](s.conn, taskIndex).Get(ctx, indexKey(key))
	if err != nil {
		return nil, err
	}
	if line.View != nil && line.Request == old.Request && line.Events > old.Events && line.View.Status != event.Escalated {
		return nil, NewTable[kept](s.conn, keptTasks).Delete(ctx, indexKey(key))
	}
	return &old.Restored, nil
}
