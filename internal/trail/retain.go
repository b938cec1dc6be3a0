package trail

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rein-harness/rein/internal/keys"
)

// Expire drops the start of each partition, as far as all its events are older than before.
// After an error, call it again.
func (s *Store) Expire(ctx context.Context, v *keys.Verifier, before time.Time) error {
	return explain("drop expired audit events", s.expire(ctx, v, before))
}

func (s *Store) expire(ctx context.Context, v *keys.Verifier, before time.Time) error {
	recorded, err := s.removals(ctx, v)
	if err != nil {
		return err
	}
	ends, err := s.ends(ctx)
	if err != nil {
		return err
	}
	var cuts []spot
	var refusals error
	for _, end := range ends {
		cut, err := s.cut(ctx, v, recorded, end, before)
		if refusals = errors.Join(refusals, err); cut.seq > 0 {
			cuts = append(cuts, cut)
		}
	}
	old := filter{"time < fromUnixTimestamp64Micro(?)", []any{before.UnixMicro()}}
	// Packs go after their events, so that whatever is left can be checked at any moment.
	for _, from := range []struct {
		table string
		filter
	}{{"payloads", through(cuts...)}, {"events", through(cuts...)}, {"packs", through(cuts...)}, {"steps", old}, {"task_states", old}} {
		var found uint64
		err := s.conn.QueryRow(ctx, "SELECT count() FROM rein."+from.table+" WHERE "+from.sql, from.args...).Scan(&found)
		if err == nil && found > 0 {
			err = s.remove(ctx, from.table, from.filter)
		}
		if err != nil {
			return err
		}
	}
	return refusals
}

// cut records how much more of a stream has expired, and returns the place through which it may be dropped.
// Nothing is signed away that does not verify, or retention would cover for whoever had back-dated or removed a row.
func (s *Store) cut(ctx context.Context, v *keys.Verifier, recorded removals, end spot, before time.Time) (spot, error) {
	was, to := spot{end.stream, recorded.cuts[end.stream].Through}, end
	var lastOld, firstNew uint64
	f := through(end)
	err := s.conn.QueryRow(ctx, `WITH time < fromUnixTimestamp64Micro(?) AS old SELECT maxIf(seq, old), minIf(seq, NOT old) FROM rein.events WHERE `+f.sql,
		append([]any{before.UnixMicro()}, f.args...)...).Scan(&lastOld, &firstNew)
	if to.seq = lastOld; firstNew > 0 {
		to.seq = min(lastOld, firstNew-1)
	}
	if err != nil || to.seq <= was.seq {
		return was, err
	}
	w := newWalk(v, recorded)
	if err := s.walk(ctx, w, through(to)); err != nil {
		return was, err
	}
	if w.FaultCount > 0 {
		return spot{}, fmt.Errorf("partition %d is kept, because it does not verify (see `rein audit verify`): %s", end.partition, w.Faults[0])
	}
	if err := s.record(ctx, &removal{Kind: retention, Log: to.log, Partition: to.partition, Through: to.seq, Before: before.UTC(), Chain: w.chain(to.stream)}); err != nil {
		return was, err
	}
	return to, nil
}
