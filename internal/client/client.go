// Package client calls Rein's HTTP interface, for the command line and the tests.
package client

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/manifest"
	"github.com/rein-harness/rein/internal/task"
)

var transport = func() *http.Transport {
	t := http.DefaultTransport.(*http.Transport).Clone()
	t.MaxIdleConns, t.MaxIdleConnsPerHost = 1024, 1024
	return t
}()

// ErrUnreachable marks a request that got no answer.
var ErrUnreachable = errors.New("cannot reach Rein")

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
	req, err := http.NewRequestWithContext(ctx, method, strings.TrimSuffix(c.URL, "/")+path, bytes.NewReader(payload))
	if err != nil {
		return nil, err
	}
	req.Header = header
	header.Set("Authorization", "Bearer "+c.Token)
	header.Set("Content-Type", "application/json")
	for name, value := range map[string]string{api.HeaderTenant: c.As.Tenant, api.HeaderUser: c.As.User} {
		if value != "" {
			header.Set(name, value)
		}
	}
	header[api.HeaderRole] = c.As.Roles
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return nil, fmt.Errorf("%w at %s: %w", ErrUnreachable, req.URL.Host, err)
	}
	if resp.StatusCode/100 == 2 {
		return resp, nil
	}
	defer func() { _ = resp.Body.Close() }()
	var problem api.Problem
	if json.UnmarshalRead(resp.Body, &problem) != nil || problem.Code == "" {
		return nil, fmt.Errorf("%s answered %s, and not as Rein does", req.URL.Host, resp.Status)
	}
	return nil, &problem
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
	resp, err := c.send(ctx, http.MethodGet, taskPath(id)+"/events", nil, http.Header{"Accept": {"text/event-stream"}, "Last-Event-Id": {after}})
	if err != nil {
		return err
	}
	defer func() { _ = resp.Body.Close() }()
	for lines := bufio.NewReader(resp.Body); ; {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if data, ok := bytes.CutPrefix(line, []byte("data: ")); ok {
			var e event.Event
			if err := json.Unmarshal(data, &e); err != nil {
				return err
			}
			if e.Open(event.WriterOf(e.Source)); !each(&e) {
				return nil
			}
		}
	}
}
