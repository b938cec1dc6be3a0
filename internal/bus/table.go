package bus

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/klauspost/compress/s2"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/wait"
)

// Shelf names a table: a stream that holds the last value of each key, with one service as its writer.
type Shelf struct {
	name    string
	writer  event.Service
	readers []event.Service
	maxKeys int64
	maxAge  time.Duration
	// givesWay marks a table that is written for each task, and that no action waits for.
	givesWay bool
}

// RememberedTasks is how many task ids the index holds. Past it, the oldest are forgotten.
const RememberedTasks = 500_000

// The tables.
var (
	Agents        = &Shelf{name: "agents", writer: event.Gateway, readers: event.Services}
	Tokens        = &Shelf{name: "tokens", writer: event.Gateway}
	Passes        = &Shelf{name: "passes", writer: event.Gateway, maxKeys: 500_000, maxAge: 24 * time.Hour}
	Ledger        = &Shelf{name: "ledger", writer: event.Executor}
	Slots         = &Shelf{name: "slots", writer: event.Executor, maxAge: 7 * 24 * time.Hour}
	Counters      = &Shelf{name: "counters", writer: event.Gatekeeper, maxAge: 400 * 24 * time.Hour}
	Conversations = &Shelf{name: "conversations", writer: event.Gatekeeper, readers: []event.Service{event.Planner, event.Executor, event.Sensors}, maxKeys: 500_000, maxAge: 90 * 24 * time.Hour}
	taskIndex     = &Shelf{name: "tasks", writer: event.Gatekeeper, readers: []event.Service{event.Gateway, event.Executor}, maxKeys: RememberedTasks, givesWay: true}
	keptTasks     = &Shelf{name: "kept", writer: event.Gatekeeper, readers: []event.Service{event.Gateway}}
	snapshots     = &Shelf{name: "snapshots", writer: event.Gatekeeper, readers: event.Services}
	auditMarks    = &Shelf{name: "audited", writer: event.Auditor, readers: []event.Service{event.Gatekeeper, event.Gateway}}

	tables = []*Shelf{Agents, Tokens, Passes, Ledger, Slots, Counters, Conversations, taskIndex, keptTasks, snapshots, auditMarks}
)

func (s *Shelf) stream() string            { return "REIN_" + strings.ToUpper(s.name) }
func (s *Shelf) subject(key string) string { return "rein.table." + s.name + "." + key }

// ErrConflict means that a key has changed since the revision that a write expected.
var ErrConflict = errors.New("the key has changed")

// headerBlob stands in for a body that is too large for one message.
const headerBlob = "Rein-Blob"

// Table is a compare-and-set store of values. Keys come from Key.
type Table[T any] struct {
	conn  *Conn
	shelf *Shelf
}

// NewTable opens a table.
func NewTable[T any](c *Conn, shelf *Shelf) Table[T] { return Table[T]{c, shelf} }

// Get returns a key's value and revision. A key that is absent has revision 0.
func (t Table[T]) Get(ctx context.Context, key string) (T, uint64, error) {
	value, msg, err := t.get(ctx, key)
	if msg == nil {
		return value, 0, err
	}
	return value, msg.Sequence, err
}

func (t Table[T]) get(ctx context.Context, key string) (value T, msg *jetstream.RawStreamMsg, err error) {
	if msg, err = t.conn.last(ctx, t.shelf.stream(), t.shelf.subject(key)); msg == nil {
		return value, nil, err
	}
	value, err = t.decode(ctx, msg)
	return value, msg, err
}

func (t Table[T]) decode(ctx context.Context, msg *jetstream.RawStreamMsg) (value T, err error) {
	var raw []byte
	if sum := msg.Header.Get(headerBlob); sum != "" {
		raw, err = t.conn.getBlob(ctx, t.shelf.writer, t.shelf.name, sum)
	} else {
		raw, err = s2.Decode(nil, msg.Data)
	}
	if err != nil {
		return value, fmt.Errorf("read %s: %w", msg.Subject, err)
	}
	if json.Unmarshal(raw, &value) != nil {
		return value, fmt.Errorf("read %s: the value is damaged", msg.Subject)
	}
	return value, nil
}

// Put stores a value if the key is still at that revision, and returns the new one.
// After an error other than ErrConflict, the value may have been stored.
func (t Table[T]) Put(ctx context.Context, key string, value T, revision uint64) (uint64, error) {
	revision, _, err := t.put(ctx, key, value, revision)
	return revision, err
}

func (t Table[T]) put(ctx context.Context, key string, value T, revision uint64) (_ uint64, blob string, err error) {
	raw, err := event.Marshal(value)
	if err != nil {
		return 0, "", err
	}
	msg := &nats.Msg{
		Subject: t.shelf.subject(key), Data: s2.Encode(nil, raw),
		Header: nats.Header{jetstream.ExpectedLastSubjSeqHeader: {strconv.FormatUint(revision, 10)}},
	}
	if len(msg.Data) > chunkBytes {
		if blob, err = t.conn.putBlob(ctx, t.shelf.name, raw); err != nil {
			return 0, "", err
		}
		msg.Data, msg.Header[headerBlob] = nil, []string{blob}
	}
	revision, err = t.conn.group(t.shelf).commit(ctx, msg)
	return revision, blob, err
}

// Update reads a key and stores what change makes of it, again until no other write comes between.
// change reports whether there is anything to store. Update returns the key's revision.
func (t Table[T]) Update(ctx context.Context, key string, change func(value *T, found bool) bool) (uint64, error) {
	for conflicts := 0; ; conflicts++ {
		value, old, err := t.get(ctx, key)
		if err != nil {
			return 0, err
		}
		var revision uint64
		if old != nil {
			revision = old.Sequence
		}
		if !change(&value, old != nil) {
			return revision, nil
		}
		revision, blob, err := t.put(ctx, key, value, revision)
		if err == nil {
			return revision, t.dropBlob(ctx, old, blob)
		}
		if !errors.Is(err, ErrConflict) {
			return 0, err
		}
		if wait.For(ctx, rand.N(backoff(conflicts)/10)) != nil { //nolint:gosec // jitter
			return 0, ctx.Err()
		}
	}
}

// Delete removes a key.
func (t Table[T]) Delete(ctx context.Context, key string) error {
	old, err := t.conn.last(ctx, t.shelf.stream(), t.shelf.subject(key))
	if old == nil {
		return err
	}
	if err := t.conn.purge(ctx, t.shelf.stream(), old.Subject, old.Sequence+1); err != nil {
		return err
	}
	return t.dropBlob(ctx, old, "")
}

func (t Table[T]) dropBlob(ctx context.Context, old *jetstream.RawStreamMsg, keep string) error {
	if old == nil || old.Header.Get(headerBlob) == "" || old.Header.Get(headerBlob) == keep {
		return nil
	}
	return t.conn.purge(ctx, blobStream, blobSubject(t.shelf.writer, t.shelf.name, old.Header.Get(headerBlob), "*"), 0)
}

// After returns the first value written after a revision whose key matches a pattern, and its revision, or 0.
func (t Table[T]) After(ctx context.Context, pattern string, revision uint64) (value T, _ uint64, _ error) {
	msg, err := t.conn.next(ctx, t.shelf.stream(), t.shelf.subject(pattern), revision+1)
	if msg == nil {
		return value, 0, err
	}
	value, err = t.decode(ctx, msg)
	return value, msg.Sequence, err
}

// List returns up to limit values whose keys match a pattern, least recently written first.
func (t Table[T]) List(ctx context.Context, pattern string, limit int) ([]T, error) {
	var values []T
	places := map[string]int{}
	for seq := uint64(1); len(values) < limit; {
		msg, err := t.conn.next(ctx, t.shelf.stream(), t.shelf.subject(pattern), seq)
		if msg == nil {
			return values, err
		}
		value, err := t.decode(ctx, msg)
		if err != nil {
			return nil, err
		}
		// A key that is written during the listing comes up again.
		if i, again := places[msg.Subject]; again {
			values[i] = value
		} else {
			places[msg.Subject], values = len(values), append(values, value)
		}
		seq = msg.Sequence + 1
	}
	return values, nil
}
