package bus

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/task"
	"github.com/rein-harness/rein/internal/wait"
)

// deliverFor is how long an input waits for its partition to have an owner. It outlasts a takeover.
const deliverFor = 15 * time.Second

// maxInputs bounds the inputs that a partition's owner has in hand.
const maxInputs = 8192

// receipt is the owner's answer to an input. Seq is where its fold stood afterwards.
type receipt struct {
	Task    *task.View   `json:"task,omitzero"`
	Problem *api.Problem `json:"problem,omitzero"`
	Seq     uint64       `json:"seq"`
}

func routeSubject(partition int) string { return "rein.route." + strconv.Itoa(partition) }

// NewHoldID returns an id for a hold. It names the partition, so that an answer can be routed by it.
func (s *Shard) NewHoldID() string { return event.NewID("apr_" + strconv.Itoa(s.partition) + "_") }

// place returns the partition that an input belongs to.
func (c *Conn) place(ctx context.Context, in *api.Input) (int, error) {
	spread := func(ids ...string) int { return int(hash(ids...) % uint64(c.partitions)) } //nolint:gosec // at most MaxPartitions
	switch {
	case in.Submit != nil && in.Submit.Conversation != "":
		return spread(in.Caller.Tenant, in.Caller.User, in.Submit.Conversation), nil
	case in.Submit != nil:
		return spread(in.Caller.Tenant, in.Submit.ID), nil
	case in.Act != nil && in.Act.Conversation != "":
		return spread(in.Caller.Tenant, in.Caller.User, in.Act.Conversation), nil
	case in.Act != nil:
		return spread(in.ActKey()), nil
	case in.Refuse != nil:
		return spread(in.Caller.Tenant, in.Caller.User), nil
	case in.Answer != nil:
		number, _, _ := strings.Cut(strings.TrimPrefix(in.Answer.ID, "apr_"), "_")
		if partition, err := strconv.Atoi(number); err == nil && partition >= 0 && partition < c.partitions {
			return partition, nil
		}
		return 0, api.NoApproval(in.Answer.ID)
	}
	if _, f := c.inMemory(in.Key); f != nil {
		return f.partition, nil
	}
	line, err := c.lookUp(ctx, in.Key)
	if err == nil && line == nil {
		err = api.NoTask(in.Key.Task)
	}
	if err != nil {
		return 0, err
	}
	return line.Partition, nil
}

// Deliver passes an input to the gatekeeper that owns its partition, and returns the task once the
// log has it. Every input is safe to deliver twice.
func (c *Conn) Deliver(ctx context.Context, in *api.Input) (*task.View, error) {
	ctx, cancel := context.WithTimeout(ctx, deliverFor)
	defer cancel()
	partition, err := c.place(ctx, in)
	if err != nil {
		return nil, err
	}
	e := event.New(event.Scope{}, "", time.Now(), in)
	if err := e.Seal(c.cred.Service); err != nil {
		return nil, err
	}
	var got receipt
	for failures := 0; ; failures++ {
		if err = c.ask(ctx, routeSubject(partition), e, &got); err == nil && got.Problem != nil {
			err = got.Problem
		}
		if err == nil {
			break
		}
		if err = cmp.Or(c.halted(), err); !api.Unavailable.Has(api.ProblemOf(err)) {
			return nil, err
		}
		if got = (receipt{}); wait.For(ctx, min(backoff(failures), 200*time.Millisecond)) != nil {
			return nil, fmt.Errorf("no gatekeeper took the request: %w", err)
		}
	}
	// Whoever is told of a change can read it here at once.
	if f := c.following(partition); f != nil {
		_ = f.reach(ctx, got.Seq) // it is on disk whether or not this reader keeps up
	}
	return got.Task, nil
}

// ask makes one request of another service.
func (c *Conn) ask(ctx context.Context, subject string, request, reply any) error {
	body, err := event.Marshal(request)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 2*requestTimeout)
	defer cancel()
	msg, err := c.nc.RequestWithContext(ctx, subject, body)
	if err != nil {
		return err
	}
	return json.Unmarshal(msg.Data, reply)
}

// answer replies to each request on a subject with what handle returns, until ctx ends.
func (c *Conn) answer(ctx context.Context, subject, queue string, limit int, handle func(body []byte) any) error {
	var (
		mu      sync.Mutex
		running sync.WaitGroup
		workers = newPool(limit)
		inHand  = make(chan struct{}, limit)
	)
	sub, err := c.nc.QueueSubscribe(subject, queue, func(msg *nats.Msg) {
		// Whoever reads the log can have it delivered to any subject, but its messages keep their own.
		// And an answer goes out with this service's rights, so it goes only to an inbox.
		if msg.Subject != subject || !strings.HasPrefix(msg.Reply, "_") {
			return
		}
		inHand <- struct{}{}
		mu.Lock()
		defer mu.Unlock()
		if ctx.Err() != nil {
			<-inHand
			return
		}
		running.Add(1)
		workers.run("", func() {
			defer func() { <-inHand; running.Done() }()
			if reply, err := event.Marshal(handle(msg.Data)); err == nil {
				_ = msg.Respond(reply) // the sender asks again
			}
		})
	})
	if err != nil {
		return err
	}
	<-ctx.Done()
	err = sub.Unsubscribe()
	mu.Lock()
	mu.Unlock() //nolint:staticcheck // once it has been had, no handler starts
	running.Wait()
	return err
}

// Receive handles the partition's inputs until ctx ends.
func (s *Shard) Receive(ctx context.Context, handle func(context.Context, *api.Input) (*task.View, error)) error {
	return s.conn.answer(ctx, routeSubject(s.partition), "", maxInputs, func(body []byte) any {
		var e struct {
			Data api.Input `json:"data"`
		}
		var got receipt
		err := json.Unmarshal(body, &e)
		if err != nil {
			err = api.Invalid.Errorf("the input is malformed")
		} else {
			got.Task, err = handle(s.working, &e.Data)
		}
		if err != nil {
			got.Problem = api.ProblemOf(err)
		}
		s.Read(func(*task.Partition) { got.Seq = s.f.seq })
		return got
	})
}
