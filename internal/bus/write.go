package bus

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/pack"
)

// packBytes is where a pack is cut. Events that are appended together are never parted.
const packBytes = 512 << 10

// ErrFenced means that another replica owns the partition now.
var ErrFenced = errors.New("another replica has taken the partition")

// batch is the events of one pack, from queueing until they are folded.
type batch struct {
	parts  [][]byte
	events []*event.Event
	size   int
	folded chan struct{}
}

// Append commits events together. When it returns nil they are on disk and in the fold, and this
// replica owned the partition when they were stored. After an error it must do nothing more,
// and the next owner finds them in the log or not.
func (s *Shard) Append(events ...*event.Event) error {
	part, err := pack.Encode(s.conn.cred.Service, events)
	if err != nil || len(events) == 0 {
		return err
	}
	s.queueMu.Lock()
	if n := len(s.queue); n == 0 || s.queue[n-1].size+len(part) > packBytes {
		s.queue = append(s.queue, &batch{folded: make(chan struct{})})
	}
	b := s.queue[len(s.queue)-1]
	b.parts, b.events, b.size = append(b.parts, part), append(b.events, events...), b.size+len(part)+1
	s.queueMu.Unlock()
	select {
	case s.queued <- struct{}{}:
	default:
	}
	return s.await(b)
}

func (s *Shard) await(b *batch) error {
	select {
	case <-b.folded:
		return nil
	case <-s.owned.Done():
		return context.Cause(s.owned)
	}
}

// acquire appends the pack that opens a new epoch, and folds up to it.
func (s *Shard) acquire() error {
	expect, err := s.f.sync(s.owned, pack.Subject(s.partition, s.conn.cred.Service))
	if err != nil {
		return err
	}
	s.f.mu.Lock()
	s.head = s.f.chain[s.conn.cred.Service]
	s.epoch, s.expect = nextEpoch(s.head.Epoch), max(expect, s.head.Seq)
	s.f.shards = append(s.f.shards, s)
	s.f.mu.Unlock()
	if s.head.Generation > s.conn.cred.Generation {
		return pack.ErrKeyRetired
	}
	b := &batch{folded: make(chan struct{})}
	if err := s.commit(b); err != nil {
		return err
	}
	s.since = s.head.Seq
	return nil
}

// nextEpoch counts owners in its high bits. Its low bits are random, or two replicas that start
// at once would sign the very same pack, and each take it for its own.
func nextEpoch(last uint64) uint64 {
	const bits = 40
	return (last>>bits+1)<<bits | rand.Uint64N(1<<bits) //nolint:gosec // it need only differ
}

// write commits whatever queued during the previous commit. An idle system pays no delay.
func (s *Shard) write() {
	for {
		s.gather()
		s.queueMu.Lock()
		var b *batch
		if len(s.queue) > 0 {
			b, s.queue[0] = s.queue[0], nil
			s.queue = s.queue[1:]
		}
		s.queueMu.Unlock()
		if b != nil {
			if err := s.commit(b); err != nil {
				s.fence(err)
				return
			}
			continue
		}
		select {
		case <-s.queued:
		case <-s.owned.Done():
			return
		}
	}
}

// gather lets the jobs that are ready to run join the next pack, for as long as it grows. It waits for nothing else.
func (s *Shard) gather() {
	const rounds = 8
	for round, before := 0, -1; round < rounds; round++ {
		runtime.Gosched()
		s.queueMu.Lock()
		size := 0
		if len(s.queue) > 0 {
			size = s.queue[0].size
		}
		s.queueMu.Unlock()
		if size == before || size == 0 {
			return
		}
		before = size
	}
}

// commit returns once the batch is on disk and in the fold.
func (s *Shard) commit(b *batch) error {
	began := time.Now()
	p := pack.Seal(s.conn.cred.Signer, s.partition, s.epoch, s.head, b.events)
	body := pack.Body(b.parts)
	m := logMessage{subject: pack.Subject(s.partition, p.Service), header: p.Header(), body: body}
	large := len(body) > chunkBytes
	if large {
		m.body, m.header[headerBlob] = nil, []string{blobName(body)}
	}
	s.conn.opened.put(m, p, len(body))
	s.f.mu.Lock()
	s.unfolded[p.Hash] = b
	s.f.mu.Unlock()

	// After a lost acknowledgement, the same bytes go again with the same expectation.
	var seq uint64
	err := s.conn.Persist(s.owned, "append to the log", func() (err error) {
		if err := s.owned.Err(); err != nil {
			return err
		}
		if large {
			if _, err := s.conn.putBlob(s.owned, partitionShelf(s.partition), body); err != nil {
				return err
			}
		}
		header := nats.Header(p.Header())
		header[jetstream.ExpectedLastSubjSeqHeader] = []string{strconv.FormatUint(s.expect, 10)}
		if large {
			header[headerBlob] = m.header[headerBlob]
		}
		seq, err = s.conn.publish(s.owned, &nats.Msg{Subject: m.subject, Header: header, Data: m.body})
		if isConflict(err) {
			seq, err = s.readForward(p)
		}
		return err
	})
	if err != nil {
		return errors.Join(context.Cause(s.owned), err)
	}
	s.head, s.expect = pack.Commit{Pack: p, Seq: seq}.Head(), seq
	observeCommit(p, began)
	s.f.offer(pack.Commit{Pack: p, Seq: seq}, len(m.body))
	// The server holds its store's lock while it flushes, so writers that ran ahead of the fold
	// would starve their own reader with ever smaller packs.
	return s.await(b)
}

// readForward finds out what took the place that p expected: p itself, another owner's pack,
// which fences this shard as it is folded, or a message that is no pack.
func (s *Shard) readForward(p *pack.Pack) (uint64, error) {
	last, err := s.f.sync(s.owned, pack.Subject(s.partition, p.Service))
	if err != nil {
		return 0, err
	}
	s.f.mu.Lock()
	head := s.f.chain[p.Service]
	s.f.mu.Unlock()
	switch head.Hash {
	case p.Hash:
		return head.Seq, nil
	case p.Prev:
		s.expect = last
		return 0, fmt.Errorf("the place after message %d is taken by no pack, or by one that is not yet replicated", last)
	}
	s.fence(ErrFenced)
	return 0, ErrFenced
}

// folded is told of every valid pack. The follower's lock is held.
func (s *Shard) folded(commit pack.Commit) {
	if commit.Service != s.conn.cred.Service {
		return
	}
	b := s.unfolded[commit.Hash]
	if b == nil {
		s.fence(ErrFenced)
		return
	}
	delete(s.unfolded, commit.Hash)
	close(b.folded)
}
