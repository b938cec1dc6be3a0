package bus

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/pack"
	"github.com/rein-harness/rein/internal/task"
	"github.com/rein-harness/rein/internal/wait"
)

// Worker is a service that acts on tasks. Retry and restart are one path: whenever a task changes,
// a job ends or a partition is taken over, it is asked what it owes.
type Worker interface {
	// Owed appends the names of the jobs that are owed now, and says when to ask again if nothing
	// changes. It runs inside the fold, so it must be quick and pure.
	Owed(t *task.Task, now time.Time, jobs []string) ([]string, time.Time)
	// Do does one job, while others run. ctx ends when the task is asked to stop, or the partition
	// is given up. A job that fails is done again later, if it is still owed.
	Do(ctx context.Context, job Job) error
}

// Job is one piece of owed work. No two of one task and name run at once.
type Job struct {
	*Shard
	Name string
	// Task is the state when the job began.
	Task *task.Task
}

// Later asks for a job to be done again after a pause. It is no failure, and holds no goroutine.
type Later time.Duration

func (l Later) Error() string { return "try again in " + time.Duration(l).String() }

// Shard is one service's ownership of one partition, for one epoch.
type Shard struct {
	conn      *Conn
	f         *follower
	partition int
	worker    Worker
	pool      *pool
	// owned ends when the shard is fenced or given up, and working a little before that.
	owned, working context.Context
	fence          context.CancelCauseFunc
	// since is the sequence of the pack that opened the epoch.
	since uint64

	// The writer's own.
	epoch, expect uint64
	head          pack.Head

	queueMu sync.Mutex
	queue   []*batch
	queued  chan struct{}

	// Guarded by the follower's lock.
	serving  bool
	unfolded map[event.Hash]*batch
	agendas  map[event.Key]*agenda
	owed     []string

	running sync.WaitGroup
	claims  sync.Map // event.Key to the revision of its index entry
}

// Partition returns the partition's number.
func (s *Shard) Partition() int { return s.partition }

// Owned returns a context that ends when this replica no longer owns the partition.
func (s *Shard) Owned() context.Context { return s.owned }

// Inherited reports whether the log held seq before this replica took over, so that another may have acted on it.
func (s *Shard) Inherited(seq uint64) bool { return seq < s.since }

// Sole reports whether every earlier owner has surely stopped.
func (s *Shard) Sole() bool { return s.conn.opts.Sole }

// Current returns a task as the fold has it now, or nil.
func (s *Shard) Current(key event.Key) (t *task.Task) {
	s.Read(func(p *task.Partition) {
		if t = p.Tasks[key]; t != nil {
			t = t.Clone()
		}
	})
	return t
}

// Read lets look see the fold, which waits for it.
func (s *Shard) Read(look func(*task.Partition)) {
	s.f.mu.Lock()
	defer s.f.mu.Unlock()
	look(s.f.state)
}

// Duties are a service's part in a partition that it owns.
type Duties struct {
	Worker Worker
	// Concurrency bounds the jobs that this replica runs at once.
	Concurrency int
	// Beside, if set, runs for as long as the partition is served.
	Beside func(ctx context.Context, s *Shard)
}

// Serve takes this replica's share of the partitions and does what is owed in them.
// When ctx ends it lets work in flight finish, hands the partitions over, and returns.
func (c *Conn) Serve(ctx context.Context, duties Duties) error {
	workers := newPool(duties.Concurrency)
	return c.share(ctx, func(lease context.Context, partition int) error {
		return c.own(ctx, lease, partition, duties, workers)
	})
}

// grace is how long work that is safe to repeat may still run once its partition is to be handed over.
const grace = 2 * time.Second

func (c *Conn) own(process, lease context.Context, partition int, duties Duties, workers *pool) error {
	f, release := c.follow(partition)
	defer release()
	s := &Shard{
		conn: c, f: f, partition: partition, worker: duties.Worker, pool: workers,
		queued: make(chan struct{}, 1), unfolded: map[event.Hash]*batch{}, agendas: map[event.Key]*agenda{},
	}
	s.owned, s.fence = context.WithCancelCause(context.Background())
	var stopWork context.CancelFunc
	s.working, stopWork = context.WithCancel(s.owned)
	defer stopWork()
	defer s.leave()

	abandon := context.AfterFunc(lease, func() { s.fence(lease.Err()) })
	err := s.acquire()
	if abandon(); err != nil {
		return err
	}
	go s.write()
	ownedPartitions.WithLabelValues(string(c.cred.Service)).Inc()
	defer ownedPartitions.WithLabelValues(string(c.cred.Service)).Dec()
	s.serve(true)

	serving, stopServing := context.WithCancel(s.owned)
	defer stopServing()
	defer context.AfterFunc(lease, stopServing)()
	if duties.Beside != nil {
		s.running.Go(func() { duties.Beside(serving, s) })
	}
	if c.cred.Service == event.Gatekeeper {
		s.running.Go(func() { s.keepHouse(serving) })
	}
	<-serving.Done()

	// A write that has been sent outlives stopWork, so that a handover does not lose its outcome.
	s.serve(false)
	defer time.AfterFunc(grace, stopWork).Stop()
	defer context.AfterFunc(process, func() {
		if wait.For(s.owned, c.opts.Drain) == nil {
			s.fence(errors.New("the time to drain has run out"))
		}
	})()
	s.running.Wait()
	if s.owned.Err() == nil && c.cred.Service == event.Gatekeeper {
		last, cancel := context.WithTimeout(s.owned, requestTimeout)
		defer cancel()
		_, err = s.snapshot(last)
	}
	return errors.Join(context.Cause(s.owned), err)
}

func (s *Shard) serve(on bool) {
	s.f.mu.Lock()
	defer s.f.mu.Unlock()
	if s.serving = on; on {
		now := time.Now()
		for key := range s.f.state.Tasks {
			s.review(key, now)
		}
	}
}

func (s *Shard) leave() {
	s.fence(context.Canceled)
	s.f.mu.Lock()
	defer s.f.mu.Unlock()
	s.f.shards = slices.DeleteFunc(s.f.shards, func(other *Shard) bool { return other == s })
	for _, a := range s.agendas {
		a.setTimer(s, event.Key{}, time.Time{})
	}
}
