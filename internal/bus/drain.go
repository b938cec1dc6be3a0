package bus

import (
	"context"
	"errors"
	"maps"
	"strconv"
	"sync"
	"time"

	"github.com/rein-harness/rein/internal/pack"
	"github.com/rein-harness/rein/internal/wait"
)

const (
	// drainEvery spaces inserts, since ClickHouse likes few and large ones.
	drainEvery = 500 * time.Millisecond
	// drainBytes is how much of a partition may wait in memory. The rest waits in the log.
	drainBytes = 24 << 20
	// lastDrain bounds the final flush of a shutdown.
	lastDrain = 3 * time.Second
)

// Sink stores commits of one partition durably. After a crash or an error it is given some again.
type Sink func(ctx context.Context, commits []pack.Commit) error

// Drain passes every valid pack of this replica's partitions to sink, in order, until ctx ends.
// The log is trimmed only below what sink has taken, so while it fails nothing is lost.
func (c *Conn) Drain(ctx context.Context, sink Sink) error {
	return c.share(ctx, func(lease context.Context, partition int) error {
		// Trip wires read running tasks and earlier trips in the fold.
		_, release := c.follow(partition)
		defer release()
		d := &drain{conn: c, partition: partition, sink: sink, marks: NewTable[position](c, auditMarks), filled: make(chan struct{}, 1)}
		d.roomy = sync.NewCond(&d.mu)
		return d.run(lease)
	})
}

type drain struct {
	conn      *Conn
	partition int
	sink      Sink
	marks     Table[position]
	filled    chan struct{}

	mu      sync.Mutex
	roomy   *sync.Cond
	read    position
	commits []pack.Commit
	size    int
}

func (d *drain) run(lease context.Context) error {
	var err error
	if d.read, _, err = d.marks.Get(lease, strconv.Itoa(d.partition)); err != nil {
		return err
	}
	if d.read.Chain == nil {
		d.read.Chain = pack.Chain{}
	}
	stored := d.read.Seq

	// Work goes on for a moment after the lease, so that a clean stop leaves ClickHouse complete.
	ctx, cancel := context.WithCancel(context.WithoutCancel(lease))
	defer cancel()
	defer context.AfterFunc(lease, func() { time.AfterFunc(lastDrain, cancel) })()
	context.AfterFunc(ctx, func() { d.mu.Lock(); d.roomy.Broadcast(); d.mu.Unlock() })
	go func() {
		_ = d.conn.Persist(ctx, "read the log", func() error {
			return d.conn.read(ctx, d.partition, d.read.Seq, func(m logMessage) error { return d.take(ctx, m) })
		})
	}()

	for lease.Err() == nil {
		select {
		case <-d.filled:
			began := time.Now()
			if stored, err = d.flush(ctx); err != nil {
				return err
			}
			if !d.full() {
				_ = wait.For(lease, drainEvery-time.Since(began))
			}
		case <-lease.Done():
		}
	}
	last, err := d.conn.last(ctx, logStream, partitionFilter(d.partition))
	for err == nil && last != nil && stored < last.Sequence {
		select {
		case <-d.filled:
			stored, err = d.flush(ctx)
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	return err
}

func (d *drain) full() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.size >= drainBytes/2
}

func (d *drain) take(ctx context.Context, m logMessage) error {
	commit, err := d.conn.open(ctx, d.partition, m)
	if _, invalid := errors.AsType[invalidPack](err); err != nil && !invalid {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	for d.size >= drainBytes && ctx.Err() == nil {
		d.roomy.Wait()
	}
	if err == nil && d.read.Chain.Extend(commit) == nil {
		d.commits = append(d.commits, commit)
		for _, e := range commit.Events {
			const envelope = 400
			d.size += len(e.Raw) + envelope
			d.read.Time = e.Time
		}
	}
	d.read.Seq = m.seq
	select {
	case d.filled <- struct{}{}:
	default:
	}
	return ctx.Err()
}

// flush stores what has been read, and returns how far that is.
func (d *drain) flush(ctx context.Context) (uint64, error) {
	d.mu.Lock()
	commits, at := d.commits, position{d.read.Seq, d.read.Time, maps.Clone(d.read.Chain)}
	d.commits, d.size = nil, 0
	d.roomy.Broadcast()
	d.mu.Unlock()

	err := d.conn.Persist(ctx, "store events in ClickHouse; they wait in the log", func() error {
		if len(commits) == 0 {
			return nil
		}
		return d.sink(ctx, commits)
	})
	if err != nil {
		return 0, err
	}
	return at.Seq, d.conn.Persist(ctx, "record the auditor's position", func() error {
		_, err := d.marks.Update(ctx, strconv.Itoa(d.partition), func(mark *position, _ bool) bool {
			further := at.Seq > mark.Seq
			*mark = at
			return further
		})
		return err
	})
}

// Audited waits until ClickHouse has all that the log holds now.
func (c *Conn) Audited(ctx context.Context) error {
	for partition := range c.partitions {
		last, err := c.last(ctx, logStream, partitionFilter(partition))
		for err == nil && last != nil {
			var mark position
			if mark, _, err = NewTable[position](c, auditMarks).Get(ctx, strconv.Itoa(partition)); mark.Seq >= last.Sequence {
				break
			}
			if wait.For(ctx, 20*time.Millisecond) != nil {
				err = ctx.Err()
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Anchor returns how far each partition goes, and the heads of its chains as far as ClickHouse has it.
func (c *Conn) Anchor(ctx context.Context) (*pack.Anchor, error) {
	a := &pack.Anchor{Log: c.id}
	for partition := range c.partitions {
		mark, _, err := NewTable[position](c, auditMarks).Get(ctx, strconv.Itoa(partition))
		if err != nil {
			return nil, err
		}
		reach := pack.Reach{Audited: mark.Seq, Chain: mark.Chain, Last: mark.Seq}
		last, err := c.last(ctx, logStream, partitionFilter(partition))
		if err != nil {
			return nil, err
		} else if last != nil {
			reach.Last = max(last.Sequence, mark.Seq)
		}
		a.Partitions = append(a.Partitions, reach)
	}
	return a, nil
}
