package bus

import (
	"context"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/rein-harness/rein/internal/pack"
)

// The tests that need a server are in package bus_test, since the broker imports this one.

// JetStream lets a test do by hand what the service's login may do.
func (c *Conn) JetStream() jetstream.JetStream { return c.js }

// Stored returns the messages that the log holds, with the pack of each that is one.
func (c *Conn) Stored(ctx context.Context) (commits []pack.Commit, _ error) {
	for seq := uint64(1); ; {
		msg, err := c.next(ctx, logStream, partitionFilter(0), seq)
		if msg == nil {
			return commits, err
		}
		commit, _ := c.open(ctx, 0, logMessage{msg.Sequence, msg.Subject, msg.Header, msg.Data})
		commits, seq = append(commits, pack.Commit{Pack: commit.Pack, Seq: msg.Sequence}), msg.Sequence+1
	}
}

// SnapshotSeq returns where the stored snapshot stands.
func (c *Conn) SnapshotSeq(ctx context.Context) (uint64, error) {
	snap, err := c.loadSnapshot(ctx, 0)
	return snap.Seq, err
}

// Hold keeps a table's writes queued until n have gathered, so that they make one group.
func (c *Conn) Hold(shelf *Shelf, n int) (gathered func() bool, release func()) {
	g := &group{conn: c, running: true}
	c.commits.Store(shelf, g)
	return func() bool {
		g.mu.Lock()
		defer g.mu.Unlock()
		return len(g.queue) == n
	}, func() { go g.run() }
}

// ShrinkIndex makes the index of a new log remember only n tasks. The test must not be parallel.
func ShrinkIndex(t *testing.T, n int64) {
	taskIndex.maxKeys = n
	t.Cleanup(func() { taskIndex.maxKeys = RememberedTasks })
}
