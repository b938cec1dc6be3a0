package gatekeeper

import (
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/rein-harness/rein/internal/manifest"
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

func TestARateHoldsInEverySpanAndRefusesLittleMore(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		q := &manifest.Quota{Max: float64(rapid.IntRange(1, 200).Draw(t, "max")), Every: rapid.SampledFrom([]time.Duration{time.Second, 7 * time.Second, time.Minute, 24 * time.Hour}).Draw(t, "every")}
		var counter Counter
		taken, now := map[time.Time]float64{}, noon
		within := func(span time.Duration) (sum float64) {
			for at, amount := range taken {
				if now.Sub(at) < span {
					sum += amount
				}
			}
			return sum
		}
		for range 150 {
			now = now.Add(time.Duration(rapid.Int64Range(0, int64(q.Every/10)).Draw(t, "pause")))
			amount := float64(rapid.IntRange(0, 5).Draw(t, "amount"))
			room, _ := counter.Add(q, amount, now)
			if room && within(q.Every)+amount > q.Max {
				t.Fatalf("%v was let in on top of %v", amount, within(q.Every))
			}
			if !room && within(q.Every+q.Every/bucketsPerSpan+time.Millisecond)+amount <= q.Max {
				t.Fatalf("%v was refused on top of %v", amount, within(q.Every))
			}
			if room && rapid.IntRange(0, 9).Draw(t, "given back") == 9 {
				counter.Add(q, -amount, now)
			} else if room {
				taken[now] += amount
			}
			if len(counter) > bucketsPerSpan+2 {
				t.Fatalf("the counter has %d buckets", len(counter))
			}
		}
	})
}

func TestDecimalAmountsFillALimitExactly(t *testing.T) {
	var counter Counter
	q := &manifest.Quota{Max: 0.3, Every: time.Hour}
	for i, want := range []bool{true, true, true, false} {
		if room, changed := counter.Add(q, 0.1, noon); room != want || changed != want {
			t.Errorf("tenth %d: room %t, changed %t", i+1, room, changed)
		}
	}
}

func TestSpendIsAlwaysCountedUntilMidnightUTC(t *testing.T) {
	var counter Counter
	q, east := &manifest.Quota{MaxCostUSD: 1}, time.FixedZone("east", 9*3600)
	for _, c := range []struct {
		after time.Duration
		cost  float64
		room  bool
	}{{0, 0.75, true}, {time.Hour, 0.5, false}, {12*time.Hour - time.Millisecond, 0, false}, {12 * time.Hour, 0.75, true}} {
		if room, _ := counter.Add(q, c.cost, noon.Add(c.after).In(east)); room != c.room {
			t.Errorf("%s after noon: room %t", c.after, room)
		}
	}
}
