package gatekeeper

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/bus"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/task"
)

// copiesAtOnce keeps a request, evidence and all, well inside one NATS message.
const copiesAtOnce = 8

// panel logs trips and resets in one partition. The first partition's decides on each, logs it, and then has
// the others log it. Whoever takes that partition over does so again, which finishes what a crash left half done.
type panel struct {
	*gatekeeper
	shard *bus.Shard
	// mu keeps two alarms from both finding no trip.
	mu sync.Mutex
}

func (g *gatekeeper) servePanel(ctx context.Context, s *bus.Shard) {
	p := &panel{gatekeeper: g, shard: s}
	var wg sync.WaitGroup
	defer wg.Wait()
	if s.Partition() == bus.FirstPartition {
		var all []*task.Trip
		s.Read(func(state *task.Partition) { all = state.Trips.All() })
		wg.Go(func() { _ = p.spread(ctx, all...) }) // it fails only when ctx ends
		wg.Go(func() {
			_ = g.conn.Persist(ctx, "receive alarms", func() error {
				return s.ReceiveAlarms(ctx, func(alarm *api.Alarm) (*task.Trip, error) { return p.handle(ctx, &bus.TripInput{Alarm: alarm}) })
			})
		})
	}
	_ = g.conn.Persist(ctx, "receive trips", func() error {
		return s.ReceiveTrips(ctx, func(in *bus.TripInput) (*task.Trip, error) { return p.handle(ctx, in) })
	})
}

func (p *panel) handle(ctx context.Context, in *bus.TripInput) (*task.Trip, error) {
	p.mu.Lock()
	if in.Alarm == nil && in.Reset == nil {
		defer p.mu.Unlock()
		return nil, p.log(ctx, in.Copies...)
	}
	var w *task.Trip
	now := time.Now().UTC().Truncate(time.Microsecond)
	p.shard.Read(func(state *task.Partition) {
		if in.Alarm != nil {
			w = tripped(state.Trips, in.Alarm, now)
		} else {
			w = lifted(state.Trips.Find(in.Tenant, in.Reset.ID), in.Reset, now)
		}
	})
	if w == nil {
		p.mu.Unlock()
		return nil, api.NoTrip(in.Reset.ID)
	}
	err := p.log(ctx, w)
	if p.mu.Unlock(); err != nil {
		return nil, err
	}
	return w, p.spread(ctx, w)
}

// tripped returns the trip that answers an alarm: an earlier one, or else a new one.
func tripped(trips task.Trips, alarm *api.Alarm, now time.Time) *task.Trip {
	last := trips.Latest(alarm.Wire, alarm.Target)
	// A person's freeze rests on no evidence, so no reset answers it.
	if last != nil && last.Answers(alarm.Seen) && (last.Active || alarm.By == "") {
		return last
	}
	w := &task.Trip{Tripped: alarm.Tripped, Time: now, Active: true}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %d", w.Wire, w.Target, alarm.Seen.UnixMicro()))
	// An alarm that is repeated after a crash gets the same id, and so does its alert.
	if w.ID = fmt.Sprintf("trp_%x", sum[:8]); trips.Find(w.Tenant, w.ID) != nil {
		w.ID = event.NewID("trp_")
	}
	return w
}

func lifted(w *task.Trip, reset *event.Reset, now time.Time) *task.Trip {
	if w == nil || !w.Active {
		return w
	}
	return &task.Trip{Tripped: w.Tripped, Time: w.Time, Reset: &task.Lifted{By: reset.By, Note: reset.Note, Time: now}}
}

// log appends what the partition lacks of some trips. People are told first, so a crash repeats an alert and never loses it.
func (p *panel) log(ctx context.Context, trips ...*task.Trip) error {
	var events []*event.Event
	for _, w := range trips {
		var known *task.Trip
		p.shard.Read(func(state *task.Partition) { known = state.Trips.Find(w.Tenant, w.ID) })
		scope, before := event.Scope{Tenant: w.Tenant, Agent: w.Agent}, len(events)
		if known == nil {
			events = append(events, event.New(scope, "", w.Time, &w.Tripped))
		}
		if !w.Active && (known == nil || known.Active) {
			events = append(events, event.New(scope, "", w.Reset.Time, &event.Reset{ID: w.ID, By: w.Reset.By, Note: w.Reset.Note}))
		}
		if len(events) > before {
			if err := p.alert(ctx, w, events[len(events)-1]); err != nil {
				return err
			}
		}
	}
	return p.shard.Append(events...)
}

// spread returns once every other partition has the trips. One that has no owner holds up no other.
func (p *panel) spread(ctx context.Context, trips ...*task.Trip) error {
	errs := make([]error, p.conn.Partitions())
	var wg sync.WaitGroup
	for partition := bus.FirstPartition + 1; partition < len(errs); partition++ {
		wg.Go(func() {
			for some := range slices.Chunk(trips, copiesAtOnce) {
				errs[partition] = p.conn.Persist(ctx, "log a trip in every partition", func() error { return p.conn.CopyTrips(ctx, partition, some) })
			}
		})
	}
	wg.Wait()
	return errors.Join(errs...)
}
