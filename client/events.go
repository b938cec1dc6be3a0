package client

import (
	"context"
	"encoding/json"
	"io"
	"iter"
	"net/http"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/wait"
	"github.com/rein-harness/rein/internal/wire"
)

// Events returns a task's events so far.
func (c *Client) Events(ctx context.Context, id string) ([]*Event, error) {
	events, _, err := call[[]*Event](ctx, c, request{path: taskPath(id) + "/events"})
	return events, err
}

// Stream yields a task's events as they happen, until it ends: all, or those after the event that
// after names. It goes on where a lost connection left off. An error is the last that it yields.
func (c *Client) Stream(ctx context.Context, id, after string) iter.Seq2[*Event, error] {
	return func(yield func(*Event, error) bool) {
		if err := c.follow(ctx, id, after, func(e *Event) bool { return yield(e, nil) }); err != nil {
			yield(nil, err)
		}
	}
}

func (c *Client) follow(ctx context.Context, id, after string, each func(*Event) bool) error {
	for failures, ended := 0, false; ; {
		var finished, left bool
		var malformed error
		err := c.exchange(ctx, http.MethodGet, taskPath(id)+"/events", nil, wire.StreamHeader(after), func(resp *http.Response, from io.Reader) error {
			failures, finished = 0, resp.StatusCode == http.StatusNoContent
			return wire.ReadStream(from, func(data []byte) bool {
				var e Event
				if malformed = json.Unmarshal(data, &e); malformed == nil {
					after, finished = e.ID, e.Type == string(event.TaskFinished)
					left = !each(&e)
				}
				return malformed == nil && !left
			})
		})
		if err != nil {
			if err := c.pause(ctx, err, failures); err != nil {
				return err
			}
			failures++
			continue
		}
		if malformed != nil || left || finished || ended {
			return malformed
		}
		// A server that stops closes its streams too. Only one that began after the end has surely said all.
		task, err := c.Task(ctx, id)
		if err != nil {
			return err
		}
		if ended = task.Status.Ended(); !ended {
			if err := wait.For(ctx, firstDelay); err != nil {
				return err
			}
		}
	}
}
