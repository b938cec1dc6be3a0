package client

import (
	"cmp"
	"context"
	"iter"
	"net/url"
	"strconv"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/wait"
)

// Submission asks for a task.
type Submission struct {
	Agent string `json:"agent"`
	Input string `json:"input"`
	// ID makes the same submission the same task, even from another process. Submit makes one up if it is empty.
	ID           string `json:"id"`
	Conversation string `json:"conversation,omitempty"`
}

// Submit opens a task, and returns once it is on disk.
func (c *Client) Submit(ctx context.Context, ask Submission) (*Task, error) {
	ask.ID = cmp.Or(ask.ID, event.NewID("tsk_"))
	return one[Task](ctx, c, request{path: "/v1/tasks", body: ask})
}

// Run submits a task, and waits until it ends or a person must decide.
func (c *Client) Run(ctx context.Context, ask Submission) (*Task, error) {
	task, err := c.Submit(ctx, ask)
	if err != nil {
		return nil, err
	}
	return c.Wait(ctx, task.ID)
}

// Task returns a task as it stands.
func (c *Client) Task(ctx context.Context, id string) (*Task, error) {
	return one[Task](ctx, c, request{path: taskPath(id)})
}

// Wait returns a task once it has ended or a person must decide.
func (c *Client) Wait(ctx context.Context, id string) (*Task, error) {
	return until(ctx, c, request{path: taskPath(id) + waitQuery}, func(t *Task) bool { return t.Status != Running })
}

// WaitEnd returns a task once it has ended, however long people take.
func (c *Client) WaitEnd(ctx context.Context, id string) (*Task, error) {
	return until(ctx, c, request{path: taskPath(id) + waitQuery + "&until=end"}, func(t *Task) bool { return t.Status.Ended() })
}

// TaskFilter narrows a list of tasks. Its empty fields match all.
type TaskFilter struct {
	Status                    Status
	Agent, User, Conversation string
	// PageSize is how many are fetched at a time.
	PageSize int
}

// Tasks lists the open and recent tasks that the caller may see, newest first.
func (c *Client) Tasks(ctx context.Context, f TaskFilter) iter.Seq2[*Summary, error] {
	filters := map[string]string{"status": string(f.Status), "agent": f.Agent, "user": f.User, "conversation": f.Conversation}
	return pages[Summary](ctx, c, "/v1/tasks"+query(filters, f.PageSize))
}

// Cancel stops a task. A write that has been sent is waited for, so the task may not have ended yet.
func (c *Client) Cancel(ctx context.Context, id, reason string) (*Task, error) {
	return one[Task](ctx, c, request{path: taskPath(id) + "/cancel", body: api.Cancel{Reason: reason}})
}

// Feedback is a person's word on how a task went.
type Feedback struct {
	// Rating is 1 to 5, or 0 for none.
	Rating     int    `json:"rating,omitzero"`
	Comment    string `json:"comment,omitempty"`
	Correction string `json:"correction,omitempty"`
}

// Feedback records feedback on a task, open or ended. It is not retried, since a repeat would count twice.
func (c *Client) Feedback(ctx context.Context, id string, feedback Feedback) (*Task, error) {
	return one[Task](ctx, c, request{path: taskPath(id) + "/feedback", body: feedback, once: true})
}

var waitQuery = "?wait=" + poll.String()

// until repeats a long poll until its answer is enough.
func until[T any](ctx context.Context, c *Client, r request, enough func(*T) bool) (*T, error) {
	for {
		answer, err := one[T](ctx, c, r)
		if err != nil || enough(answer) {
			return answer, err
		}
		// A server that is stopping answers at once.
		if err := wait.For(ctx, firstDelay); err != nil {
			return nil, err
		}
	}
}

func taskPath(id string) string { return "/v1/tasks/" + url.PathEscape(id) }

func query(filters map[string]string, pageSize int) string {
	values := url.Values{}
	if pageSize != 0 {
		values.Set("limit", strconv.Itoa(pageSize))
	}
	for name, value := range filters {
		if value != "" {
			values.Set(name, value)
		}
	}
	return "?" + values.Encode()
}
