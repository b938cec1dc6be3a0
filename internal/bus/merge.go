package bus

import (
	"context"
	"sync"
	"time"
)

// merges holds the changes that wait for each hot key.
type merges struct {
	mu      sync.Mutex
	waiting map[string]any // a subject's *merge[T], or nil while one is being stored and none waits
}

type merge[T any] struct {
	changes []func(*T) bool
	done    chan struct{}
	err     error
}

// Merge is Update for a key that many tasks change at once. The changes that queue during one
// compare-and-set share the next, so contention grows with replicas and not with tasks.
// change may be called more than once, and its last call counts.
func (t Table[T]) Merge(key string, change func(value *T) bool) error {
	all, subject := &t.conn.merges, t.shelf.subject(key)
	all.mu.Lock()
	waiting, running := all.waiting[subject]
	m, _ := waiting.(*merge[T])
	if m == nil {
		m = &merge[T]{done: make(chan struct{})}
		if all.waiting == nil {
			all.waiting = map[string]any{}
		}
		all.waiting[subject] = m
	}
	m.changes = append(m.changes, change)
	all.mu.Unlock()
	if !running {
		go t.runMerges(key)
	}
	<-m.done
	return m.err
}

func (t Table[T]) runMerges(key string) {
	all, subject := &t.conn.merges, t.shelf.subject(key)
	for {
		all.mu.Lock()
		m, _ := all.waiting[subject].(*merge[T])
		if all.waiting[subject] = nil; m == nil {
			delete(all.waiting, subject)
		}
		all.mu.Unlock()
		if m == nil {
			return
		}
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		_, m.err = t.Update(ctx, key, func(value *T, _ bool) (changed bool) {
			for _, change := range m.changes {
				changed = change(value) || changed
			}
			return changed
		})
		cancel()
		close(m.done)
	}
}
