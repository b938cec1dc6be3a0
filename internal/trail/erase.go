package trail

import (
	"context"
	"crypto/rand"

	"github.com/ClickHouse/ch-go/proto"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/keys"
)

// Erase takes all that a user's stored events say in words or values, and leaves their outline.
// For a user with no events it does nothing, and returns no id. After an error, call it again.
func (s *Store) Erase(ctx context.Context, v *keys.Verifier, ask api.Erasure) (api.Erased, error) {
	done, err := s.erase(ctx, v, ask)
	return done, explain("erase the user's payloads", err)
}

func (s *Store) erase(ctx context.Context, v *keys.Verifier, ask api.Erasure) (done api.Erased, err error) {
	// Events that come meanwhile are left alone, since they would be deleted with no outline in their place.
	ends, err := s.ends(ctx)
	if err != nil {
		return done, err
	}
	theirs := through(ends...).and("tenant = ? AND user = ?", ask.Tenant, ask.User)
	var stored uint64
	if err := s.conn.QueryRow(ctx, "SELECT count() FROM rein.events WHERE "+theirs.sql, theirs.args...).Scan(&stored); err != nil || stored == 0 {
		return done, err
	}
	record := &removal{Kind: erasure, Tenant: ask.Tenant, User: ask.User, By: ask.By}
	if err := s.record(ctx, record); err != nil {
		return done, err
	}
	done.ID = record.ID
	remaining := theirs.and("redaction != ?", erased)
	if done.Events, err = s.outlineAll(ctx, v, remaining, record.ID); err != nil {
		return done, err
	}
	if err := s.remove(ctx, "events", remaining); err != nil {
		return done, err
	}
	if err := s.conn.QueryRow(ctx, "SELECT uniqExact(task_id, sha256) FROM rein.payloads WHERE "+theirs.sql, theirs.args...).Scan(&done.Payloads); err != nil {
		return done, err
	}
	if err := s.remove(ctx, "payloads", theirs); err != nil {
		return done, err
	}
	return done, s.conn.Exec(s.writing(ctx), "ALTER TABLE rein.task_states UPDATE input = '' WHERE tenant = ? AND user = ?", ask.Tenant, ask.User)
}

// outlineAll stores a sealed outline of each event that passes a filter, and counts them.
func (s *Store) outlineAll(ctx context.Context, v *keys.Verifier, f filter, erasure string) (count uint64, err error) {
	const batch = 20_000
	outlines, secret := newEventRows(), rand.Text()
	flush := func() error {
		defer outlines.columns.Reset()
		return s.send(s.writing(ctx), outlines.block, new(proto.Buffer))
	}
	err = s.eachEvent(inSmallBlocks(ctx), func(r *eventRow) error {
		// What had been tampered with is erased too, but gets no seal: an erasure must not make it pass.
		sound := r.checkPayload(v, nil) == nil
		raw := event.JSON("{}")
		if r.decode(); r.Data != nil {
			outline(r.Data, secret)
			var err error
			if raw, err = event.Marshal(r.Data); err != nil {
				return err
			}
		}
		if r.redact(r.Data, raw, erased); sound {
			r.sign(s.Signer, erasure)
		}
		outlines.add(r)
		if count++; count%batch == 0 {
			return flush()
		}
		return nil
	}, f.sql, f.args...)
	if err != nil {
		return 0, err
	}
	return count, flush()
}
