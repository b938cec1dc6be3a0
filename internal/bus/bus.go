// Package bus is all that Rein knows of NATS: the log, the tables beside it, and the edges.
// A service sees tasks in and events out.
package bus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/keys"
	"github.com/rein-harness/rein/internal/task"
	"github.com/rein-harness/rein/internal/wait"
)

// requestTimeout bounds one request to JetStream. A request that times out is asked again.
const requestTimeout = 2 * time.Second

// Options say how to reach NATS, and as whom. Zero values take the defaults.
type Options struct {
	URL  string
	NATS []nats.Option
	// Credentials holds one entry for each service in this process.
	Credentials []keys.Credential
	Log         *slog.Logger

	// Patient waits for a server that cannot be reached at the start, in place of failing.
	Patient bool
	// Sole says that a lock proves this to be the only process that has the log.
	Sole bool
	// Partitions and Replicas apply when the streams are made.
	Partitions, Replicas int
	// MaxLogBytes is the size of the log at which new tasks are refused.
	MaxLogBytes uint64
	// FreeBytes reports the room on the disk under the log, where this process can see it.
	FreeBytes func() (uint64, error)
	// Halted reports whether the server is stopped until that disk has room again.
	Halted func() bool
	// KeepBytes is the size below which the log is not trimmed.
	KeepBytes uint64
	// SnapshotBytes is how much of a partition's log may follow its snapshot.
	SnapshotBytes int
	// Drain is how long a write in flight may delay a shutdown.
	Drain time.Duration
	// Witness, if set, is shown each event that this process appends, with its task before and after.
	// It runs inside the fold, so it must be quick, and keep neither task.
	Witness func(e *event.Event, before, after *task.Task)
}

// Bus is one process's link to the log. Its services share one reader for each partition.
type Bus struct {
	opts       Options
	log        *slog.Logger
	conns      map[event.Service]*Conn
	reader     *Conn
	verifier   *keys.Verifier
	opened     packCache
	id         string
	partitions int
	// threads holds what came before each recent task in its conversation.
	threads *lru.Cache[sitting, task.Conversation]

	mu        sync.Mutex
	followers map[int]*follower
}

// Conn is the bus as one service may use it.
type Conn struct {
	*Bus
	cred keys.Credential
	nc   *nats.Conn
	js   jetstream.JetStream
	// commits holds the group commit of each table's stream.
	commits sync.Map
	handles sync.Map
	// held has the partitions that are this replica's to serve.
	held   sync.Map
	merges merges
	room   room
	calls  switchboard
	// unguarded marks a server without Rein's accounts, which does not say who a client is.
	unguarded bool
}

// Open connects each service. It makes the streams if it has the gatekeeper's credential,
// and otherwise waits for them.
func Open(ctx context.Context, opts Options) (*Bus, error) {
	opts.MaxLogBytes = cmp.Or(opts.MaxLogBytes, DefaultMaxLogBytes)
	opts.KeepBytes = cmp.Or(opts.KeepBytes, min(256<<20, opts.MaxLogBytes/4))
	opts.SnapshotBytes = cmp.Or(opts.SnapshotBytes, int(min(32<<20, opts.MaxLogBytes/16)))
	opts.Drain = cmp.Or(opts.Drain, 25*time.Second)
	b := &Bus{
		opts: opts, log: cmp.Or(opts.Log, slog.Default()), conns: map[event.Service]*Conn{},
		verifier: keys.NewVerifier(opts.Credentials[0].Root), followers: map[int]*follower{},
	}
	b.threads, _ = lru.New[sitting, task.Conversation](cachedConversations) // fails only for a size below 1
	for _, cred := range opts.Credentials {
		c, err := b.join(ctx, cred)
		if err != nil {
			b.Close()
			return nil, fmt.Errorf("connect the %s to NATS: %w", cred.Service, err)
		}
		b.conns[cred.Service] = c
	}
	b.reader = cmp.Or(b.conns[event.Gatekeeper], b.conns[opts.Credentials[0].Service])
	if err := b.reader.prepare(ctx); err != nil {
		b.Close()
		return nil, err
	}
	return b, nil
}

// As returns a service's connection, or nil if the process lacks its credential.
func (b *Bus) As(service event.Service) *Conn { return b.conns[service] }

// Close disconnects. The services must have stopped.
func (b *Bus) Close() {
	for _, c := range b.conns {
		c.nc.Close()
	}
}

// Ready returns nil while every connection is up.
func (b *Bus) Ready() error {
	for service, c := range b.conns {
		if !c.nc.IsConnected() {
			return fmt.Errorf("the %s is not connected to NATS", service)
		}
	}
	return nil
}

// LogID names this log. Sequences start again in a new one.
func (b *Bus) LogID() string { return b.id }

// Logger returns the service's logger.
func (c *Conn) Logger() *slog.Logger { return c.log.With("service", c.cred.Service) }

// backoff is the pause after a number of failures running.
func backoff(failures int) time.Duration {
	return min(10*time.Millisecond<<min(failures, 8), time.Second)
}

// Persist calls try until it succeeds or ctx ends.
func (c *Conn) Persist(ctx context.Context, what string, try func() error) error {
	for failures := 0; ; failures++ {
		err := try()
		if err == nil {
			return nil
		}
		// A leader election is over before this is worth a line, and an outage gets one a minute.
		if failures%60 == 7 && ctx.Err() == nil {
			c.Logger().Warn("still trying to "+what, "error", err)
		}
		if wait.For(ctx, backoff(failures)) != nil {
			return fmt.Errorf("%s: %w", what, errors.Join(ctx.Err(), err))
		}
	}
}
