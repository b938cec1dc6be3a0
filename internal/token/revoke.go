package token

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/bus"
	"github.com/rein-harness/rein/internal/wait"
)

const (
	// followEvery bounds how late another gateway's revocation shows in this one.
	followEvery = 200 * time.Millisecond
	// A revocation's mark is kept for markedFor, for the other gateways to see.
	markedFor = time.Hour
	tidyEvery = time.Minute
)

var (
	errRevoked = api.Unauthorized.Errorf("the token has been revoked")
	errExpired = api.Unauthorized.Errorf("the token has expired")
)

// Revoke ends a token. The mark comes first, so that a revocation that is cut short still takes effect.
func (s *Store) Revoke(ctx context.Context, id string) error {
	t, revision, err := s.table.Get(ctx, bus.Key("id", id))
	if err != nil {
		return err
	}
	if revision == 0 {
		return api.NotFound.Errorf("there is no token %.64q", id)
	}
	t.Revoked = time.Now().UTC()
	if _, err := s.table.Update(ctx, bus.Key("revoked", id), func(mark *stored, _ bool) bool { *mark = t; return true }); err != nil {
		return err
	}
	s.end(t)
	return s.remove(ctx, t.keys()...)
}

func (s *Store) remove(ctx context.Context, keys ...string) error {
	for _, key := range keys {
		if err := s.table.Delete(ctx, key); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) end(t stored) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.revoked[t.ID] = t
	for cancel := range s.watchers[t.ID] {
		(*cancel)(errRevoked)
	}
}

// Good returns nil while a token that was checked earlier is neither revoked nor expired. It reads only memory.
func (s *Store) Good(t api.Token) error {
	if !t.Expires.IsZero() && !time.Now().Before(t.Expires) {
		return errExpired
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, revoked := s.revoked[t.ID]; revoked {
		return errRevoked
	}
	return nil
}

// Ended reports whether the token with an id is surely gone.
func (s *Store) Ended(ctx context.Context, id string) bool {
	if !IsID(id) {
		return false
	}
	if s.Good(api.Token{ID: id}) != nil {
		return true
	}
	t, err := s.find(ctx, id)
	return err == nil && t.ID == ""
}

// While returns a context that ends when a token is revoked or expires. Its cause is then the problem.
func (s *Store) While(ctx context.Context, t api.Token) (_ context.Context, release func()) {
	if !t.Expires.IsZero() {
		return context.WithDeadlineCause(ctx, t.Expires, errExpired)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, revoked := s.revoked[t.ID]; revoked {
		cancel(errRevoked)
	}
	if s.watchers[t.ID] == nil {
		s.watchers[t.ID] = map[*context.CancelCauseFunc]bool{}
	}
	s.watchers[t.ID][&cancel] = true
	return ctx, func() {
		cancel(nil)
		s.mu.Lock()
		defer s.mu.Unlock()
		if delete(s.watchers[t.ID], &cancel); len(s.watchers[t.ID]) == 0 {
			delete(s.watchers, t.ID)
		}
	}
}

// Follow learns of every gateway's revocations, and calls revoked for each, until ctx ends.
func (s *Store) Follow(ctx context.Context, revoked func(id string)) {
	go func() {
		for wait.For(ctx, tidyEvery) == nil {
			s.tidy(ctx)
		}
	}()
	for seen := uint64(0); ctx.Err() == nil; {
		mark, revision, err := s.table.After(ctx, "revoked.*", seen)
		if err != nil || revision == 0 {
			_ = wait.For(ctx, followEvery) // the loop looks at ctx
			continue
		}
		seen = revision
		s.end(mark)
		revoked(mark.ID)
	}
}

// tidy drops old marks, and ends the requests of a token whose mark came and went while this gateway was cut off.
func (s *Store) tidy(ctx context.Context) {
	s.mu.Lock()
	marks, watched := slices.Collect(maps.Values(s.revoked)), slices.Collect(maps.Keys(s.watchers))
	s.mu.Unlock()
	for _, t := range marks {
		if time.Since(t.Revoked) > markedFor && s.remove(ctx, append(t.keys(), bus.Key("revoked", t.ID))...) == nil {
			s.mu.Lock()
			delete(s.revoked, t.ID)
			s.mu.Unlock()
		}
	}
	for _, id := range watched {
		if t := (api.Token{ID: id}); s.Good(t) == nil && s.Ended(ctx, id) {
			s.end(stored{Token: t, Revoked: time.Now()})
		}
	}
}
