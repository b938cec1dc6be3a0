package bus

import (
	"context"
	"errors"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/task"
)

// Store reads what a job's task only refers to.
type Store struct {
	ctx context.Context
	job Job
}

// Store returns the job's store, whose reads end with ctx.
func (j Job) Store(ctx context.Context) Store { return Store{ctx, j} }

// Earlier returns the tasks that came before in the conversation.
func (s Store) Earlier() (task.Conversation, error) {
	return s.job.conn.Conversation(s.ctx, s.job.Task)
}

// Result returns an outcome's whole result, or nil if that is gone.
func (s Store) Result(outcome *event.Executed) (event.JSON, error) {
	if outcome.Stored == nil {
		return outcome.Result, nil
	}
	result, err := s.job.conn.LoadResult(s.ctx, s.job.partition, outcome.Stored.SHA256)
	if errors.Is(err, ErrNoBlob) {
		return nil, nil
	}
	return result, err
}
