package bus

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/pack"
	"github.com/rein-harness/rein/internal/task"
)

// Nothing here is kept up as events pass: it is asked of NATS when somebody wants to know. So it costs
// an action nothing, and does not rest on the word of a reader that may be stuck.

// Backlog is work that is not done yet.
type Backlog struct {
	Count int
	// Oldest is since when it has waited. It is zero if there is none.
	Oldest time.Time
}

// Add counts more work, which has waited since a time.
func (b *Backlog) Add(count int, since time.Time) {
	if b.Count += count; !since.IsZero() && (b.Oldest.IsZero() || since.Before(b.Oldest)) {
		b.Oldest = since
	}
}

// Unread returns what this service has yet to fold, or the auditor to store, of the partitions that it has.
// Only the auditor's has a count, which is of packs. It fails if NATS does not answer.
func (c *Conn) Unread(ctx context.Context) (Backlog, error) {
	if _, err := c.fresh(ctx, logStream); err != nil {
		return Backlog{}, err
	}
	return c.sum(ctx, func(ctx context.Context, partition int) (left Backlog, err error) {
		_, held := c.held.Load(partition)
		if f := c.following(partition); f != nil && (held || c.cred.Service == event.Gateway) {
			left, err = c.after(ctx, partition, f.reached.Load())
		}
		if held && err == nil && c.cred.Service == event.Auditor {
			var unstored Backlog
			unstored, err = c.unaudited(ctx, partition)
			left.Add(unstored.Count, unstored.Oldest)
		}
		return left, err
	})
}

// Unaudited returns the packs of the whole log that ClickHouse lacks, whether or not an auditor runs.
func (c *Conn) Unaudited(ctx context.Context) (Backlog, error) { return c.sum(ctx, c.unaudited) }

func (c *Conn) sum(ctx context.Context, of func(context.Context, int) (Backlog, error)) (total Backlog, err error) {
	var mu sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(16)
	for partition := range c.partitions {
		group.Go(func() error {
			part, err := of(ctx, partition)
			mu.Lock()
			defer mu.Unlock()
			total.Add(part.Count, part.Oldest)
			return err
		})
	}
	err = group.Wait()
	return total, err
}

func (c *Conn) after(ctx context.Context, partition int, seq uint64) (Backlog, error) {
	msg, err := c.next(ctx, logStream, partitionFilter(partition), seq+1)
	if msg == nil {
		return Backlog{}, err
	}
	return Backlog{Oldest: msg.Time}, nil
}

func (c *Conn) unaudited(ctx context.Context, partition int) (Backlog, error) {
	mark, _, err := NewTable[position](c, auditMarks).Get(ctx, strconv.Itoa(partition))
	if err != nil {
		return Backlog{}, err
	}
	left, err := c.after(ctx, partition, mark.Seq)
	if left.Oldest.IsZero() {
		return left, err
	}
	for _, writer := range event.Writers {
		msg, err := c.last(ctx, logStream, pack.Subject(partition, writer))
		if err == nil && msg != nil && msg.Sequence > mark.Seq {
			var last pack.Commit
			if last, err = c.open(ctx, partition, logMessage{msg.Sequence, msg.Subject, msg.Header, msg.Data}); err == nil {
				left.Count += int(last.Number - min(last.Number, mark.Chain[writer].Number)) //nolint:gosec // a count of packs
			}
		}
		if _, invalid := errors.AsType[invalidPack](err); err != nil && !invalid {
			return left, err
		}
	}
	return left, nil
}

// Queued returns what waits in TopicInbox or TopicNotices.
func (c *Conn) Queued(ctx context.Context, topic string) (queued Backlog, _ error) {
	stream, err := c.fresh(ctx, map[string]string{TopicInbox: inboxStream, TopicNotices: outboxStream}[topic])
	if err != nil {
		return queued, err
	}
	if state := stream.CachedInfo().State; state.Msgs > 0 {
		queued.Add(int(state.Msgs), state.FirstTime) //nolint:gosec // a count of messages
	}
	return queued, nil
}

// Storage is how much room the log takes and has.
type Storage struct {
	Used, Limit uint64
	// Free is nil where this process cannot see the disk.
	Free *uint64
}

// Storage returns the room as the gatekeeper judges it.
func (c *Conn) Storage(ctx context.Context) (s Storage, err error) {
	if s.Limit = c.opts.MaxLogBytes; c.opts.FreeBytes != nil {
		if free, err := c.opts.FreeBytes(); err == nil {
			s.Free = &free
		}
	}
	s.Used, err = c.logBytes(ctx)
	return s, err
}

// Folds lets look see each fold of this process, with the services here that serve its partition. The fold waits for it.
func (b *Bus) Folds(look func(partition int, p *task.Partition, serving []event.Service)) {
	b.mu.Lock()
	followers := slices.Collect(maps.Values(b.followers))
	b.mu.Unlock()
	for _, f := range followers {
		f.mu.Lock()
		var serving []event.Service
		for _, s := range f.shards {
			serving = append(serving, s.conn.cred.Service)
		}
		if f.state != nil {
			look(f.partition, f.state, serving)
		}
		f.mu.Unlock()
	}
}
