package task

import (
	"fmt"
	"maps"
	"slices"

	"github.com/rein-harness/rein/internal/event"
)

// recentTasks is how many ended tasks a partition keeps listing, at the least.
const recentTasks = 1000

// Thread identifies a conversation, which belongs to a principal.
type Thread struct{ Tenant, User, Conversation string }

// Thread returns the task's conversation. Its name is empty for a task that stands alone.
func (t *Task) Thread() Thread { return Thread{t.Tenant, t.User, t.Conversation} }

// Partition is the fold of one partition of the log: the tasks that are in memory.
type Partition struct {
	Tasks map[event.Key]*Task
	// Recent lists tasks that have left memory, oldest first.
	Recent []Summary
	Trips  Trips

	// The rest follows from Tasks, except the order of each queue.
	queues  map[Thread][]*Task
	holds   map[string]*Task
	running map[string]int
}

// NewPartition returns the fold of an empty log.
func NewPartition() *Partition {
	return &Partition{Tasks: map[event.Key]*Task{}, Trips: Trips{}, queues: map[Thread][]*Task{}, holds: map[string]*Task{}, running: map[string]int{}}
}

// Queue counts the tasks of a conversation that are in memory.
func (p *Partition) Queue(thread Thread) int { return len(p.queues[thread]) }

// Queued lists the tasks of a conversation that are in memory, in their order.
func (p *Partition) Queued(thread Thread) (keys []event.Key) {
	for _, t := range p.queues[thread] {
		keys = append(keys, t.Key())
	}
	return keys
}

// Running counts a tenant's running tasks.
func (p *Partition) Running(tenant string) int { return p.running[tenant] }

// Busy reports whether any task is running.
func (p *Partition) Busy() bool { return len(p.running) > 0 }

// Holder returns the task in memory that has or had that hold, or nil.
func (p *Partition) Holder(approval string) *Task { return p.holds[approval] }

// Apply folds one event, which the log holds at seq. It appends the tasks that changed to changed.
func (p *Partition) Apply(e *event.Event, seq uint64, changed []*Task) []*Task {
	t := p.Tasks[e.Key()]
	switch d := e.Data.(type) {
	case nil:
		return changed
	case *event.Checkpoint:
		return p.checkpoint(e, d, changed)
	case *event.Tripped, *event.Reset:
		return p.trip(e, changed)
	case *event.Admitted:
		if t != nil {
			return changed
		}
		t = Admit(e, d)
		changed = p.enter(t, e, changed)
	case *event.Restored:
		stored, err := Restore(d)
		if err != nil || stored.Key() != e.Key() {
			return changed
		}
		if t == nil {
			t = stored
			changed = p.enter(t, e, changed)
		} else if t.Parked {
			t.Turns, t.Done, t.Parked = stored.Turns, stored.Done, false
		}
		t.Restores++
	}
	if t == nil {
		return changed
	}
	p.count(t, -1)
	t.Apply(e, seq)
	p.count(t, +1)
	if d, ok := e.Data.(*event.Decided); ok && d.Approval != "" {
		t.Holds = append(t.Holds, d.Approval)
		p.holds[d.Approval] = t
	}
	if n := len(changed); n > 0 && changed[n-1] == t {
		return changed
	}
	return append(changed, t)
}

func (p *Partition) count(t *Task, n int) {
	if t.Status != event.Running {
		return
	}
	if p.running[t.Tenant] += n; p.running[t.Tenant] == 0 {
		delete(p.running, t.Tenant)
	}
}

// enter brings a task into memory, behind those of its conversation.
func (p *Partition) enter(t *Task, e *event.Event, changed []*Task) []*Task {
	queue := p.queues[t.Thread()]
	if t.Queued = len(queue) > 0; t.Queued {
		t.pause(e.Time)
		// A session would otherwise keep it waiting until it had been idle long enough.
		if ahead := queue[len(queue)-1]; ahead.Outside == event.Session {
			ahead.Followed, changed = true, append(changed, ahead)
		}
	}
	p.add(t)
	return changed
}

func (p *Partition) add(t *Task) {
	p.Tasks[t.Key()], t.Trips = t, p.Trips.On(t.Scope)
	p.count(t, +1)
	for _, id := range t.Holds {
		p.holds[id] = t
	}
	if t.Conversation != "" {
		p.queues[t.Thread()] = append(p.queues[t.Thread()], t)
	}
}

func (p *Partition) checkpoint(e *event.Event, d *event.Checkpoint, changed []*Task) []*Task {
	t := p.Tasks[d.Key]
	switch {
	case t == nil || t.Events != d.Events || t.End == nil && t.Status != event.Held:
		return changed
	case t.End == nil:
		t.Turns, t.Done, t.Parked = nil, nil, true
		return append(changed, t)
	}
	delete(p.Tasks, d.Key)
	p.count(t, -1)
	for _, id := range t.Holds {
		delete(p.holds, id)
	}
	if len(p.Recent) >= 2*recentTasks {
		p.Recent = slices.Clone(p.Recent[recentTasks:])
	}
	p.Recent = append(p.Recent, t.Summary())
	changed = append(changed, t)

	queue := slices.DeleteFunc(p.queues[t.Thread()], func(other *Task) bool { return other == t })
	if len(queue) == 0 {
		delete(p.queues, t.Thread())
		return changed
	}
	p.queues[t.Thread()] = queue
	if next := queue[0]; next.Queued {
		if next.Queued = false; next.End == nil {
			p.count(next, -1)
			next.run(e.Time)
			p.count(next, +1)
		}
		changed = append(changed, next)
	}
	return changed
}

// Snapshot is the stored form of a partition.
type Snapshot struct {
	Fold int `json:"fold"`
	// Tasks holds each conversation's tasks in their order.
	Tasks  []*Task   `json:"tasks"`
	Recent []Summary `json:"recent"`
	Trips  Trips     `json:"trips,omitempty"`
}

// Snapshot returns a copy that the fold will not change.
func (p *Partition) Snapshot() Snapshot {
	s := Snapshot{Fold: FoldVersion, Recent: slices.Clip(p.Recent), Trips: maps.Clone(p.Trips)}
	for _, t := range p.Tasks {
		if t.Conversation == "" {
			s.Tasks = append(s.Tasks, t.Clone())
		}
	}
	for _, queue := range p.queues {
		for _, t := range queue {
			s.Tasks = append(s.Tasks, t.Clone())
		}
	}
	return s
}

// Partition returns the fold that the snapshot stands for.
func (s Snapshot) Partition() (*Partition, error) {
	if s.Fold != FoldVersion {
		return nil, fmt.Errorf("the snapshot has fold version %d, and this version of Rein reads %d", s.Fold, FoldVersion)
	}
	p := NewPartition()
	p.Recent = s.Recent
	maps.Copy(p.Trips, s.Trips)
	for _, t := range s.Tasks {
		p.add(t)
	}
	return p, nil
}
