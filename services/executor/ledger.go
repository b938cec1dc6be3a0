package executor

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"time"

	"github.com/rein-harness/rein/internal/bus"
	"github.com/rein-harness/rein/internal/event"
)

// Ledger holds a claim for each effect key, across tasks, tools, partitions and replicas.
// Put stores a claim only if the key is at that revision, and else fails with bus.ErrConflict.
// Get may return an earlier revision.
type Ledger interface {
	Get(ctx context.Context, key string) (Claim, uint64, error)
	Put(ctx context.Context, key string, claim Claim, revision uint64) (uint64, error)
}

// Claim is the ledger's record of one effect key.
//
// It is settled before its action's outcome is appended. So a claim that is still pending when its
// action has closed was never started, and a claim never needs to time out.
type Claim struct {
	// Status is empty while the claim is pending. Failed means that the key is free.
	Status event.Outcome `json:"status,omitempty"`
	bus.Claimant
	Effect string     `json:"effect"`
	User   string     `json:"user"`
	Digest string     `json:"digest"`
	Result event.JSON `json:"result,omitzero"`
	// Stored can be read only in the claimant's partition, so repeats do not get it.
	Stored *event.Stored `json:"stored,omitzero"`
	// Until is when a done key's lifetime ends, or when reconciliation will have given up on an unknown one.
	Until time.Time `json:"until,omitzero"`
}

// orphanAfter is how long a repeat waits for a pending claim before it asks whether that was abandoned.
const orphanAfter = time.Second

func (x *Attempt) key() string {
	sum := sha256.Sum256([]byte(x.Action.Decision.Effect))
	return bus.Key(x.Task.Tenant, hex.EncodeToString(sum[:20]))
}

// claimant names the action by its allow. Its id would not do: the planner mints that, and could use one again.
func (x *Attempt) claimant() bus.Claimant {
	return bus.Claimant{Key: x.Task.Key(), Partition: x.Owner.Partition(), Action: x.Action.ID, Allowed: x.Action.DecidedAt}
}

func (x *Attempt) pending() Claim {
	d := x.Action.Decision
	return Claim{Claimant: x.claimant(), Effect: d.Effect, User: x.Task.User, Digest: d.Digest}
}

// claim takes the action's key, if it has one. It returns an outcome if the key is spoken for.
func (x *Attempt) claim(ctx context.Context) (*event.Executed, error) {
	if x.Action.Decision.Effect == "" {
		return nil, nil
	}
	for expect := uint64(0); ; {
		var err error
		if x.revision, err = x.Ledger.Put(ctx, x.key(), x.pending(), expect); !errors.Is(err, bus.ErrConflict) {
			return nil, err
		}
		var held Claim
		if held, expect, err = x.Ledger.Get(ctx, x.key()); err != nil {
			return nil, err
		}
		switch {
		case expect == 0:
			return nil, x.later() // another's claim is still being replicated
		case held.Claimant == x.claimant():
			// Had it been started, this owner's own append of started is about to be fenced.
			x.revision = expect
			return nil, nil
		case held.Status == event.Failed:
		case held.Status == event.OK && !held.Until.IsZero() && x.Now().After(held.Until):
		case held.Status == event.OK:
			same := held.Digest == x.Action.Decision.Digest
			if !same && held.User != x.Task.User {
				held.Result = nil
			}
			return duplicate(held.Result, same), nil
		case held.Status == event.Unknown && x.Now().After(held.Until):
			return awaited("An earlier attempt at the same effect has an unknown outcome, which a person must resolve."), nil
		case held.Status == event.Unknown || x.Now().Sub(x.Action.Time) < orphanAfter:
			return nil, x.later()
		default:
			if closed, err := x.Owner.Closed(ctx, held.Claimant); err != nil || !closed {
				return nil, x.later()
			}
		}
	}
}

// read returns the key's claim, for an action that has held it. A read can be out of date, and then show
// whoever had the key before. A write cannot, so a claim that is another's is confirmed by writing it back.
func (x *Attempt) read(ctx context.Context) (_ Claim, revision uint64, taken bool, _ error) {
	held, revision, err := x.Ledger.Get(ctx, x.key())
	if taken = revision != 0 && held.Claimant != x.claimant(); taken && err == nil {
		revision, err = x.Ledger.Put(ctx, x.key(), held, revision)
	}
	return held, revision, taken, err
}

// recall reads the claim of an action that was started. It returns the outcome where that follows from the claim.
// Otherwise it marks the claim unknown, so that an earlier owner's word that its own try failed cannot free the key.
func (x *Attempt) recall(ctx context.Context, lost *event.Executed, resending bool) (*event.Executed, error) {
	held, revision, taken, err := x.read(ctx)
	switch {
	case err != nil:
		return nil, err
	case taken && (x.Tool == nil || x.Tool.EffectLifetime > 0 && x.Now().Sub(x.Action.Time) >= x.Tool.EffectLifetime):
		return lost, nil // it may have been done, and its key have run out since
	case taken || held.Status == event.Failed:
		// Only this action's failure can have let another take the key.
		return &event.Executed{Status: event.Failed, Code: event.CodeRefused, Reason: "The call failed, and the executor stopped before it could record why.", Retryable: true}, nil
	case held.Status == event.OK:
		return &event.Executed{Status: event.OK, Result: held.Result, Stored: held.Stored, Attempts: 1}, nil
	}
	doubt := x.settled(lost)
	if resending {
		doubt.Until = x.Now().Add(x.longest())
	}
	x.revision, err = x.Ledger.Put(ctx, x.key(), doubt, revision)
	return nil, err
}

// settled returns the action's claim as an outcome leaves it.
func (x *Attempt) settled(outcome *event.Executed) Claim {
	claim := x.pending()
	switch claim.Status = outcome.Status; {
	case outcome.Status == event.Denied:
		claim.Status = event.Failed
	case outcome.Status == event.OK:
		if claim.Result, claim.Stored = outcome.Result, outcome.Stored; x.Tool != nil && x.Tool.EffectLifetime > 0 {
			claim.Until = x.Now().Add(x.Tool.EffectLifetime)
		}
	case outcome.Status == event.Unknown && x.Tool != nil && x.Tool.Reconcile != nil:
		const lastQuestion = 5 * time.Second
		claim.Until = x.Now().Add(x.Tool.Reconcile.Settle + lastQuestion)
	}
	return claim
}

// settle writes an outcome to the action's claim, if it has one, and returns that outcome.
func (x *Attempt) settle(outcome *event.Executed) (*event.Executed, error) {
	if x.Action.Decision.Effect == "" {
		return outcome, nil
	}
	// A stop must not keep an outcome from being recorded.
	ctx := x.Owner.Owned()
	return outcome, x.Owner.Persist(ctx, "settle a claim", func() error {
		if x.revision == 0 {
			held, revision, taken, err := x.read(ctx)
			if err != nil || taken || !x.overrides(held.Status, outcome.Status) {
				return err
			}
			x.revision = revision
		}
		_, err := x.Ledger.Put(ctx, x.key(), x.settled(outcome), x.revision)
		if errors.Is(err, bus.ErrConflict) {
			x.revision = 0
		}
		return err
	})
}

// overrides says which word on a claim stands, when a stale owner and the true one both have one.
// Done is final, and a key in doubt is freed only by a resolution. A key that was freed is not put
// in doubt again: its action may have closed, and then nobody could resolve it.
func (x *Attempt) overrides(held, outcome event.Outcome) bool {
	return held == "" || held != event.OK && (outcome == event.OK || x.Action.Resolution != nil)
}
