package trail

import (
	"context"
	"crypto/rand"
	"fmt"
	"sync"
	"time"

	"github.com/ClickHouse/ch-go/proto"
	"github.com/ClickHouse/clickhouse-go/v2"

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
}

// scratch is the memory of one insert, which the next one reuses.
type scratch struct {
	events *eventRows
	packs  *packRows
	buf    proto.Buffer
}

// maxScratch is the largest buffer that is kept for the next insert.
const maxScratch = 32 << 20

// takeScratch does not use a sync.Pool, which the collector would empty between any two inserts.
func (s *Store) takeScratch() *scratch {
	select {
	case m := <-s.spare:
		m.events.columns.Reset()
		m.packs.columns.Reset()
		return m
	default:
		return &scratch{events: newEventRows(), packs: newPackRows()}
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
	ctx = inserting(ctx, clickhouse.WithQueryID(w.queryID))
	var have stored
	if first.Seq <= w.high || time.Since(w.at) > trustFor {
		var err error
		if have, err = s.lookUp(ctx, of, first.Seq, last.Seq); err != nil {
			return explain("look up stored audit events", err)
		}
	}
	w.high = max(w.high, have.high, last.Seq)
	if err := s.insertMissing(ctx, log, commits, have); err != nil {
		return explain("store audit events", err)
	}
	w.at = time.Now()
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

func (s *Store) insertMissing(ctx context.Context, log string, commits []pack.Commit, have stored) error {
	m := s.takeScratch()
	for _, c := range commits {
		if have.packs[c.Seq] {
			continue
		}
		m.packs.add(log, c)
		for i := range c.Events {
			if !have.events[place{c.Seq, i}] {
				m.events.add(log, c, i)
			}
		}
	}
	// Packs go last, so that a stored pack has all of its events.
	if err := s.send(ctx, "events", m.events.columns, &m.buf); err != nil {
		return err
	}
	if err := s.send(ctx, "packs", m.packs.columns, &m.buf); err != nil {
		return err
	}
	// After an error the HTTP client may still be reading the buffer, so only success keeps it.
	s.keepScratch(m)
	return nil
}
