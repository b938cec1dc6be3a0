package bus

import (
	"context"
	"errors"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/task"
)

// AwaitAction returns an outside action once enough is true of it, or as it stands when patience is closed.
// It returns nil if the task has no such action. enough runs inside the fold, so it must be quick.
func (c *Conn) AwaitAction(ctx context.Context, it *Found, id string, patience <-chan struct{}, enough func(*task.Outcome) bool) (outcome *task.Outcome, err error) {
	look := func(t *task.Task) bool {
		if outcome = nil; t != nil {
			if a := t.Find(id); a != nil && a.Origin == event.FromOutside {
				outcome = t.Outcome(a)
			}
		}
		return outcome == nil || enough(outcome)
	}
	key := event.Key{Tenant: it.Tenant, Task: it.ID}
	c.following(it.partition).until(key, patience, look)
	// The fold lacks a task that has left memory, and the closed actions of one that is parked.
	if outcome == nil {
		var events []*event.Event
		if it, err = c.Find(ctx, key); err == nil {
			events, err = c.Events(ctx, it, &Cursor{})
		}
		if look(task.Replay(events)); outcome == nil {
			return nil, err
		}
	}
	if stored := outcome.Stored; stored != nil {
		whole, err := c.LoadResult(ctx, it.partition, stored.SHA256)
		if outcome.Stored = nil; err == nil {
			outcome.Result, outcome.Preview, outcome.Bytes = whole, "", 0
		} else if !errors.Is(err, ErrNoBlob) {
			return nil, err
		}
	}
	return outcome, nil
}

// until lets look see a task each time that it changes, until look returns true, the task has left
// the fold or patience is closed. It reports whether there is patience left.
func (f *follower) until(key event.Key, patience <-chan struct{}, look func(*task.Task) bool) (waiting bool) {
	w := &watcher{done: make(chan struct{}), enough: func(t *task.Task) bool { return look(t) || t == nil || f.state.Tasks[key] == nil }}
	f.mu.Lock()
	defer f.mu.Unlock()
	if w.enough(f.state.Tasks[key]) {
		return true
	}
	f.watchers[key] = append(f.watchers[key], w)
	f.mu.Unlock()
	select {
	case <-w.done:
		waiting = true
	case <-patience:
	}
	f.mu.Lock()
	f.unwatch(key, func(other *watcher) bool { return other == w })
	return waiting
}
