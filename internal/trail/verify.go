package trail

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"iter"
	"slices"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/keys"
	"github.com/rein-harness/rein/internal/pack"
)

// inSmallBlocks keeps the driver, which holds a block at a time, from holding much.
func inSmallBlocks(ctx context.Context) context.Context { return inBlocksOf(ctx, 1024) }

func inBlocksOf(ctx context.Context, rows int) context.Context {
	return clickhouse.Context(ctx, clickhouse.WithSettings(clickhouse.Settings{"max_block_size": rows}))
}

// Verify checks the whole trail against the keys that v trusts, and against what anchor says of
// the log's end. It only reads. With no anchor, the trail must be at rest.
func (s *Store) Verify(ctx context.Context, v *keys.Verifier, anchor func(context.Context) (*pack.Anchor, error)) (*Proof, error) {
	const doing, tries = "verify the trail", 3
	recorded, err := s.removals(ctx, v)
	for try := 1; err == nil; try++ {
		w := newWalk(v, recorded)
		if err = s.verify(ctx, w, anchor); err != nil {
			break
		}
		// An erasure or retention that began meanwhile would look like faults.
		if recorded, err = s.removals(ctx, v); err == nil && (w.FaultCount == 0 || recorded.rows == w.rows || try == tries) {
			w.OK = w.FaultCount == 0
			return &w.Proof, nil
		}
	}
	return nil, explain(doing, err)
}

func (s *Store) verify(ctx context.Context, w *walk, anchor func(context.Context) (*pack.Anchor, error)) (err error) {
	for _, id := range w.forged {
		w.note(Fault{Kind: Changed, Of: "removal", ID: id, Detail: "the auditor did not sign this record"})
	}
	a := new(pack.Anchor)
	settled := filter{sql: "1"}
	if anchor != nil {
		if a, err = anchor(ctx); err != nil {
			return err
		}
		// Past the auditor's own mark, an insert may be half done.
		marks := make([]uint64, len(a.Partitions))
		for i, reach := range a.Partitions {
			marks[i] = reach.Audited
		}
		settled = filter{"(log != ? OR seq <= arrayElement(?, partition + 1))", []any{a.Log, marks}}
		if err := s.checkPastTheEnd(ctx, w, settled, anchor); err != nil {
			return err
		}
	}
	if err := s.walk(ctx, w, settled); err != nil {
		return err
	}
	w.anchor(a)
	for of := range w.chains {
		if of.log != a.Log && !slices.Contains(w.Unanchored, of.log) {
			w.Unanchored = append(w.Unanchored, of.log)
		}
	}
	slices.Sort(w.Unanchored)
	for _, cut := range w.cuts {
		for _, head := range cut.Chain {
			w.ExpiredPacks += head.Number
		}
	}
	return s.checkPayloads(ctx, w, settled)
}

// checkPastTheEnd finds rows at places that the log has not reached. It asks NATS after ClickHouse, so no true row is one of them.
func (s *Store) checkPastTheEnd(ctx context.Context, w *walk, settled filter, anchor func(context.Context) (*pack.Anchor, error)) error {
	var furthest []Fault
	err := s.each(ctx, func(from driver.Rows) error {
		var of, id string
		at, err := scanSpot(from, &of, &id)
		furthest = append(furthest, at.fault(Added, of, id, "the log in NATS has not reached its place"))
		return err
	}, `SELECT * FROM (
    SELECT log, partition, seq, 'event' AS of, id FROM rein.events
    UNION ALL SELECT log, partition, seq, 'pack', '' FROM rein.packs
    UNION ALL SELECT log, partition, seq, 'payload', sha256 FROM rein.payloads
) WHERE NOT `+settled.sql+" ORDER BY seq DESC LIMIT 100 BY partition LIMIT 50000", settled.args...)
	if err != nil || len(furthest) == 0 {
		return err
	}
	now, err := anchor(ctx)
	if err != nil {
		return err
	}
	for _, f := range furthest {
		if f.Partition >= len(now.Partitions) || f.Seq > now.Partitions[f.Partition].Last {
			w.note(f)
		}
	}
	return nil
}

var errEnough = errors.New("no more rows are wanted")

// walk takes w through the packs and events that pass a filter.
func (s *Store) walk(ctx context.Context, w *walk, f filter) error {
	ctx = inSmallBlocks(ctx)
	var failure error
	next, stop := iter.Pull(func(yield func(*storedPack) bool) {
		failure = s.each(ctx, func(from driver.Rows) error {
			p, err := scanPack(from)
			if err == nil && !yield(p) {
				return errEnough
			}
			return err
		}, selectPack+f.sql+" ORDER BY log, partition, seq", f.args...)
	})
	defer stop()
	// The packs are not asked for until the events are sorted, or their connection would stand idle for that long.
	var ahead *storedPack
	catchUp := func(to *spot) {
		for more := true; more; ahead = nil {
			if ahead == nil {
				ahead, more = next()
			}
			if !more || to != nil && ahead.spot().compare(*to) > 0 {
				return
			}
			w.takePack(ahead)
		}
	}
	err := s.eachEvent(ctx, func(r *eventRow) error {
		catchUp(&r.spot)
		w.takeEvent(r)
		return failure
	}, f.sql+" ORDER BY log, partition, seq", f.args...)
	if err != nil {
		return err
	}
	catchUp(nil)
	w.leave()
	return failure
}

const selectPack = "SELECT log, partition, seq, service, epoch, number, prev, hash, certificate, signature, events, event_ids, event_hashes FROM rein.packs WHERE "

func scanPack(from driver.Rows) (*storedPack, error) {
	p := &storedPack{packRow: packRow{Commit: pack.Commit{Pack: new(pack.Pack)}}}
	var service, prev, hash, signature, hashes string
	at, err := scanSpot(from, &service, &p.Epoch, &p.Number, &prev, &hash, &p.Certificate, &signature, &p.count, &p.ids, &hashes)
	p.log, p.Partition, p.Seq, p.Service, p.Signature, p.Hashes = at.log, at.partition, at.seq, event.Service(service), []byte(signature), []byte(hashes)
	copy(p.Prev[:], prev)
	copy(p.Hash[:], hash)
	return p, err
}

// checkPayloads checks that each large result has its hash, and that events and results name each other.
// The walk has checked the column by which they do.
func (s *Store) checkPayloads(ctx context.Context, w *walk, settled filter) error {
	find := func(ctx context.Context, kind, sql string, faulty func(at spot, sum, rest string) string) error {
		return s.each(ctx, func(from driver.Rows) error {
			var tenant, task, sum, rest string
			at, err := scanSpot(from, &tenant, &task, &sum, &rest)
			if detail := faulty(at, sum, rest); detail != "" && err == nil {
				f := at.fault(kind, "payload", sum, detail)
				f.Tenant, f.Task = tenant, task
				w.note(f)
			}
			return err
		}, sql+" AND "+settled.sql, settled.args...)
	}
	const stored = "SELECT log, partition, seq, tenant, task_id, sha256, "
	return errors.Join(
		find(inBlocksOf(ctx, 4), Changed, stored+"body FROM rein.payloads WHERE 1", func(_ spot, sum, body string) string {
			w.Payloads++
			if actual := sha256.Sum256([]byte(body)); hex.EncodeToString(actual[:]) != sum {
				return "its body does not have its hash"
			}
			return ""
		}),
		find(ctx, Added, stored+`'' FROM rein.payloads WHERE (log, partition, seq, tenant, user, task_id, sha256) NOT IN
(SELECT log, partition, seq, tenant, user, task_id, result_sha256 FROM rein.events WHERE result_sha256 != '')`, func(spot, string, string) string {
			return "no event names it"
		}),
		find(ctx, Removed, `SELECT log, partition, seq, tenant, task_id, result_sha256, id FROM rein.events WHERE result_sha256 != '' AND redaction = 0
AND (tenant, task_id, result_sha256) NOT IN (SELECT tenant, task_id, sha256 FROM rein.payloads)`, func(at spot, _, id string) string {
			if w.expired(at) {
				return ""
			}
			return "the event " + id + " names it, and it has no row"
		}),
	)
}
