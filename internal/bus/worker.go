package bus

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/rein-harness/rein/internal/event"
)

// WorkerQueue is the only queue group in which workers may listen, so that one of them gets each call.
const WorkerQueue = "workers"

// WorkerSilence is how long a worker that has a call may go without a heartbeat.
const WorkerSilence = 5 * time.Second

// The errors of a call. After the first two, no worker has it.
var (
	ErrNoWorker     = errors.New("no worker is listening")
	ErrCallTooLarge = errors.New("the call is larger than a NATS message may be")
	ErrWorkerSilent = fmt.Errorf("the worker was silent for %s", WorkerSilence)
)

// switchboard passes what workers send to the calls that wait for it.
type switchboard struct {
	// line tells this connection's calls from those of other replicas.
	line string
	// open holds a *call for each reply subject.
	open sync.Map
}

type call struct {
	alive  chan struct{}
	answer chan *nats.Msg
}

// listenForAnswers subscribes once, and early: in a cluster, an answer could overtake a subscription made for its call.
func (c *Conn) listenForAnswers() error {
	c.calls.line = event.NewID("")
	_, err := c.nc.Subscribe("rein.done.*.*."+c.calls.line+".*", c.calls.connect)
	return err
}

func (s *switchboard) connect(msg *nats.Msg) {
	found, ok := s.open.Load(msg.Subject)
	if !ok {
		return
	}
	waiting := found.(*call)
	if len(msg.Data) == 0 && !noResponders(msg) {
		select {
		case waiting.alive <- struct{}{}:
		default:
		}
	} else if s.open.CompareAndDelete(msg.Subject, waiting) {
		waiting.answer <- msg
	}
}

func noResponders(msg *nats.Msg) bool {
	return len(msg.Data) == 0 && msg.Header.Get("Status") == "503"
}

// CallWorker sends a CloudEvent to one of a tenant's workers, once, and returns its answer.
func (c *Conn) CallWorker(ctx context.Context, tenant, worker string, body []byte) ([]byte, error) {
	// Only whoever got the call knows the random end of its reply subject.
	reply := "rein.done." + Key(tenant, worker, c.calls.line, event.NewID(""))
	waiting := &call{make(chan struct{}, 1), make(chan *nats.Msg, 1)}
	c.calls.open.Store(reply, waiting)
	defer c.calls.open.Delete(reply)

	err := c.nc.PublishMsg(&nats.Msg{
		Subject: "rein.work." + Key(tenant, worker), Reply: reply, Data: body, Header: nats.Header{"Content-Type": {"application/cloudevents+json"}},
	})
	switch {
	case errors.Is(err, nats.ErrMaxPayload):
		return nil, ErrCallTooLarge
	case errors.Is(err, nats.ErrReconnectBufExceeded):
		return nil, fmt.Errorf("%w: NATS cannot be reached", ErrNoWorker)
	case err != nil:
		return nil, err
	}
	silence := time.NewTimer(WorkerSilence)
	defer silence.Stop()
	for {
		select {
		case <-waiting.alive:
			silence.Reset(WorkerSilence)
		case msg := <-waiting.answer:
			if noResponders(msg) {
				return nil, ErrNoWorker
			}
			return msg.Data, nil
		case <-silence.C:
			return nil, ErrWorkerSilent
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
