// Package client calls Rein's HTTP interface, for the command line and the tests.
package client

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/manifest"
	"github.com/rein-harness/rein/internal/task"
	"github.com/rein-harness/rein/internal/wire"
)

// ErrUnreachable marks a request that got no answer.
var ErrUnreachable = wire.ErrUnreachable

// Client is one credential at one server. A refusal comes back as an *api.Problem.
type Client struct {
	URL, Token string
	// As is whom a service or the administrator acts as. Its empty parts are left to the server.
	As event.Principal
}

// Acting returns a client that acts as someone.
func (c Client) Acting(as event.Principal) Client {
	c.As = as
	return c
}

func (c Client) send(ctx context.Context, method, path string, body any, header http.Header) (*http.Response, error) {
	var payload []byte
	if body != nil {
		var err error
		if payload, err = event.Marshal(body); err != nil {
			return nil, err
		}
	}
	return wire.Line{URL: c.URL, Token: c.Token, As: c.As}.Send(ctx, method, path, payload, header)
}

// Call makes a request with a JSON body, which may be nil, and decodes the answer.
func Call[T any](ctx context.Context, c Client, method, path string, body any) (answer T, err error) {
	resp, err := c.send(ctx, method, path, body, http.Header{})
	if err != nil {
		return answer, err
	}
	defer func() { _ = resp.Body.Close() }()
	err = json.UnmarshalRead(resp.Body, &answer)
	return answer, err
}

func taskPath(id string) string { return "/v1/tasks/" + url.PathEscape(id) }

// Apply publishes a version of an agent, and makes it the one that new tasks run on if it is to be current.
func (c Client) Apply(ctx context.Context, bundle manifest.Bundle, current bool) (api.Applied, error) {
	return Call[api.Applied](ctx, c, http.MethodPost, fmt.Sprint("/v1/agents?current=", current), bundle)
}

// CreateToken makes a credential.
func (c Client) CreateToken(ctx context.Context, ask api.TokenRequest) (api.Token, error) {
	return Call[api.Token](ctx, c, http.MethodPost, "/v1/tokens", ask)
}

// Submit opens a task.
func (c Client) Submit(ctx context.Context, ask api.Submission) (*task.View, error) {
	return Call[*task.View](ctx, c, http.MethodPost, "/v1/tasks", ask)
}

// Task returns a task once it is not running, or as it stands after wait.
func (c Client) Task(ctx context.Context, id string, wait time.Duration) (*task.View, error) {
	return Call[*task.View](ctx, c, http.MethodGet, taskPath(id)+"?wait="+wait.String(), nil)
}

// Steer cancels, resumes or resolves a task.
func (c Client) Steer(ctx context.Context, id, verb string, body any) (*task.View, error) {
	return Call[*task.View](ctx, c, http.MethodPost, taskPath(id)+"/"+verb, body)
}

// Answer decides a hold.
func (c Client) Answer(ctx context.Context, answer api.Answer) (*task.View, error) {
	return Call[*task.View](ctx, c, http.MethodPost, "/v1/approvals/"+url.PathEscape(answer.ID), answer)
}

// SyncAudit waits until ClickHouse has every event so far.
func (c Client) SyncAudit(ctx context.Context) error {
	_, err := Call[struct{}](ctx, c, http.MethodPost, "/v1/audit/sync", nil)
	return err
}

// Events returns a task's events so far.
func (c Client) Events(ctx context.Context, id string) ([]*event.Event, error) {
	events, err := Call[[]*event.Event](ctx, c, http.MethodGet, taskPath(id)+"/events", nil)
	for _, e := range events {
		e.Open(event.WriterOf(e.Source))
	}
	return events, err
}

// Follow passes a task's events after the one named to each, as they happen, until each returns
// false or the stream ends.
func (c Client) Follow(ctx context.Context, id, after string, each func(*event.Event) bool) error {
	resp, err := c.send(ctx, http.MethodGet, taskPath(id)+"/events", nil, wire.StreamHeader(after))
	if err != nil {
		return err
	}
	defer func() { _ = resp.Body.Close() }()
	var malformed error
	err = wire.ReadStream(resp.Body, func(data []byte) bool {
		var e event.Event
		if malformed = json.Unmarshal(data, &e); malformed != nil {
			return false
		}
		e.Open(event.WriterOf(e.Source))
		return each(&e)
	})
	return cmp.Or(err, malformed)
}
