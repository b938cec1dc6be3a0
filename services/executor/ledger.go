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
	// Until is when a done key's lifetime ends, or when reconciliation will have given up on an unknown one.
	Until time.Time `json:"until,omitzero"`
}

// orphanAfter is how long a repeat waits for a pending claim before it asks whether that was abandoned.
const orphanAfter = time.Second

func (x *Attempt) key() string {
	sum := sha256.Sum256([]byte(x.Action.Decision.Effect))
	return bus.Key(x.Task.Tenant, hex.EncodeToString(sum[:20]))
}

func (x *Attempt) pending() Claim {
	d := x.Action.Decision
	who := bus.Claimant{Key: x.Task.Key(), Partition: x.Owner.Partition(), Action: x.Action.ID, Allowed: x.Action.DecidedAt}
	return Claim{Claimant: who, Effect: d.Effect, User: x.Task.User, Digest: d.Digest}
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
		switch mine := held.Action == x.Action.ID; {
		case expect == 0:
			return nil, x.later() // another's claim is still being replicated
		case held.Status == event.Failed:
		case mine:
			// Had it been started, this owner's own append of started is about to be fenced.
			x.revision = expect
			return nil, nil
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

// recall reads the claim of an action that was started. It returns the outcome if the claim was settled.
func (x *Attempt) recall(ctx context.Context) (mine bool, _ *event.Executed, err error) {
	if x.Action.Decision.Effect == "" {
		return false, nil, nil
	}
	held, revision, err := x.Ledger.Get(ctx, x.key())
	if err != nil || held.Action != x.Action.ID {
		return false, nil, err
	}
	switch held.Status {
	case event.OK:
		return true, &event.Executed{Status: event.OK, Result: held.Result, Attempts: 1}, nil
	case event.Failed:
		return true, &event.Executed{Status: event.Failed, Code: event.CodeRefused, Reason: "The call failed, and the executor stopped before it could record why.", Retryable: true}, nil
	default:
		x.revision = revision
		return true, nil, nil
	}
}

// settle writes an outcome to the action's claim, if it has one, and returns that outcome.
func (x *Attempt) settle(outcome *event.Executed) (*event.Executed, error) {
	if x.Action.Decision.Effect == "" {
		return outcome, nil
	}
	settled := x.pending()
	switch settled.Status = outcome.Status; {
	case outcome.Status == event.OK:
		if settled.Result = outcome.Result; x.Tool != nil && x.Tool.EffectLifetime > 0 {
			settled.Until = x.Now().Add(x.Tool.EffectLifetime)
		}
	case outcome.Status == event.Unknown && x.Tool != nil && x.Tool.Reconcile != nil:
		const lastQuestion = 5 * time.Second
		settled.Until = x.Now().Add(x.Tool.Reconcile.Settle + lastQuestion)
	}
	// A stop must not keep an outcome from being recorded.
	ctx := x.Owner.Owned()
	return outcome, x.Owner.Persist(ctx, "settle a claim", func() error {
		if x.revision == 0 {
			held, revision, err := x.Ledger.Get(ctx, x.key())
			if err != nil || held.Action != x.Action.ID || !x.overrides(held.Status, outcome.Status) {
				return err
			}
			x.revision = revision
		}
		_, err := x.Ledger.Put(ctx, x.key(), settled, x.revision)
		x.revision = 0
		return err
	})
}

// overrides says which word on a claim stands, when a stale owner and the true one both have one.
// Done is final, and a key in doubt is freed only by a resolution.
func (x *Attempt) overrides(held, outcome event.Outcome) bool {
	switch held {
	case event.OK:
		return false
	case event.Unknown:
		return outcome == event.OK || x.Action.Resolution != nil
	default:
		return true
	}
}
