package bus

import (
	"context"
	"strconv"
	"time"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/pack"
	"github.com/rein-harness/rein/internal/wait"
)

const (
	tidyEvery = time.Second
	// A quiet partition is still snapshotted this often, so that its blobs can go.
	snapshotEvery = time.Minute
	// blobGrace covers the time between storing a blob and appending the event that names it.
	blobGrace = 10 * time.Minute
)

// housekeeper snapshots and trims one partition.
type housekeeper struct {
	*Shard
	// The latest snapshot: where it stands, its size, when it was made and how much had been folded by then.
	saved        position
	size, folded int
	made         time.Time
	// oldestBlob is when the oldest action began that is open in it with a stored result, or zero.
	oldestBlob time.Time
	trimmed    uint64
	blobMarks  []blobMark
}

// blobMark says that the blobs up to seq were stored by that time.
type blobMark struct {
	seq  uint64
	time time.Time
}

func (s *Shard) keepHouse(ctx context.Context) {
	h := housekeeper{Shard: s, made: time.Now()}
	for wait.For(ctx, tidyEvery) == nil {
		if err := h.tidy(ctx); err != nil && ctx.Err() == nil {
			s.conn.Logger().Warn("could not snapshot or trim the log, and will try again", "partition", s.partition, "error", err)
		}
	}
}

func (h *housekeeper) tidy(ctx context.Context) error {
	h.f.mu.Lock()
	folded, seq := h.f.bytes, h.f.seq
	h.f.mu.Unlock()
	// The larger the fold, the rarer the snapshots, so that they cost a fixed share of the log.
	grown := folded - h.folded
	// Near its limit the log cannot wait for that: it may be refusing the very tasks that would make it grow.
	_ = h.conn.Room(ctx)
	pressed := h.conn.room.tight.Load() && h.trimmed == h.saved.Seq && seq > h.saved.Seq
	if pressed || grown >= max(h.conn.opts.SnapshotBytes, 2*h.size) || grown > h.size/16 && time.Since(h.made) >= snapshotEvery {
		if err := h.save(ctx); err != nil {
			return err
		}
		h.folded = folded
	}
	if h.trimmed == h.saved.Seq && !h.blobsDue(time.Now()) {
		return nil
	}
	audited, _, err := NewTable[position](h.conn, auditMarks).Get(ctx, strconv.Itoa(h.partition))
	if err != nil {
		return err
	}
	floor := h.saved
	if audited.Seq < floor.Seq {
		floor = audited
	}
	if err := h.trimBlobs(ctx, floor); err != nil || floor.Seq <= h.trimmed {
		return err
	}
	if err := h.trim(ctx, floor); err != nil {
		return err
	}
	h.trimmed = floor.Seq
	return nil
}

func (h *housekeeper) save(ctx context.Context) error {
	blobs, err := h.conn.fresh(ctx, blobStream)
	if err != nil {
		return err
	}
	if seq, n := blobs.CachedInfo().State.LastSeq, len(h.blobMarks); blobs.CachedInfo().State.Msgs > 0 && (n == 0 || h.blobMarks[n-1].seq < seq) {
		h.blobMarks = append(h.blobMarks, blobMark{seq, time.Now()})
	}
	snap, err := h.snapshot(ctx)
	if err != nil {
		return err
	}
	h.saved, h.size, h.made, h.oldestBlob = snap.position, snap.size, time.Now(), time.Time{}
	for _, t := range snap.State.Tasks {
		for _, open := range t.Open {
			for _, a := range append(open.Lookups[:len(open.Lookups):len(open.Lookups)], open) {
				if a.Outcome != nil && a.Outcome.Stored != nil && (h.oldestBlob.IsZero() || a.Proposal.Before(h.oldestBlob)) {
					h.oldestBlob = a.Proposal
				}
			}
		}
	}
	return nil
}

// blobsDue reports whether the oldest blobs can go, given that no event before that time is needed.
func (h *housekeeper) blobsDue(passed time.Time) bool {
	if len(h.blobMarks) == 0 {
		return false
	}
	safe := h.blobMarks[0].time.Add(blobGrace)
	return !safe.After(passed) && (h.oldestBlob.IsZero() || !safe.After(h.oldestBlob))
}

// trimBlobs removes the blobs that only events below floor refer to.
func (h *housekeeper) trimBlobs(ctx context.Context, floor position) error {
	if now := time.Now(); h.blobsDue(now) {
		// In a quiet partition no later event will come to show that time has passed.
		last, err := h.conn.last(ctx, logStream, partitionFilter(h.partition))
		if err != nil {
			return err
		}
		if last != nil && last.Sequence == floor.Seq {
			floor.Time = now
		}
	}
	for h.blobsDue(floor.Time) {
		if err := h.conn.purge(ctx, blobStream, blobSubject("*", partitionShelf(h.partition), "*", "*"), h.blobMarks[0].seq+1); err != nil {
			return err
		}
		h.blobMarks = h.blobMarks[1:]
	}
	return nil
}

// trim removes what lies below floor, which both the snapshot and the auditor have passed.
func (h *housekeeper) trim(ctx context.Context, floor position) error {
	log, err := h.conn.fresh(ctx, logStream)
	if err != nil || log.CachedInfo().State.Bytes <= h.conn.opts.KeepBytes {
		return err
	}
	// Each subject keeps its last pack: without it, a stale writer that expects none would succeed.
	if h.conn.partitions == 1 && len(floor.Chain) == len(event.Writers) {
		// The server drops whole files for a purge with no filter, and reads every message for one with.
		below := floor.Seq
		for _, head := range floor.Chain {
			below = min(below, head.Seq)
		}
		if err := h.conn.purge(ctx, logStream, "", below); err != nil {
			return err
		}
	}
	for service, head := range floor.Chain {
		if err := h.conn.purge(ctx, logStream, pack.Subject(h.partition, service), head.Seq); err != nil {
			return err
		}
	}
	return nil
}
