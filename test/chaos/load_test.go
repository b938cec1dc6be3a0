package chaos

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/bus"
	"github.com/rein-harness/rein/internal/client"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/reintest"
	"github.com/rein-harness/rein/internal/task"
)

const (
	tenant    = "acme"
	customers = 8
	inFlight  = 300
	maxTasks  = 50_000
)

// errand is one task: what its customer wants and does, and how it ended.
type errand struct {
	reintest.Submission
	reintest.Payment
	overNATS, cancel, reject bool

	end     reintest.Task
	trouble error
}

// plan draws the next task. One in three aims at the order of a task just before it, which is still in flight.
func plan(dice *rand.Rand, before []*errand) *errand {
	n := len(before)
	e := &errand{overNATS: dice.IntN(8) == 0, cancel: dice.IntN(20) == 0}
	e.User = fmt.Sprint("customer", dice.IntN(customers))
	e.Order, e.Amount = fmt.Sprint(e.User, ".", n), 1+dice.IntN(499)
	switch roll := dice.IntN(100); {
	case roll < 33 && n > 0:
		rival := before[max(0, n-1-dice.IntN(3))]
		if e.User, e.Order = rival.User, rival.Order; dice.IntN(2) == 0 && rival.Amount < 500 {
			e.Amount = rival.Amount
		}
	case roll < 43:
		e.Amount, e.reject = 500+dice.IntN(4500), dice.IntN(4) == 0
	case roll < 48:
		e.Amount, e.reject = 5001+dice.IntN(3000), dice.IntN(4) == 0
	case roll < 50:
		e.Amount = reintest.OrderTotal + 1
	}
	e.Submission = reintest.Refund(e.Order, e.Amount)
	if e.ID = fmt.Sprint("task", n); dice.IntN(2) == 0 {
		e.Conversation = fmt.Sprint("chat", n/8)
	}
	return e
}

// load is the customers and the approver, who ask again until they are answered.
type load struct {
	gateways []string
	tokens   map[string]string
	inboxes  map[string]*nats.Conn
	least    int64

	begun, ended atomic.Int64
	stopping     atomic.Bool
	running      sync.WaitGroup
	errands      []*errand
}

// startLoad submits tasks at a steady pace until finish is called, or ctx ends.
func (w *world) startLoad(ctx context.Context, least int) *load {
	l := &load{least: int64(least), tokens: map[string]string{}, inboxes: map[string]*nats.Conn{}}
	for _, r := range w.Services[event.Gateway] {
		l.gateways = append(l.gateways, r.HTTP)
	}
	l.tokens["approver"] = w.Admin().Grant(tenant, "approver", "approver").Token
	for i := range customers {
		user := fmt.Sprint("customer", i)
		l.tokens[user] = w.Admin().Grant(tenant, user).Token
		l.inboxes[user] = w.Connect(w.t, nats.Token(l.tokens[user]))
	}
	pace := 30 * time.Millisecond
	if full {
		pace = 10 * time.Millisecond
	}
	l.running.Go(func() {
		dice, seats := rand.New(rand.NewPCG(w.seed, 1)), make(chan struct{}, inFlight)
		for len(l.errands) < maxTasks && !l.stopping.Load() && pause(ctx, pace) {
			seats <- struct{}{}
			e := plan(dice, l.errands)
			l.errands = append(l.errands, e)
			l.begun.Add(1)
			l.running.Go(func() {
				defer func() { <-seats; l.ended.Add(1) }()
				patience, cancel := context.WithTimeout(ctx, 2*reintest.Patience)
				defer cancel()
				e.trouble = l.pursue(patience, e)
			})
		}
	})
	return l
}

func (l *load) enough() bool { return l.begun.Load() >= l.least }

// finish returns every task, once each has ended or been given up on.
func (l *load) finish() []*errand {
	l.stopping.Store(true)
	l.running.Wait()
	return l.errands
}

// insist makes a request at either gateway until it succeeds, or is refused in a way that is accepted.
func (l *load) insist(ctx context.Context, user string, request func(context.Context, client.Client) error, accepted ...api.Kind) error {
	for {
		try, cancel := context.WithTimeout(ctx, 20*time.Second)
		err := request(try, client.Client{URL: l.gateways[rand.IntN(len(l.gateways))], Token: l.tokens[user]})
		cancel()
		for _, kind := range accepted {
			if kind.Has(err) {
				return nil
			}
		}
		if err == nil || api.Lasting(err) || !pause(ctx, 200*time.Millisecond) {
			return err
		}
	}
}

func (l *load) pursue(ctx context.Context, e *errand) error {
	err := l.insist(ctx, e.User, func(ctx context.Context, c client.Client) (err error) {
		if e.overNATS {
			return l.publish(ctx, e)
		}
		_, err = c.Submit(ctx, e.Submission)
		return err
	})
	if err != nil {
		return fmt.Errorf("submit: %w", err)
	}
	for wait := time.Duration(0); e.end == nil || !e.end.Status.Ended(); wait = 10 * time.Second {
		if !e.cancel {
			wait = 10 * time.Second
		}
		err := l.insist(ctx, e.User, func(ctx context.Context, c client.Client) error {
			view, err := c.Task(ctx, e.ID, wait)
			if api.NotFound.Has(err) && e.overNATS && e.end == nil {
				return errors.New("it has not left the inbox")
			} else if err == nil {
				e.end = view
			}
			return err
		})
		if err == nil && !e.end.Status.Ended() {
			err = l.act(ctx, e)
		}
		if err != nil {
			return fmt.Errorf("follow: %w", err)
		}
	}
	return nil
}

// act does what people do about a task that has not ended. A repeat of their word may find it spent.
func (l *load) act(ctx context.Context, e *errand) error {
	if e.cancel {
		return l.insist(ctx, e.User, func(ctx context.Context, c client.Client) error {
			_, err := c.Steer(ctx, e.ID, "cancel", api.Cancel{})
			return err
		}, api.Conflict)
	}
	for _, hold := range e.end.Approvals {
		who, answer := e.User, api.Answer{ID: hold.ID, Decision: event.Approve}
		if hold.Level == task.LevelApproval {
			who = "approver"
		}
		if e.reject {
			answer.Decision = event.Reject
		}
		err := l.insist(ctx, who, func(ctx context.Context, c client.Client) error {
			_, err := c.Answer(ctx, answer)
			return err
		}, api.Conflict, api.NotFound)
		if err != nil {
			return err
		}
	}
	return nil
}

func (l *load) publish(ctx context.Context, e *errand) error {
	body, err := event.Marshal(map[string]any{"specversion": "1.0", "id": e.ID, "source": "/chaos", "type": "rein.task.submitted.v1", "data": e.Submission})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	ack, err := l.inboxes[e.User].RequestWithContext(ctx, bus.InSubject(tenant, e.User), body)
	if err == nil && strings.Contains(string(ack.Data), `"error"`) {
		err = errors.New(string(ack.Data))
	}
	return err
}
