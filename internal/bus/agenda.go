package bus

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/task"
)

// agenda is what a shard has in hand for one task. The follower's lock guards it.
type agenda struct {
	slots []*slot
	// stopping is set once the task's jobs have been told that it is to stop.
	stopping bool
	timer    *time.Timer
	wake     time.Time
}

// slot keeps a job from running twice at once, and from running again too soon.
type slot struct {
	name   string
	busy   bool
	cancel context.CancelFunc
	freed  chan struct{}
	// After a job has failed or found nothing to do, it rests until notBefore or until the task changes.
	events    int
	notBefore time.Time
	failures  int
}

// idle is how long a job rests that found nothing to do. Any change to its task ends the rest.
const idle = time.Second

// review asks the worker what it owes for a task, and starts what is not under way.
// The follower's lock is held.
func (s *Shard) review(key event.Key, now time.Time) {
	if !s.serving {
		return
	}
	t, a := s.f.state.Tasks[key], s.agendas[key]
	var wake time.Time
	if s.owed = s.owed[:0]; t != nil {
		s.owed, wake = s.worker.Owed(t, now, s.owed)
	}
	if a == nil {
		if len(s.owed) == 0 && wake.IsZero() {
			return
		}
		a = s.agenda(key)
	}
	a.slots = slices.DeleteFunc(a.slots, func(sl *slot) bool { return !sl.busy && !slices.Contains(s.owed, sl.name) })
	stopping := t == nil || t.Stop != nil
	for _, sl := range a.slots {
		if stopping && !a.stopping && sl.cancel != nil {
			sl.cancel()
		}
	}
	a.stopping = stopping
	for _, name := range s.owed {
		switch sl := a.slot(name); {
		case sl.busy:
		case sl.events == t.Events && now.Before(sl.notBefore):
			if wake.IsZero() || sl.notBefore.Before(wake) {
				wake = sl.notBefore
			}
		default:
			sl.busy = true
			s.running.Add(1)
			s.pool.run(key.Tenant, func() { s.do(key, sl) })
		}
	}
	a.setTimer(s, key, wake)
	if len(a.slots) == 0 && wake.IsZero() {
		delete(s.agendas, key)
	}
}

func (s *Shard) agenda(key event.Key) *agenda {
	a := s.agendas[key]
	if a == nil {
		a = &agenda{}
		s.agendas[key] = a
	}
	return a
}

func (a *agenda) slot(name string) *slot {
	for _, sl := range a.slots {
		if sl.name == name {
			return sl
		}
	}
	a.slots = append(a.slots, &slot{name: name})
	return a.slots[len(a.slots)-1]
}

func (a *agenda) setTimer(s *Shard, key event.Key, wake time.Time) {
	if wake.Equal(a.wake) {
		return
	}
	if a.timer != nil {
		a.timer.Stop()
	}
	if a.timer, a.wake = nil, wake; wake.IsZero() {
		return
	}
	a.timer = time.AfterFunc(time.Until(wake), func() {
		s.f.mu.Lock()
		defer s.f.mu.Unlock()
		a.wake = time.Time{}
		s.review(key, time.Now())
	})
}

func (s *Shard) do(key event.Key, sl *slot) {
	defer s.running.Done()
	ctx, cancel := context.WithCancel(s.working)
	defer cancel()

	// The job may have waited for its turn, so it is asked for again.
	var t *task.Task
	s.f.mu.Lock()
	if live := s.f.state.Tasks[key]; live != nil && s.serving && ctx.Err() == nil {
		if s.owed, _ = s.worker.Owed(live, time.Now(), s.owed[:0]); slices.Contains(s.owed, sl.name) {
			t, sl.events, sl.cancel = live.Clone(), live.Events, cancel
		}
	}
	s.f.mu.Unlock()

	var rest time.Duration
	if t != nil {
		rest = s.attempt(ctx, Job{s, sl.name, t}, sl)
	}
	s.release(key, sl, rest)
}

// attempt does a job, and returns how long it is to rest if its task has not changed.
func (s *Shard) attempt(ctx context.Context, job Job, sl *slot) time.Duration {
	err := func() (err error) {
		// One task's fault must not stall the others.
		defer func() {
			if r := recover(); r != nil {
				err = fmt.Errorf("panic: %v\n%s", r, debug.Stack())
			}
		}()
		return s.worker.Do(ctx, job)
	}()
	if later, ok := errors.AsType[Later](err); ok {
		return time.Duration(later)
	}
	if err == nil {
		sl.failures = 0
		return idle
	}
	if ctx.Err() == nil {
		jobFailures.WithLabelValues(string(s.conn.cred.Service)).Inc()
	}
	if sl.failures++; ctx.Err() == nil && sl.failures%60 == 3 {
		s.conn.Logger().Warn("a job keeps failing, and will be done again", "tenant", job.Task.Tenant, "task", job.Task.Task, "error", err)
	}
	return backoff(sl.failures)
}

func (s *Shard) release(key event.Key, sl *slot, rest time.Duration) {
	now := time.Now()
	s.f.mu.Lock()
	defer s.f.mu.Unlock()
	sl.busy, sl.cancel, sl.notBefore = false, nil, now.Add(rest)
	if sl.freed != nil {
		close(sl.freed)
		sl.freed = nil
	}
	s.review(key, now)
}

// Exclusively runs do while no job of that name runs for the task. It is given nil for a task that is not in memory.
func (s *Shard) Exclusively(ctx context.Context, key event.Key, name string, do func(*task.Task) error) error {
	for {
		s.f.mu.Lock()
		if !s.serving {
			s.f.mu.Unlock()
			return ErrFenced
		}
		sl := s.agenda(key).slot(name)
		if !sl.busy {
			sl.busy = true
			s.running.Add(1)
			t := s.f.state.Tasks[key]
			if t != nil {
				t = t.Clone()
			}
			s.f.mu.Unlock()
			defer s.running.Done()
			defer s.release(key, sl, 0)
			return do(t)
		}
		if sl.freed == nil {
			sl.freed = make(chan struct{})
		}
		freed := sl.freed
		s.f.mu.Unlock()
		select {
		case <-freed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
