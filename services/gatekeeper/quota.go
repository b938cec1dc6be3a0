package gatekeeper

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/expr"
	"github.com/rein-harness/rein/internal/manifest"
	"github.com/rein-harness/rein/internal/task"
)

// share is an amount of one quota.
type share struct {
	quota  *manifest.Quota
	amount float64
}

// takeQuotas counts an allow against its tool's rates, or turns it into a denial.
// A crash before the decision is stored counts it twice, which errs on the safe side.
func (r *review) takeQuotas(tool *manifest.Tool, d *event.Decided, vars *expr.Vars) error {
	var shared []share
	for _, q := range tool.Quotas {
		if q.Concurrent > 0 {
			continue
		}
		amount := 1.0
		if q.Sum != nil {
			var err error
			if amount, err = q.Sum.Number(vars); err != nil || amount < 0 {
				deny(d, event.CodeExpressionFailed, q.Source, "The policy could not be applied to this call: the sum of the limit "+q.ID+" is not a number of 0 or more.")
				return nil //nolint:nilerr // the denial is the answer
			}
		}
		if q.Per != manifest.PerTask {
			shared = append(shared, share{q, amount})
			continue
		}
		if exceeds(r.counted(q)+amount, q.Max) {
			overQuota(d, q)
			return nil
		}
		if d.Counted == nil {
			d.Counted = map[string]float64{}
		}
		d.Counted[q.ID] = amount
	}
	full, err := takeAll(r.world, r.Task, shared, r.now)
	if full != nil {
		overQuota(d, full)
	}
	return err
}

// counted sums what the task has taken of a quota of its own.
func (r *review) counted(q *manifest.Quota) (sum float64) {
	for _, a := range slices.Concat(r.Done, r.Open) {
		if a.Decision != nil && (q.Every == 0 || r.now.Sub(a.Time) < q.Every) {
			sum += a.Decision.Counted[q.ID]
		}
	}
	return sum
}

// exceeds allows for the rounding in a sum of decimal amounts.
func exceeds(sum, limit float64) bool { return sum > limit*(1+1e-12) }

// takeAll takes every share or none, and returns the quota that had no room.
func takeAll(world World, t *task.Task, shares []share, now time.Time) (*manifest.Quota, error) {
	for i, s := range shares {
		room, err := world.Count(s.quota, t, s.amount, now)
		if room && err == nil {
			continue
		}
		for _, taken := range shares[:i] {
			_, back := world.Count(taken.quota, t, -taken.amount, now)
			err = errors.Join(err, back)
		}
		return s.quota, err
	}
	return nil, nil
}

func overQuota(d *event.Decided, q *manifest.Quota) {
	deny(d, event.CodeRateLimit, q.Source, describe(q))
	d.Retryable = q.Every > 0
}

func describe(q *manifest.Quota) string {
	if q.Every == 0 {
		return fmt.Sprintf("The limit %s, of %v per %s, has been reached.", q.ID, q.Max, q.Per)
	}
	return fmt.Sprintf("The limit %s, of %v per %s in %s, has been reached.", q.ID, q.Max, q.Per, q.Every)
}

// chargeTurn counts a turn's cost against the daily caps, as its first action is first ruled on.
// It returns the stop for a cap that is used up.
func (r *review) chargeTurn(a *task.Action) (*event.Stop, error) {
	if r.agent == nil || a.Origin != event.FromModel || a.Index > 0 || a.Hold != nil {
		return nil, nil
	}
	return charge(r.world, r.agent, r.Task, r.Turns[len(r.Turns)-1].Usage.CostUSD, r.now)
}

func charge(world World, agent *manifest.Agent, t *task.Task, cost event.USD, now time.Time) (over *event.Stop, _ error) {
	for _, q := range agent.Quotas {
		if q.MaxCostUSD == 0 {
			continue
		}
		room, err := world.Count(q, t, cost, now)
		if err != nil {
			return nil, err
		}
		if !room {
			over = task.Escalate(event.CodeSpendingCap, "The limit %s, of $%v of model spend per %s and day, has been reached.", q.ID, q.MaxCostUSD, q.Per)
		}
	}
	return over, nil
}
