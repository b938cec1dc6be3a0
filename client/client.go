// Package client calls Rein from Go: it submits tasks, follows them, decides holds and proposes
// actions. It holds no policy. The package worker serves tools.
//
// A refusal comes back as a [*Problem]. Requests that are safe to repeat are retried.
package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"math/rand/v2"
	"net/http"
	"strings"
	"time"
	"unicode"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/wait"
	"github.com/rein-harness/rein/internal/wire"
)

const (
	defaultRetries = 6
	// poll is how long the server is asked to wait, and silence how long it may send nothing.
	poll    = 30 * time.Second
	silence = 2 * poll
)

// Config says where Rein is. With no URL, it is REIN_SERVER's, or else the system that has the data folder.
type Config struct {
	URL string
	// Token defaults to REIN_TOKEN, and for a data folder's system then to the administrator's.
	Token string
	// Data is a data folder. It defaults to REIN_DATA, and then to the command line's.
	Data string
	// Retries is how often a request that is safe to repeat is sent again: 6 by default, and never if negative.
	Retries int
	// Transport replaces the default, as for a private certificate authority.
	Transport http.RoundTripper
}

// Client is one credential at one server. It is safe for concurrent use.
type Client struct {
	line    wire.Line
	retries int
	// flaw fails every request of a client that would act for someone other than it was asked to.
	flaw error
}

// New returns a client. It makes no request.
func New(config Config) (*Client, error) {
	address, token, err := wire.Find(config.URL, config.Token, config.Data, "REIN_SERVER", func(c api.Connection) string { return c.HTTP })
	if err != nil {
		return nil, err
	}
	if !strings.HasPrefix(address, "http://") && !strings.HasPrefix(address, "https://") {
		return nil, errors.New("the server must be a URL, such as http://127.0.0.1:7420")
	}
	return &Client{line: wire.Line{URL: address, Token: token, Transport: config.Transport}, retries: cmp.Or(config.Retries, defaultRetries)}, nil
}

// For returns a client that acts for a user. It takes a service's token.
func (c *Client) For(user string) *Client {
	acting := *c
	acting.line.As.User, acting.flaw = user, nil
	// HTTP drops the spaces around a header's value, which would name another user.
	if user == "" || user != strings.Trim(user, " ") || strings.ContainsFunc(user, unicode.IsControl) {
		acting.flaw = fmt.Errorf("%q cannot name a user", user)
	}
	return &acting
}

// request is what an operation asks of the server.
type request struct {
	path string
	// body makes it a POST.
	body any
	// once marks a request that a repeat would do twice.
	once bool
}

// call makes a request, and decodes its answer.
func call[T any](ctx context.Context, c *Client, r request) (answer T, header http.Header, err error) {
	method, body := http.MethodGet, []byte(nil)
	if r.body != nil {
		method = http.MethodPost
		if body, err = json.Marshal(r.body); err != nil {
			return answer, nil, err
		}
	}
	for failures := 0; ; failures++ {
		var text []byte
		err = c.exchange(ctx, method, r.path, body, nil, func(resp *http.Response, from io.Reader) (err error) {
			header = resp.Header
			text, err = io.ReadAll(from)
			return err
		})
		if err == nil {
			err = json.Unmarshal(text, &answer)
			return answer, header, err
		}
		if r.once {
			return answer, nil, err
		}
		if err = c.pause(ctx, err, failures); err != nil {
			return answer, nil, err
		}
	}
}

func one[T any](ctx context.Context, c *Client, r request) (*T, error) {
	answer, _, err := call[T](ctx, c, r)
	if err != nil {
		return nil, err
	}
	return &answer, nil
}

// pages fetches each page of a list as it is reached. An error is the last that it yields.
func pages[T any](ctx context.Context, c *Client, first string) iter.Seq2[*T, error] {
	return func(yield func(*T, error) bool) {
		for path := first; path != ""; {
			page, header, err := call[[]*T](ctx, c, request{path: path})
			if err != nil {
				yield(nil, err)
				return
			}
			for _, item := range page {
				if !yield(item, nil) {
					return
				}
			}
			path = wire.Next(header)
		}
	}
}

// exchange makes one request and has read take its answer. It gives up on a server that falls silent.
func (c *Client) exchange(ctx context.Context, method, path string, body []byte, header http.Header, read func(*http.Response, io.Reader) error) error {
	if c.flaw != nil {
		return c.flaw
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	alarm := time.AfterFunc(silence, func() { cancel(fmt.Errorf("nothing came for %s", silence)) })
	defer alarm.Stop()
	resp, err := c.line.Send(ctx, method, path, body, header)
	if err != nil {
		return public(err)
	}
	defer func() { _ = resp.Body.Close() }()
	if err := read(resp, watched{resp.Body, alarm}); err != nil {
		return c.line.Lost(err)
	}
	return nil
}

// watched runs an alarm only while it reads, so that a slow consumer is not taken for a silent server.
type watched struct {
	io.Reader
	alarm *time.Timer
}

func (w watched) Read(p []byte) (int, error) {
	w.alarm.Reset(silence)
	defer w.alarm.Stop()
	return w.Reader.Read(p)
}

// pause waits before another try, or returns the error to give up with.
func (c *Client) pause(ctx context.Context, err error, failures int) error {
	refused := errors.Is(err, ErrUnavailable) || errors.Is(err, ErrTooManyRequests)
	if ctx.Err() != nil {
		return ctx.Err()
	} else if failures >= c.retries || !refused && !errors.Is(err, ErrUnreachable) {
		return err
	}
	delay := firstDelay << min(failures, 4)
	if refused {
		delay = max(delay, time.Second) // Rein's Retry-After
	}
	return wait.For(ctx, delay+rand.N(delay/2)) //nolint:gosec // only spreads clients out
}

const firstDelay = 250 * time.Millisecond
