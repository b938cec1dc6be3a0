package gatekeeper

import (
	"slices"
	"time"

	"github.com/rein-harness/rein/internal/manifest"
)

// Counter is the stored use of one quota by one agent, tenant or user.
type Counter []bucket

// bucket is an amount that counts until a time, in Unix milliseconds.
type bucket struct {
	Until  int64   `json:"until"`
	Amount float64 `json:"amount"`
}

// bucketsPerSpan bounds a counter's size. An amount counts for up to one bucket longer than it must.
const bucketsPerSpan = 60

// Add does World.Count's sum, and also reports whether the counter changed.
func (c *Counter) Add(q *manifest.Quota, amount float64, now time.Time) (room, changed bool) {
	*c = slices.DeleteFunc(*c, func(b bucket) bool { return b.Until <= now.UnixMilli() })
	sum := amount
	for _, b := range *c {
		sum += b.Amount
	}
	var until time.Time
	if q.MaxCostUSD > 0 {
		const day = 24 * time.Hour
		room, until = sum < q.MaxCostUSD, now.Truncate(day).Add(day)
	} else {
		if room = amount < 0 || !exceeds(sum, q.Max); !room {
			return false, false
		}
		width := max(q.Every/bucketsPerSpan, time.Millisecond)
		until = now.Truncate(width).Add(width + q.Every)
	}
	if i := slices.IndexFunc(*c, func(b bucket) bool { return b.Until == until.UnixMilli() }); i >= 0 {
		(*c)[i].Amount += amount
	} else if amount > 0 {
		*c = append(*c, bucket{until.UnixMilli(), amount})
	}
	return room, amount != 0
}
