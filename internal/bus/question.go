package bus

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/keys"
)

// trailSubject is where the auditor, which alone can log in to ClickHouse, answers questions.
const trailSubject = "rein.trail"

// Question is something that the auditor can be asked. Only its name and parameters travel, never SQL.
type Question[Q, A any] struct {
	name     string
	patience time.Duration
}

// The questions.
var (
	AskStats  = Question[api.Span, *api.Stats]{"stats", 30 * time.Second}
	AskSearch = Question[api.Search, []api.Hit]{"search", 30 * time.Second}
	// NATS forgets after two minutes that an answer is owed.
	AskErase  = Question[api.Erasure, api.Erased]{"erase", 110 * time.Second}
	askEvents = Question[trailQuery, trailPage]{"events", 2 * requestTimeout}
)

type asked[Q any] struct {
	Name   string `json:"name"`
	Params Q      `json:"params"`
}

type answered[A any] struct {
	Answer A      `json:"answer,omitzero"`
	Error  string `json:"error,omitempty"`
}

// Ask returns an auditor's answer.
func (q Question[Q, A]) Ask(ctx context.Context, c *Conn, params Q) (none A, _ error) {
	body, err := event.Marshal(asked[Q]{q.name, params})
	if err != nil {
		return none, err
	}
	ctx, cancel := context.WithTimeout(ctx, q.patience)
	defer cancel()
	msg, err := c.nc.RequestWithContext(ctx, trailSubject, body)
	if errors.Is(err, nats.ErrNoResponders) {
		return none, errors.New("no auditor answers: start one, or for the embedded ClickHouse run `rein audit install`")
	} else if err != nil {
		return none, fmt.Errorf("no auditor answers within %s: %w", q.patience, err)
	}
	var reply answered[A]
	if err := json.Unmarshal(msg.Data, &reply); err != nil || reply.Error == "" {
		return reply.Answer, err
	}
	return none, errors.New(reply.Error)
}

// Responder answers one kind of question.
type Responder struct {
	name   string
	answer func(ctx context.Context, params event.JSON) (any, error)
}

// By returns a responder for ServeTrail.
func (q Question[Q, A]) By(answer func(context.Context, Q) (A, error)) Responder {
	return Responder{q.name, func(ctx context.Context, encoded event.JSON) (any, error) {
		var params Q
		if json.Unmarshal(encoded, &params) != nil {
			return nil, errors.New("the question is malformed")
		}
		return answer(ctx, params)
	}}
}

// ServeTrail answers questions until ctx ends. ready is called before each.
func (c *Conn) ServeTrail(ctx context.Context, ready func(context.Context), responders ...Responder) error {
	return c.answer(ctx, trailSubject, "auditors", 16, func(request []byte) any {
		var q asked[event.JSON]
		_ = json.Unmarshal(request, &q) // a malformed one has no name
		for _, r := range responders {
			if r.name == q.Name {
				ready(ctx)
				answer, err := r.answer(ctx, q.Params)
				if err != nil {
					return answered[any]{Error: err.Error()}
				}
				return answered[any]{Answer: answer}
			}
		}
		return answered[any]{Error: fmt.Sprintf("the auditor knows no question %.40q", q.Name)}
	})
}

// Keys returns the service's own signing key, and what checks those of all the services.
func (c *Conn) Keys() (keys.Signer, *keys.Verifier) { return c.cred.Signer, c.verifier }
