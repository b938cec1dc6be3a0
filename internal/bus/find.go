package bus

import (
	"context"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/task"
)

// Found is a task as a reader finds it.
type Found struct {
	*task.View
	// Events counts the task's events, which Conn.Events reads.
	Events    int
	partition int
	packs     []uint64
}

func found(t *task.Task, partition int) *Found {
	return &Found{t.View(), t.Events, partition, t.Packs[:len(t.Packs):len(t.Packs)]}
}

// FollowAll folds every partition, for reading, until stop is called. It returns once it has caught up.
func (c *Conn) FollowAll(ctx context.Context) (stop func(), err error) {
	var releases []func()
	stop = func() {
		for _, release := range releases {
			release()
		}
	}
	for partition := range c.partitions {
		_, release := c.follow(partition)
		releases = append(releases, release)
	}
	if err = c.Persist(ctx, "catch up with the log", func() error { return c.CatchUp(ctx) }); err != nil {
		stop()
	}
	return stop, err
}

// CatchUp waits until the followed partitions hold all that the log holds now.
func (c *Conn) CatchUp(ctx context.Context) error {
	for partition := range c.partitions {
		if f := c.following(partition); f != nil {
			if _, err := f.sync(ctx, partitionFilter(partition)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *Bus) following(partition int) *follower {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.followers[partition]
}

// Each lets look see the fold of each followed partition, which waits for it.
func (c *Conn) Each(look func(*task.Partition)) {
	c.each(func(f *follower) { look(f.state) })
}

func (c *Conn) each(look func(*follower)) {
	for partition := range c.partitions {
		if f := c.following(partition); f != nil {
			f.mu.Lock()
			if f.state != nil {
				look(f)
			}
			f.mu.Unlock()
		}
	}
}

func (c *Conn) inMemory(key event.Key) (it *Found, in *follower) {
	c.each(func(f *follower) {
		if t := f.state.Tasks[key]; t != nil {
			it, in = found(t, f.partition), f
		}
	})
	return it, in
}

// lookUp returns a task's line in the index, or nil. A task that can go on outlives its line.
func (c *Conn) lookUp(ctx context.Context, key event.Key) (*entry, error) {
	line, revision, err := NewTable[entry](c, taskIndex).Get(ctx, indexKey(key))
	if err == nil && revision == 0 {
		var old kept
		if old, revision, err = NewTable[kept](c, keptTasks).Get(ctx, indexKey(key)); revision != 0 {
			line = old.entry
		}
	}
	if err != nil || revision == 0 {
		return nil, err
	}
	return &line, nil
}

// Find returns a task from memory, from the index, or else from the audit trail.
// The connection must follow every partition.
func (c *Conn) Find(ctx context.Context, key event.Key) (*Found, error) {
	for caughtUp := false; ; caughtUp = true {
		if it, _ := c.inMemory(key); it != nil {
			return it, nil
		}
		line, err := c.lookUp(ctx, key)
		switch {
		case err != nil:
			return nil, err
		case line == nil:
			return c.findOld(ctx, key)
		case line.View != nil && (caughtUp || line.View.Status != event.Escalated):
			return &Found{line.View, line.Events, line.Partition, line.Packs}, nil
		case caughtUp:
			return nil, ErrUnseen(key.Task)
		}
		// The task may have been admitted or resumed in a part of the log that this fold has not reached.
		if _, err := c.following(line.Partition).sync(ctx, partitionFilter(line.Partition)); err != nil {
			return nil, err
		}
	}
}

// findOld folds a task from ClickHouse, if the index can have forgotten it.
func (c *Conn) findOld(ctx context.Context, key event.Key) (*Found, error) {
	index, err := c.fresh(ctx, taskIndex.stream())
	if err != nil {
		return nil, err
	}
	if info := index.CachedInfo(); int64(info.State.Msgs) < info.Config.MaxMsgs { //nolint:gosec // bounded by MaxMsgs
		return nil, api.NoTask(key.Task)
	}
	events, err := c.audited(ctx, key, 0, 0)
	if err != nil {
		return nil, err
	}
	var t *task.Task
	for _, e := range events {
		if admitted, ok := e.Data.(*event.Admitted); ok {
			t = task.Admit(e.Event, admitted)
		}
		if t != nil {
			t.Apply(e.Event, e.Seq)
		}
	}
	if t == nil || t.End == nil {
		return nil, api.NoTask(key.Task)
	}
	return found(t, 0), nil
}

// Tenants lists the tenants that have a task of that id in the index.
func (c *Conn) Tenants(ctx context.Context, id string) ([]string, error) {
	lines, err := NewTable[entry](c, taskIndex).List(ctx, Key(id)+".*", 10)
	tenants := make([]string, len(lines))
	for i, line := range lines {
		tenants[i] = line.Tenant
	}
	return tenants, err
}

// Escalations lists up to limit of a tenant's escalated tasks that have left memory, oldest first.
// An empty tenant stands for all.
func (c *Conn) Escalations(ctx context.Context, tenant string, limit int) ([]task.Summary, error) {
	pattern := "*.*"
	if tenant != "" {
		pattern = "*." + Key(tenant)
	}
	lines, err := NewTable[entry](c, keptTasks).List(ctx, pattern, limit)
	var list []task.Summary
	for _, line := range lines {
		if line.View != nil {
			list = append(list, line.View.Summary)
		}
	}
	return list, err
}

// Await returns a task once enough is true of it, or as it stands when patience is closed.
// enough runs inside the fold, so it must be quick.
func (c *Conn) Await(ctx context.Context, it *Found, patience <-chan struct{}, enough func(status event.Status, events int) bool) (*Found, error) {
	key := event.Key{Tenant: it.Tenant, Task: it.ID}
	for waiting := true; waiting && !enough(it.Status, it.Events); {
		var changed *Found
		if changed, waiting = c.following(it.partition).watch(key, patience, enough); changed != nil {
			return changed, nil
		}
		var err error
		if it, err = c.Find(ctx, key); err != nil {
			return nil, err
		}
	}
	return it, nil
}

// watch returns the task once enough is true of it, or nil if it has left the fold or patience has run out.
func (f *follower) watch(key event.Key, patience <-chan struct{}, enough func(event.Status, int) bool) (it *Found, waiting bool) {
	waiting = f.until(key, patience, func(t *task.Task) bool {
		if t != nil && enough(t.Status, t.Events) {
			it = found(t, f.partition)
		}
		return it != nil
	})
	return it, waiting
}
