package auditor

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/manifest"
	"github.com/rein-harness/rein/internal/trail"
)

// memory is how far back a relative wire looks for what is usual.
const memory = 7 * 24 * time.Hour

// lately is how long ago a tool must have failed for its breaker to be looked at. An older fault has had its look.
const lately = 30 * time.Second

// figures are a trip's evidence.
type figures = map[string]any

func (s subject) target() event.Target { return event.Target{Tenant: s.tenant, Agent: s.agent} }

func (s subject) since(t time.Time) trail.Span {
	return trail.Span{Tenant: s.tenant, Agent: s.agent, Since: t}
}

// reading is a wire's history, and when it was read.
type reading struct {
	trail.Tally
	read time.Time
}

// nearest counts in ever longer ends of a span until one holds enough, so that a busy agent's last seconds are all that is read.
func nearest(span trail.Span, enough int, count func(trail.Span) (trail.Tally, error)) (trail.Tally, error) {
	for _, reach := range []time.Duration{10 * time.Second, 5 * time.Minute} {
		near := span
		if near.Since = time.Now().Add(-reach); near.Since.Before(span.Since) {
			break
		}
		if t, err := count(near); err != nil || float64(t.All) >= float64(enough) {
			return t, err
		}
	}
	return count(span)
}

// breaker opens the breaker of each tool whose backend fails too many of its calls.
func (w *watcher) breaker(ctx context.Context, s subject, b *manifest.Breaker) error {
	tools, err := w.store.Faulty(ctx, s.since(time.Now().Add(-lately)))
	for _, tool := range tools {
		on := s.target()
		on.Tool = tool
		span, armed := w.span(event.WireBreaker, on, b.Window)
		if !armed {
			continue
		}
		calls, failed := nearest(span, b.MinCalls, func(span trail.Span) (trail.Tally, error) { return w.store.Faults(ctx, span, tool, b.MinCalls) })
		if failed == nil && float64(calls.All) >= float64(b.MinCalls) && calls.Rate() >= b.FailureRate {
			failed = w.raise(ctx, s, event.Tripped{
				Wire: event.WireBreaker, Response: event.OpenBreaker, Target: on, ProbeMS: b.ProbeEvery.Milliseconds(),
				Reason: fmt.Sprintf("The breaker of %s is open: %d of its last %d calls met a timeout, a 5xx or a lost connection.", tool, calls.Hits, calls.All),
			}, calls.First, figures{"calls": calls.All, "faults": calls.Hits, "since": calls.First, "threshold": b.FailureRate})
		}
		err = errors.Join(err, failed)
	}
	return err
}

// surge freezes an agent's writes when a window holds far more than those before it did.
// Windows with none are left out, so that an agent which works in bursts is compared with its bursts.
func (w *watcher) surge(ctx context.Context, s subject, wire *manifest.Surge) error {
	span, armed := w.span(event.WireWriteSurge, s.target(), wire.Window)
	if !armed {
		return nil
	}
	now := time.Now()
	writes, err := w.store.Writes(ctx, span, now, wire.Window)
	if err != nil || float64(writes.All) < float64(wire.MinWrites) {
		return err
	}
	over := func(past trail.Tally) bool {
		return float64(past.Hits) >= float64(wire.MinHistory) && float64(writes.All) > wire.Factor*float64(past.All)/float64(past.Hits)
	}
	// History is costly to read. A recent reading can clear the wire, but not trip it.
	last, known := w.rates.Get(look{s, event.WireWriteSurge})
	if known && !over(last.Tally) && (float64(last.Hits) >= float64(wire.MinHistory) || now.Sub(last.read) < wire.Window/4) {
		return nil
	}
	past, err := w.store.Writes(ctx, s.since(now.Add(-max(memory, wire.Window*time.Duration(min(wire.MinHistory, 25)+1)))), now.Add(-wire.Window), wire.Window)
	if err != nil {
		return err
	}
	if w.rates.Add(look{s, event.WireWriteSurge}, reading{past, now}); !over(past) {
		return nil
	}
	usual := float64(past.All) / float64(past.Hits)
	return w.raise(ctx, s, event.Tripped{
		Wire: event.WireWriteSurge, Response: event.FreezeWrites, Target: s.target(),
		Reason: fmt.Sprintf("Writes are frozen: agent %s made %d within %s, where %.1f is usual.", s.agent, writes.All, wire.Window, usual),
	}, writes.First, figures{"writes": writes.All, "since": writes.First, "usual": usual, "windows_of_history": past.Hits, "factor": wire.Factor})
}

// passRate withdraws a version that passes clearly fewer checks than the one before it.
func (w *watcher) passRate(ctx context.Context, s subject, wire *manifest.PassRate) error {
	on := s.target()
	on.Version = s.version
	span, armed := w.span(event.WirePassRate, on, memory)
	if !armed {
		return nil
	}
	previous, err := w.agents.Previous(ctx, s.agent, s.version)
	if err != nil || previous.Version == "" {
		return err
	}
	judged := 5 * wire.MinChecks
	now, err := nearest(span, judged, func(span trail.Span) (trail.Tally, error) { return w.store.Passes(ctx, span, s.version, judged) })
	if err != nil || float64(now.All) < float64(wire.MinChecks) || 1-now.Rate() < wire.Drop-1e-9 {
		return err
	}
	before, known := w.rates.Get(look{s, event.WirePassRate})
	if !known {
		if before.Tally, err = w.store.Passes(ctx, s.since(time.Now().Add(-memory)), previous.Version, 10*judged); err != nil {
			return err
		}
		w.rates.Add(look{s, event.WirePassRate}, before)
	}
	if float64(before.All) < float64(wire.MinChecks) || !dropped(before.Tally, now, wire.Drop) {
		return nil
	}
	return w.raise(ctx, s, event.Tripped{
		Wire: event.WirePassRate, Response: event.RollBack, Target: on,
		Reason: fmt.Sprintf("Agent %s is rolled back to version %s: this one passed %.0f%% of its checks, and that one %.0f%%.", s.agent, previous.Version, 100*now.Rate(), 100*before.Rate()),
	}, now.First, figures{"checks": now.All, "passed": now.Hits, "previous_version": previous.Version, "previous_checks": before.All, "previous_passed": before.Hits})
}

// dropped reports whether a rate has fallen by drop, and by more than chance explains.
// The wire looks after every failure, so chance gets many tries, and the bar is four standard errors.
func dropped(before, now trail.Tally, drop float64) bool {
	pooled := trail.Tally{All: before.All + now.All, Hits: before.Hits + now.Hits}.Rate()
	noise := math.Sqrt(pooled * (1 - pooled) * (1/float64(before.All) + 1/float64(now.All)))
	fall := before.Rate() - now.Rate()
	return fall >= drop-1e-9 && fall >= 4*noise
}
