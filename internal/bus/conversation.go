package bus

import (
	"context"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/task"
)

const cachedConversations = 512

// sitting is one stay of a task in memory. Only the end of a task changes its conversation,
// which runs one task at a time, so what came before is fixed for a sitting.
type sitting struct {
	event.Key
	created  int64
	restores int
}

func threadKey(t task.Thread) string { return Key(t.Tenant, t.User, t.Conversation) }

// Thread returns the tasks of a conversation that have ended, as they are stored now.
func (c *Conn) Thread(ctx context.Context, thread task.Thread) (task.Conversation, error) {
	ended, _, err := NewTable[task.Conversation](c, Conversations).Get(ctx, threadKey(thread))
	return ended, err
}

// Conversation returns the tasks that came before t in its conversation.
func (c *Conn) Conversation(ctx context.Context, t *task.Task) (task.Conversation, error) {
	if t.Conversation == "" || t.Queued {
		return nil, nil
	}
	now := sitting{t.Key(), t.Created.UnixMicro(), t.Restores}
	if earlier, ok := c.threads.Get(now); ok {
		return earlier, nil
	}
	earlier, err := c.Thread(ctx, t.Thread())
	if err != nil {
		return nil, err
	}
	earlier = earlier.Before(t.Task)
	c.threads.Add(now, earlier)
	return earlier, nil
}

// Remember adds an ended task to its conversation.
func (c *Conn) Remember(ctx context.Context, t *task.Task) error {
	// A task that was stopped in the queue, or refused at entry, never took its turn.
	if t.Conversation == "" || t.Queued || t.Status == event.Rejected {
		return nil
	}
	c.threads.Remove(sitting{t.Key(), t.Created.UnixMicro(), t.Restores})
	_, err := NewTable[task.Conversation](c, Conversations).Update(ctx, threadKey(t.Thread()), func(earlier *task.Conversation, _ bool) (changed bool) {
		*earlier, changed = earlier.With(t.Exchange())
		return changed
	})
	return err
}
