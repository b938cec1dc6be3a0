package bus

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/klauspost/compress/s2"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/pack"
	"github.com/rein-harness/rein/internal/task"
)

// position is a place in a partition, with what a reader needs to verify the packs after it.
type position struct {
	Seq   uint64     `json:"seq"`
	Time  time.Time  `json:"time"`
	Chain pack.Chain `json:"chain"`
}

// snapshot is a partition's fold at a position. The gatekeeper writes it for all services.
type snapshot struct {
	position
	State task.Snapshot `json:"state"`
	size  int
}

// signedSnapshot is the stored form. It is signed, since it stands for decisions.
type signedSnapshot struct {
	Seq         uint64 `json:"seq"`
	Certificate string `json:"certificate"`
	Signature   []byte `json:"signature"`
	// Body is the snapshot's JSON, as an S2 stream.
	Body []byte `json:"body"`
}

func snapshotDigest(partition int, body []byte) event.Hash {
	return sha256.Sum256(append([]byte("rein snapshot "+strconv.Itoa(partition)+"\x00"), body...))
}

func (c *Conn) loadSnapshot(ctx context.Context, partition int) (snapshot, error) {
	stored, revision, err := NewTable[signedSnapshot](c, snapshots).Get(ctx, strconv.Itoa(partition))
	if err != nil || revision == 0 {
		return snapshot{position: position{Chain: pack.Chain{}}, State: task.NewPartition().Snapshot()}, err
	}
	var snap snapshot
	if _, err := c.verifier.Verify(event.Gatekeeper, stored.Certificate, snapshotDigest(partition, stored.Body), stored.Signature); err != nil {
		return snap, fmt.Errorf("the snapshot of partition %d: %w", partition, err)
	}
	if json.UnmarshalRead(s2.NewReader(bytes.NewReader(stored.Body)), &snap) != nil {
		return snap, fmt.Errorf("the snapshot of partition %d is damaged", partition)
	}
	return snap, nil
}

// snapshot stores the fold as it is now.
func (s *Shard) snapshot(ctx context.Context) (snapshot, error) {
	s.f.mu.Lock()
	snap := snapshot{position: position{s.f.seq, s.f.time, maps.Clone(s.f.chain)}, State: s.f.state.Snapshot()}
	s.f.mu.Unlock()
	var packed bytes.Buffer
	stream := s2.NewWriter(&packed, s2.WriterConcurrency(1), s2.WriterBlockSize(256<<10))
	if err := errors.Join(json.MarshalWrite(stream, snap, jsontext.AllowInvalidUTF8(true)), stream.Close()); err != nil {
		return snap, err
	}
	const usualRatio = 8
	body := packed.Bytes()
	snap.size = usualRatio * len(body)
	_, err := NewTable[signedSnapshot](s.conn, snapshots).Update(ctx, strconv.Itoa(s.partition), func(stored *signedSnapshot, _ bool) bool {
		// A stale owner must not put an older snapshot in place of one that the log was trimmed to.
		if stored.Seq >= snap.Seq {
			return false
		}
		*stored = signedSnapshot{snap.Seq, s.conn.cred.Certificate, s.conn.cred.Sign(snapshotDigest(s.partition, body)), body}
		return true
	})
	return snap, err
}
