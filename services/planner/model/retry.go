package model

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/rein-harness/rein/internal/event"
)

const (
	maxAttempts   = 4
	firstBackoff  = time.Second
	maxRetryAfter = time.Minute
)

// waiter passes time, or returns the context's error.
type waiter func(ctx context.Context, d time.Duration) error

// retrying repeats the attempts that may go better next time.
type retrying struct {
	model Model
	wait  waiter
}

func (r *retrying) Turn(ctx context.Context, req *Request) (*Reply, error) {
	var spent event.Usage
	next := req
	for attempt := 1; ; attempt++ {
		reply, err := r.model.Turn(ctx, next)
		if err == nil {
			addUsage(&reply.Turn.Usage, spent)
			return reply, nil
		}
		failure, classified := errors.AsType[*Error](err)
		if !classified {
			return nil, err
		}
		addUsage(&spent, failure.Usage)
		if attempt == maxAttempts || !failure.retryable() {
			failure.Usage = spent
			return nil, failure
		}
		if failure.Class == BadGeneration {
			next = withNote(req, failure.Reason)
		}
		if err := r.wait(ctx, backoff(attempt, failure.RetryAfter)); err != nil {
			return nil, err
		}
	}
}

func (e *Error) retryable() bool {
	return !e.permanent && (e.Class == RateLimited || e.Class == Unavailable || e.Class == BadGeneration)
}

// backoff adds jitter to a server's own wait too, or the tasks that it turned away would return as one.
func backoff(attempt int, asked time.Duration) time.Duration {
	half := firstBackoff << (attempt - 1) / 2
	return max(half, min(asked, maxRetryAfter)) + rand.N(half) //nolint:gosec // jitter needs no secrecy
}

func withNote(req *Request, reason string) *Request {
	noted := *req
	noted.Messages = func() []Message {
		note := "Your last reply was discarded, and none of its tool calls ran: " + reason + "\nCorrect this and reply again."
		return append(slices.Clip(req.Messages()), Message{Text: note})
	}
	return &noted
}
