package bus

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/rein-harness/rein/internal/api"
)

// DefaultMaxLogBytes is the size of the log at which new tasks are refused, unless set.
const DefaultMaxLogBytes = 16 << 30

// reservedBytes of the disk are left for the tasks that are open.
const reservedBytes = 256 << 20

// room remembers the last look at the storage.
type room struct {
	mu      sync.Mutex
	looked  time.Time
	warned  time.Time
	refusal error
	// tight is set from half of the log's limit on.
	tight atomic.Bool
}

// Room returns a problem if there is no room for a new task. The streams have no limit of their own,
// which would drop history or block the tasks that are open.
func (c *Conn) Room(ctx context.Context) error {
	c.room.mu.Lock()
	refusal, stale := c.room.refusal, time.Since(c.room.looked) > 250*time.Millisecond
	if stale {
		c.room.looked = time.Now()
	}
	c.room.mu.Unlock()
	if !stale {
		return refusal
	}
	refusal, warning := c.measure(ctx)
	c.room.mu.Lock()
	defer c.room.mu.Unlock()
	c.room.refusal = refusal
	if warning != "" && time.Since(c.room.warned) > time.Minute {
		c.room.warned = time.Now()
		c.Logger().Warn(warning)
	}
	return refusal
}

func (c *Conn) measure(ctx context.Context) (refusal error, warning string) { //nolint:revive,staticcheck // the refusal is a result, not a failure
	if c.opts.FreeBytes != nil {
		if free, err := c.opts.FreeBytes(); err == nil && free < 4*reservedBytes {
			warning = "the disk under the log has " + humanize.IBytes(free) + " free, and new tasks are refused below " + humanize.IBytes(reservedBytes)
			if free < reservedBytes {
				return api.StorageFull.Errorf("The disk is full: %s. Tasks already accepted go on.", warning), warning
			}
		}
	}
	used, err := c.logBytes(ctx)
	if err != nil {
		return nil, warning //nolint:nilerr // if JetStream is really away, the task's own write says so
	}
	c.room.tight.Store(used >= c.opts.MaxLogBytes/2)
	if limit := c.opts.MaxLogBytes; used >= limit/2 {
		warning = "the log holds " + humanize.IBytes(used) + ", and new tasks are refused at " + humanize.IBytes(limit) + " (--max-log-bytes); it is trimmed as ClickHouse takes its events"
		if used >= limit {
			return api.StorageFull.Errorf("The log is full: %s. Tasks already accepted go on.", warning), warning
		}
	}
	return nil, warning
}

// logBytes is the size of the log and its large payloads.
func (c *Conn) logBytes(ctx context.Context) (used uint64, _ error) {
	for _, name := range []string{logStream, blobStream} {
		stream, err := c.fresh(ctx, name)
		if err != nil {
			return 0, err
		}
		used += stream.CachedInfo().State.Bytes
	}
	return used, nil
}

// halted returns a problem while the embedded server is stopped for want of room, and otherwise nil.
func (c *Conn) halted() error {
	if c.opts.Halted == nil || !c.opts.Halted() {
		return nil
	}
	return api.StorageFull.Errorf("The disk is full, so Rein has paused. Tasks already accepted go on once there is room.")
}
