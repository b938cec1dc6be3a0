package reintest

import (
	"context"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/client"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/task"
	"github.com/rein-harness/rein/internal/trail"
	"github.com/rein-harness/rein/internal/wire"
	"github.com/rein-harness/rein/schemas"
)

// Options say how to start `rein up`.
type Options struct {
	// Manifests are paths.
	Manifests []string
	Env, Args []string
	// Dir is the data folder. It is a new one by default.
	Dir string
}

// System is a `rein up` process.
type System struct {
	*Process
	api.Connection
	Options
	t testing.TB
}

// Up starts `rein up`, and returns once it is ready.
func Up(t testing.TB, opts Options) *System {
	t.Helper()
	if opts.Dir == "" {
		dir, err := os.MkdirTemp("", "rein-data")
		Must(t, err)
		// The engine outlives a killed parent by a moment, and may write meanwhile.
		t.Cleanup(func() { Eventually(t, "the data folder is removed", func() bool { return os.RemoveAll(dir) == nil }) })
		opts.Dir = dir
	}
	s := &System{Options: opts, t: t}
	s.Start()
	return s
}

var common struct {
	sync.Mutex
	system *System
}

// Common returns the one `rein up` that a package's tests share. The first caller's options start it,
// and it ends with Main. A test keeps to a tenant of its own, and never stops it.
func Common(t testing.TB, opts Options) *System {
	t.Helper()
	common.Lock()
	defer common.Unlock()
	if common.system == nil {
		common.system = Up(lasting{t}, opts)
	}
	mine := *common.system
	mine.t = t
	return &mine
}

// Start starts the system again, at the same address, after it has been stopped or killed.
func (s *System) Start() {
	s.t.Helper()
	listen := "127.0.0.1:0"
	if s.HTTP != "" {
		listen = strings.TrimPrefix(s.HTTP, "http://")
	}
	args := append([]string{"up", "--data", s.Dir, "--listen", listen}, s.Args...)
	for _, path := range s.Manifests {
		args = append(args, "-f", path)
	}
	s.Process = Start(s.t, s.Env, Binary, args...)
	Eventually(s.t, "rein up is ready", func() bool { return s.Exited() || strings.Contains(s.Output(), "Rein is ready") })
	var err error
	if s.Connection, err = wire.Announced(s.Dir); err != nil || s.Exited() {
		s.t.Fatalf("rein up did not start: %s", s.Output())
	}
}

// Admin returns the administrator's client.
func (s *System) Admin() *Client { return &Client{client.Client{URL: s.HTTP, Token: s.Token}, s.t} }

// Client returns a client with a new token.
func (s *System) Client(tenant, user string, roles ...string) *Client {
	s.t.Helper()
	return s.Admin().Grant(tenant, user, roles...)
}

// AwaitAudit waits until ClickHouse has every event so far.
func (s *System) AwaitAudit() {
	s.t.Helper()
	Eventually(s.t, "the auditor has caught up", func() bool { return s.Admin().SyncAudit(context.Background()) == nil })
}

// Query returns the rows of a query, as `rein audit query --json` gives them. Numbers are float64.
func (s *System) Query(sql string) []map[string]any {
	s.t.Helper()
	return Query(s.t, s.ClickHouse, sql)
}

// Query returns the rows of a query on any ClickHouse.
func Query(t testing.TB, dsn, sql string) (rows []map[string]any) {
	t.Helper()
	table, err := trail.Query(context.Background(), dsn, sql)
	Must(t, err)
	encoded, err := table.MarshalJSON()
	Must(t, err)
	Must(t, json.Unmarshal(encoded, &rows))
	return rows
}

// Submission asks for a task.
type Submission = api.Submission

// Task is a task as users get it.
type Task = *task.View

// Client is a client whose own methods fail the test on any error.
type Client struct {
	client.Client
	T testing.TB
}

// Grant makes a token, as the administrator, and returns its client. An empty user makes a service's.
func (c *Client) Grant(tenant, user string, roles ...string) *Client {
	c.T.Helper()
	token, err := c.CreateToken(context.Background(), api.TokenRequest{Tenant: tenant, User: user, Service: user == "", Roles: roles})
	Must(c.T, err)
	return &Client{client.Client{URL: c.URL, Token: token.Secret}, c.T}
}

// Begin submits a task, and returns its id.
func (c *Client) Begin(ask Submission) string {
	c.T.Helper()
	view, err := c.Submit(context.Background(), ask)
	Must(c.T, err)
	return view.ID
}

// Run submits a task, and returns it once it is not running.
func (c *Client) Run(ask Submission) Task {
	c.T.Helper()
	return c.Rest(c.Begin(ask))
}

// Rest returns a task once it is not running.
func (c *Client) Rest(id string) Task {
	c.T.Helper()
	view, err := c.Task(context.Background(), id, Patience)
	Must(c.T, err)
	if view.Status == event.Running {
		c.T.Fatalf("task %s is still running after %s", id, Patience.Round(time.Second))
	}
	return view
}

// Trail returns a task's events, each checked against its schema.
func (c *Client) Trail(id string) []*event.Event {
	c.T.Helper()
	events, err := c.Events(context.Background(), id)
	Must(c.T, err)
	for _, e := range events {
		encoded, err := event.Marshal(e)
		Must(c.T, err)
		if err := schemas.ValidateEvent(encoded); err != nil {
			c.T.Errorf("%s does not match its schema: %v", e.Type, err)
		}
	}
	return events
}
