package trail

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"sync"
	"time"

	"github.com/ClickHouse/ch-go/proto"
	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/pack"
)

// trustFor is how long a writer relies on its own memory of what is stored.
// After a longer pause, another auditor may have had the partition in between.
const trustFor = 3 * time.Second

// stream is one partition of one log.
type stream struct {
	log       string
	partition int
}

// writer is what a store remembers of a stream. Nothing past high is stored, as of the time at.
type writer struct {
	sync.Mutex
	queryID string
	high    uint64
	at      time.Time
	// tally has been given every commit through folded, or is nil.
	tally  *tally
	folded uint64
}

// scratch is the memory of one insert, which the next one reuses.
type scratch struct {
	events *rows[eventRow]
	steps  *rows[step]
	tasks  *rows[course]
	packs  *rows[packRow]
	buf    proto.Buffer
}

// maxScratch is the largest buffer that is kept for the next insert.
const maxScratch = 32 << 20

// takeScratch does not use a sync.Pool, which the collector would empty between any two inserts.
func (s *Store) takeScratch() *scratch {
	select {
	case m := <-s.spare:
		m.events.columns.Reset()
		m.steps.columns.Reset()
		m.tasks.columns.Reset()
		m.packs.columns.Reset()
		return m
	default:
		return &scratch{events: newEventRows(), steps: newStepRows(), tasks: newTaskRows(), packs: newPackRows()}
	}
}

func (s *Store) keepScratch(m *scratch) {
	if cap(m.buf.Buf) <= maxScratch {
		select {
		case s.spare <- m:
		default:
		}
	}
}

// Insert stores commits of one partition, given in order, and returns once they are on disk.
// log is the id of the stream that their sequences count in. What is already stored is left
// out, so after an error or a crash call it again from any earlier commit.
func (s *Store) Insert(ctx context.Context, log string, commits []pack.Commit) error {
	if len(commits) == 0 {
		return nil
	}
	first, last := commits[0], commits[len(commits)-1]
	for i, c := range commits[1:] {
		if c.Partition != first.Partition || c.Seq <= commits[i].Seq {
			return fmt.Errorf("store audit events: commit %d is out of order or of another partition", c.Seq)
		}
	}
	of := stream{log, first.Partition}
	w := s.writer(of)
	w.Lock()
	defer w.Unlock()

	// Under one id, a query ends an abandoned insert that is still running before it starts.
	// Otherwise that insert could land just after the look-up had missed its rows.
	// The id is this writer's alone, or two racing auditors would keep ending each other's queries.
	ctx = s.writing(ctx, clickhouse.WithQueryID(w.queryID))
	var have stored
	t := w.tally
	w.tally = nil // a failure leaves it half way
	if first.Seq <= w.high || time.Since(w.at) > trustFor {
		var err error
		if have, err = s.lookUp(ctx, of, w.folded, first.Seq, last.Seq); err != nil {
			return explain("look up stored audit events", err)
		}
	}
	if t == nil || first.Seq <= w.folded || have.between {
		t = newTally()
	}
	w.high = max(w.high, have.high, last.Seq)
	if err := s.recall(ctx, t, log, commits); err != nil {
		return explain("read the earlier events of open tasks", err)
	}
	if err := s.insertMissing(ctx, t, log, commits, have); err != nil {
		return explain("store audit events", err)
	}
	w.at, w.tally, w.folded = time.Now(), t, last.Seq
	return nil
}

func (s *Store) writer(of stream) *writer {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.writers[of] == nil {
		s.writers[of] = &writer{queryID: "rein-" + rand.Text()}
	}
	return s.writers[of]
}

func (s *Store) insertMissing(ctx context.Context, t *tally, log string, commits []pack.Commit, have stored) error {
	m := s.takeScratch()
	var row eventRow
	for _, c := range commits {
		for i, e := range c.Events {
			row = eventRow{spot: spot{stream{log, c.Partition}, c.Seq}, position: uint32(i), Event: e, payloadHash: c.Payloads[i]}
			kept := t.kept(e)
			closed := t.add(&row, !have.packs[c.Seq])
			if have.packs[c.Seq] {
				continue
			}
			if closed != nil {
				m.steps.add(closed)
			}
			if have.events[place{c.Seq, i}] {
				continue
			}
			if err := s.complete(ctx, &row, kept); err != nil {
				return err
			}
			m.events.add(&row)
		}
		if !have.packs[c.Seq] {
			m.packs.add(&packRow{log, c})
		}
	}
	t.flush(m.tasks.add)
	// Packs go last, so that a stored pack has all of its events, and all that follows from them.
	for _, table := range []block{m.events.block, m.steps.block, m.tasks.block, m.packs.block} {
		if err := s.send(ctx, table, &m.buf); err != nil {
			return err
		}
	}
	// After an error the HTTP client may still be reading the buffer, so only success keeps it.
	s.keepScratch(m)
	return nil
}

// complete cuts a row's payload down to what is kept, if that is less, or else stores the large result that it names.
func (s *Store) complete(ctx context.Context, row *eventRow, kept event.Data) error {
	if kept != nil {
		raw, err := event.Marshal(kept)
		if err != nil {
			return err
		}
		if !bytes.Equal(raw, row.Raw) {
			row.redact(kept, raw, cutByLevel)
			row.sign(s.Signer, "")
			return nil
		}
	}
	if d, ok := row.Data.(*event.Executed); ok && d.Stored != nil && s.Result != nil {
		return s.insertPayload(ctx, row, d.Stored.SHA256)
	}
	return nil
}
