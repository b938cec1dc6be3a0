package bus

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/task"
	"github.com/rein-harness/rein/internal/wait"
)

// FirstPartition logs each trip and reset before the others do, so its fold is their record.
const FirstPartition = 0

// AlarmSubject is the only one on which the auditor reaches a gatekeeper. It can trip a wire there, and reset none.
const AlarmSubject = "rein.alarm"

func tripSubject(partition int) string { return "rein.trip." + strconv.Itoa(partition) }

// TripInput is a request about trips. One of Alarm, Reset and Copies is set.
type TripInput struct {
	Alarm *api.Alarm `json:"alarm,omitzero"`
	// Reset names a trip of Tenant's.
	Reset  *event.Reset `json:"reset,omitzero"`
	Tenant string       `json:"tenant,omitempty"`
	// Copies are trips as the first partition has them.
	Copies []*task.Trip `json:"copies,omitempty"`
}

// Type implements event.Data.
func (in *TripInput) Type() event.Type {
	if in.Reset != nil {
		return event.WireReset
	}
	return event.WireTripped
}

type tripReceipt struct {
	Trip    *task.Trip   `json:"trip,omitzero"`
	Problem *api.Problem `json:"problem,omitzero"`
}

// Trip has a wire tripped, unless an earlier trip answers the alarm. It returns either once every partition has it.
func (c *Conn) Trip(ctx context.Context, alarm *api.Alarm) (*task.Trip, error) {
	subject := tripSubject(FirstPartition)
	if c.cred.Service == event.Auditor {
		subject = AlarmSubject
	}
	return c.askTrips(ctx, subject, &TripInput{Alarm: alarm})
}

// Reset lifts a tenant's trip, and returns it once every partition has done so.
func (c *Conn) Reset(ctx context.Context, tenant string, reset *event.Reset) (*task.Trip, error) {
	return c.askTrips(ctx, tripSubject(FirstPartition), &TripInput{Reset: reset, Tenant: tenant})
}

// CopyTrips has a partition log what it lacks of some trips.
func (c *Conn) CopyTrips(ctx context.Context, partition int, trips []*task.Trip) error {
	_, err := c.askTrips(ctx, tripSubject(partition), &TripInput{Copies: trips})
	return err
}

// Partitions returns how many the log has.
func (b *Bus) Partitions() int { return b.partitions }

func (c *Conn) askTrips(ctx context.Context, subject string, in *TripInput) (*task.Trip, error) {
	ctx, cancel := context.WithTimeout(ctx, deliverFor)
	defer cancel()
	e := event.New(event.Scope{}, "", time.Now(), in)
	if err := e.Seal(c.cred.Service); err != nil {
		return nil, err
	}
	for failures := 0; ; failures++ {
		var got tripReceipt
		err := c.ask(ctx, subject, e, &got)
		if err == nil && got.Problem != nil {
			err = got.Problem
		}
		if err == nil || api.Lasting(err) {
			return got.Trip, err
		}
		if wait.For(ctx, min(backoff(failures), 200*time.Millisecond)) != nil {
			return nil, fmt.Errorf("not every gatekeeper has logged it: %w", err)
		}
	}
}

// ReceiveTrips handles the partition's requests about trips until ctx ends.
func (s *Shard) ReceiveTrips(ctx context.Context, handle func(*TripInput) (*task.Trip, error)) error {
	return s.receiveTrips(ctx, tripSubject(s.partition), handle)
}

// ReceiveAlarms handles the auditor's alarms until ctx ends.
func (s *Shard) ReceiveAlarms(ctx context.Context, handle func(*api.Alarm) (*task.Trip, error)) error {
	return s.receiveTrips(ctx, AlarmSubject, func(in *TripInput) (*task.Trip, error) {
		if in.Alarm == nil || in.Alarm.By != "" || in.Alarm.Wire == event.WireFreeze {
			return nil, api.Forbidden.Errorf("the auditor may only trip wires")
		}
		return handle(in.Alarm)
	})
}

func (s *Shard) receiveTrips(ctx context.Context, subject string, handle func(*TripInput) (*task.Trip, error)) error {
	return s.conn.answer(ctx, subject, "", maxInputs, func(body []byte) any {
		var e struct {
			Data TripInput `json:"data"`
		}
		var got tripReceipt
		err := json.Unmarshal(body, &e)
		if err != nil {
			err = api.Invalid.Errorf("the input is malformed")
		} else {
			got.Trip, err = handle(&e.Data)
		}
		if err != nil {
			got.Problem = api.ProblemOf(err)
		}
		return got
	})
}

// Trips returns every trip, oldest first, as the log has them now. The first partition must be followed.
func (c *Conn) Trips(ctx context.Context) (all []*task.Trip, err error) {
	err = c.CatchUp(ctx)
	c.each(func(f *follower) {
		if f.partition == FirstPartition {
			all = f.state.Trips.All()
		}
	})
	return all, err
}
