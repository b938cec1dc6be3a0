package bus

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/pack"
	"github.com/rein-harness/rein/internal/task"
)

// follower folds one partition, for every service in the process.
type follower struct {
	conn      *Conn
	partition int
	users     int // guarded by the bus's lock
	stop      func()
	// reached is seq, for one who must not wait for the lock.
	reached atomic.Uint64

	// mu guards all below, and each shard's jobs.
	mu    sync.Mutex
	state *task.Partition // nil until the snapshot is loaded
	chain pack.Chain
	seq   uint64
	// time is that of the latest event, and bytes counts what has been folded.
	time     time.Time
	bytes    int
	moved    chan struct{}
	shards   []*Shard
	watchers map[event.Key][]*watcher
	changed  []*task.Task
}

// watcher is told when a task changes, until it has seen enough. It is given nil when the fold is reloaded.
type watcher struct {
	enough func(*task.Task) bool
	done   chan struct{}
}

// follow returns the partition's follower, and a function to call when it is no longer needed.
func (b *Bus) follow(partition int) (*follower, func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	f := b.followers[partition]
	if f == nil {
		ctx, cancel := context.WithCancel(context.Background())
		f = &follower{conn: b.reader, partition: partition, stop: cancel, watchers: map[event.Key][]*watcher{}}
		b.followers[partition] = f
		go f.run(ctx)
	}
	f.users++
	return f, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		if f.users--; f.users == 0 {
			delete(b.followers, partition)
			f.stop()
		}
	}
}

func (f *follower) run(ctx context.Context) {
	for ctx.Err() == nil {
		before := f.position()
		_ = f.conn.Persist(ctx, "read the log", func() error {
			if f.state == nil {
				if _, err := f.reload(ctx); err != nil {
					return err
				}
			}
			err := f.conn.read(ctx, f.partition, f.position(), func(m logMessage) error { return f.fold(ctx, m) })
			if f.position() > before {
				return nil // it worked for a while, so the backoff starts again
			}
			return err
		})
	}
}

func (f *follower) position() uint64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.seq
}

var errReloaded = errors.New("the log was trimmed past this reader, which goes on from the snapshot")

// reload replaces the fold with the snapshot, if that is further on.
func (f *follower) reload(ctx context.Context) (bool, error) {
	snap, err := f.conn.loadSnapshot(ctx, f.partition)
	if err != nil {
		return false, err
	}
	state, err := snap.State.Partition()
	if err != nil {
		return false, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.state != nil && snap.Seq <= f.seq {
		return false, nil
	}
	f.state, f.chain, f.time = state, snap.Chain, snap.Time
	for _, s := range f.shards {
		s.fence(errReloaded)
	}
	for key := range f.watchers {
		f.tell(key, nil)
	}
	f.advance(snap.Seq)
	return true, nil
}

// offer folds a pack that this process has just stored, without waiting for the server to send it
// back. That is safe only if it is the very next message of the stream.
func (f *follower) offer(commit pack.Commit, size int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if commit.Seq == f.seq+1 {
		_ = f.apply(commit, size) // the reader deals with a pack that does not fit
	}
}

func (f *follower) fold(ctx context.Context, m logMessage) error {
	if m.seq <= f.position() {
		return nil
	}
	commit, err := f.conn.open(ctx, f.partition, m)
	if _, invalid := errors.AsType[invalidPack](err); err != nil && !invalid {
		return err
	}
	if err == nil {
		f.mu.Lock()
		if m.seq > f.seq {
			err = f.apply(commit, len(m.body))
		}
		if f.mu.Unlock(); err == nil {
			return nil
		}
	}
	if errors.Is(err, pack.ErrGap) || errors.Is(err, ErrNoBlob) {
		if reloaded, err := f.reload(ctx); err != nil {
			return err
		} else if reloaded {
			return errReloaded
		}
	}
	setAside.WithLabelValues("log").Inc()
	f.conn.log.Warn("stepping over a message that is not a valid pack", "subject", m.subject, "seq", m.seq, "reason", err)
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, s := range f.shards {
		if commit.Pack != nil && s.unfolded[commit.Hash] != nil {
			s.fence(err)
		}
	}
	f.advance(m.seq)
	return nil
}

// apply folds a pack, and has each service look at the tasks that it changed. The lock is held.
func (f *follower) apply(commit pack.Commit, size int) error {
	if err := f.chain.Extend(commit); err != nil {
		return err
	}
	f.changed = f.changed[:0]
	witnessed := f.conn.opts.Witness != nil && f.wrote(commit)
	for _, e := range commit.Events {
		if e.Data == nil {
			setAside.WithLabelValues("log").Inc()
			f.conn.log.Warn("setting an event aside", "seq", commit.Seq, "service", commit.Service, "reason", e.Problem)
			continue
		}
		var before *task.Task
		if witnessed && f.state.Tasks[e.Key()] != nil {
			before = f.state.Tasks[e.Key()].Clone()
		}
		if f.changed, f.time = f.state.Apply(e, commit.Seq, f.changed), e.Time; before != nil {
			f.conn.opts.Witness(e, before, f.state.Tasks[e.Key()])
		}
	}
	f.bytes += size
	now := time.Now()
	for _, s := range f.shards {
		s.folded(commit)
		for _, t := range f.changed {
			s.review(t.Key(), now)
		}
	}
	for _, t := range f.changed {
		f.tell(t.Key(), t)
	}
	f.advance(commit.Seq)
	return nil
}

// wrote reports whether this process is the pack's writer. Of all that fold a pack, only one is. The lock is held.
func (f *follower) wrote(commit pack.Commit) bool {
	return slices.ContainsFunc(f.shards, func(s *Shard) bool { return s.unfolded[commit.Hash] != nil })
}

func (f *follower) advance(seq uint64) {
	f.seq = seq
	f.reached.Store(seq)
	if f.moved != nil {
		close(f.moved)
		f.moved = nil
	}
}

func (f *follower) tell(key event.Key, t *task.Task) {
	if len(f.watchers[key]) == 0 {
		return
	}
	f.unwatch(key, func(w *watcher) bool {
		enough := w.enough(t)
		if enough {
			close(w.done)
		}
		return enough
	})
}

func (f *follower) unwatch(key event.Key, which func(*watcher) bool) {
	if f.watchers[key] = slices.DeleteFunc(f.watchers[key], which); len(f.watchers[key]) == 0 {
		delete(f.watchers, key)
	}
}

// reach waits until the fold has passed seq.
func (f *follower) reach(ctx context.Context, seq uint64) error {
	for {
		f.mu.Lock()
		if f.state != nil && f.seq >= seq {
			f.mu.Unlock()
			return nil
		}
		if f.moved == nil {
			f.moved = make(chan struct{})
		}
		moved := f.moved
		f.mu.Unlock()
		select {
		case <-moved:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// sync waits until the fold holds all that matches a filter now, and returns the last such sequence.
func (f *follower) sync(ctx context.Context, filter string) (uint64, error) {
	msg, err := f.conn.last(ctx, logStream, filter)
	if err != nil {
		return 0, err
	}
	var seq uint64
	if msg != nil {
		seq = msg.Sequence
	}
	return seq, f.reach(ctx, seq)
}
