package mcpclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/rein-harness/rein/internal/egress"
	"github.com/rein-harness/rein/internal/manifest"
)

// A server that closes an idle connection just as a write is sent makes its outcome unknown,
// so connections are given up before any common server does.
var transport = func() *http.Transport {
	t := http.DefaultTransport.(*http.Transport).Clone()
	t.MaxIdleConns, t.MaxIdleConnsPerHost, t.IdleConnTimeout = 1024, 256, time.Second
	return t
}()

// overHTTP returns the way to a server's URL. The SDK follows a redirect only within its origin, so no header leaves that.
func overHTTP(server *manifest.Server) (mcp.Transport, error) {
	address, err := server.URL.Resolve()
	if err != nil {
		return nil, err
	}
	address = strings.TrimSpace(address)
	if u, err := url.Parse(address); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, fmt.Errorf("%s does not give an http or https URL", server.URL)
	}
	headers := http.Header{"User-Agent": {"rein"}}
	if err := manifest.SetHeaders(headers, server.Headers); err != nil {
		return nil, err
	}
	return &mcp.StreamableClientTransport{
		Endpoint: address, HTTPClient: &http.Client{Transport: courier(headers)}, DisableStandaloneSSE: true, MaxEventSize: MaxMessageBytes,
	}, nil
}

// courier adds a server's headers to each request, bounds the answer, and notes how far a call got.
type courier http.Header

func (c courier) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx := req.Context()
	f := flightOf(ctx)
	carries := f != nil && f.posted.CompareAndSwap(false, true)
	if carries {
		ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { f.sent.Store(true) }})
	}
	req = req.Clone(ctx)
	for name, values := range c {
		req.Header[name] = values
	}
	req.Host = cmp.Or(req.Header.Get("Host"), req.Host)
	req.GetBody = nil // with it, and a header such as X-Idempotency-Key, net/http would resend by itself
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	if carries {
		f.status.Store(int32(resp.StatusCode)) //nolint:gosec // three digits
		f.posted.Store(resp.StatusCode/100 != 3)
	}
	resp.Body = http.MaxBytesReader(nil, resp.Body, MaxMessageBytes)
	return resp, nil
}

// cause names an error without the server's address, which may come from a variable.
func cause(err error) string {
	if answer := answerIn(err); answer != nil {
		return fmt.Sprintf("it answered with error %d: %s", answer.Code, answer.Message)
	}
	text := err.Error()
	switch cause := egress.Cause(err); {
	case errors.Is(err, context.DeadlineExceeded):
		return "it did not answer in time"
	case cause != "":
		return cause
	case strings.Contains(text, "redirect not followed"):
		return "it redirects to another origin or method"
	case strings.Contains(text, (&http.MaxBytesError{}).Error()):
		return errTooLarge.Error()
	case errors.As(err, new(*url.Error)) || strings.Contains(text, " tcp ") || strings.Contains(text, "session ID"): // the SDK flattens some
		return "the connection failed"
	}
	return text
}
