package bus

import (
	"context"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/rein-harness/rein/internal/event"
)

// A stream flushes once for each message, or once for an atomic batch, which has a fixed cost of several flushes.
const (
	minBatch      = 5
	maxBatch      = 500
	maxBatchBytes = 4 << 20
)

// A table that gives way rests after a batch for a multiple of what that took, so that under load its
// flushes leave the disk to the log. A system with little to do makes no batches, and pays no delay.
const (
	restFactor = 3
	maxRest    = 25 * time.Millisecond
)

// group commits a table's writes together: whatever queued during one commit is the next.
type group struct {
	conn     *Conn
	givesWay bool
	mu       sync.Mutex
	queue    []*write
	running  bool
}

type write struct {
	msg      *nats.Msg
	revision uint64
	done     chan error
}

func (c *Conn) group(shelf *Shelf) *group {
	g, ok := c.commits.Load(shelf)
	if !ok {
		g, _ = c.commits.LoadOrStore(shelf, &group{conn: c, givesWay: shelf.givesWay})
	}
	return g.(*group)
}

func (g *group) commit(ctx context.Context, msg *nats.Msg) (uint64, error) {
	w := &write{msg: msg, done: make(chan error, 1)}
	g.mu.Lock()
	g.queue = append(g.queue, w)
	if !g.running {
		g.running = true
		go g.run()
	}
	g.mu.Unlock()
	select {
	case err := <-w.done:
		if isConflict(err) {
			err = ErrConflict
		}
		return w.revision, err
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}

func (g *group) run() {
	for writes := g.take(); len(writes) > 0; writes = g.take() {
		if len(writes) >= minBatch {
			began := time.Now()
			last, err := g.batch(writes)
			// One conflict refuses a whole batch. Sent singly, only the write that caused it fails.
			if !isConflict(err) {
				for i, w := range writes {
					w.revision = last - uint64(len(writes)-1-i) //nolint:gosec // i is an index of writes
					w.done <- err
				}
				if g.givesWay {
					time.Sleep(min(restFactor*time.Since(began), maxRest))
				}
				continue
			}
		}
		var wg sync.WaitGroup
		for _, w := range writes {
			wg.Go(func() {
				var err error
				w.revision, err = g.conn.publish(context.Background(), w.msg)
				w.done <- err
			})
		}
		wg.Wait()
	}
}

func (g *group) take() []*write {
	g.mu.Lock()
	defer g.mu.Unlock()
	n, size := 0, 0
	for ; n < min(len(g.queue), maxBatch) && size < maxBatchBytes; n++ {
		size += len(g.queue[n].msg.Data)
	}
	writes := g.queue[:n:n]
	if g.queue = g.queue[n:]; n == 0 {
		g.queue, g.running = nil, false
	}
	return writes
}

// batch stores writes atomically, and returns the sequence of the last.
func (g *group) batch(writes []*write) (uint64, error) {
	id := []string{event.NewID("")}
	part := func(i int) *nats.Msg {
		header := nats.Header{"Nats-Batch-Id": id, "Nats-Batch-Sequence": {strconv.Itoa(i + 1)}}
		for name, values := range writes[i].msg.Header {
			header[name] = values
		}
		return &nats.Msg{Subject: writes[i].msg.Subject, Data: writes[i].msg.Data, Header: header}
	}
	for i := range len(writes) - 1 {
		if err := g.conn.nc.PublishMsg(part(i)); err != nil {
			return 0, err
		}
	}
	commit := part(len(writes) - 1)
	commit.Header["Nats-Batch-Commit"] = []string{"1"}
	return g.conn.publish(context.Background(), commit)
}
