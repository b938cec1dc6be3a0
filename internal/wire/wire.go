// Package wire is how a caller reaches Rein: its address, single HTTP requests, and NATS subjects.
// The public client stands on it, so it imports nothing that only the server needs.
package wire

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/event"
)

// ErrUnreachable marks a request that got no answer from Rein.
var ErrUnreachable = errors.New("cannot reach Rein")

var pooled = func() *http.Transport {
	t := http.DefaultTransport.(*http.Transport).Clone()
	t.MaxIdleConns, t.MaxIdleConnsPerHost = 1024, 1024
	return t
}()

// Line is one credential at one server.
type Line struct {
	URL, Token string
	// As is whom a service or the administrator acts as. Its empty parts are left to the server.
	As event.Principal
	// Transport is nil for a shared one.
	Transport http.RoundTripper
}

// Send makes one request, and follows no redirect. A refusal comes back as an *api.Problem.
func (l Line) Send(ctx context.Context, method, path string, body []byte, header http.Header) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, method, strings.TrimSuffix(l.URL, "/")+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	maps.Copy(req.Header, header)
	req.Header.Set("Authorization", "Bearer "+l.Token)
	req.Header.Set("Content-Type", "application/json")
	for name, value := range map[string]string{api.HeaderTenant: l.As.Tenant, api.HeaderUser: l.As.User} {
		if value != "" {
			req.Header.Set(name, value)
		}
	}
	req.Header[api.HeaderRole] = l.As.Roles
	if l.Transport == nil {
		l.Transport = pooled
	}
	resp, err := l.Transport.RoundTrip(req)
	if err != nil {
		return nil, l.Lost(err)
	}
	if resp.StatusCode/100 == 2 {
		return resp, nil
	}
	defer func() { _ = resp.Body.Close() }()
	var problem api.Problem
	if json.UnmarshalRead(io.LimitReader(resp.Body, api.MaxBodyBytes), &problem) == nil && problem.Code != "" {
		return nil, &problem
	}
	if resp.StatusCode >= http.StatusBadGateway && resp.StatusCode <= http.StatusGatewayTimeout {
		return nil, l.Lost(fmt.Errorf("a proxy answered %s", resp.Status))
	}
	return nil, fmt.Errorf("%s answered %s, and not as Rein does", req.URL.Host, resp.Status)
}

// Lost marks the error of a request that failed on its way, or whose answer was cut off.
func (l Line) Lost(err error) error {
	host := l.URL
	if u, err := url.Parse(l.URL); err == nil {
		host = u.Host
	}
	return fmt.Errorf("%w at %s: %w", ErrUnreachable, host, err)
}

// Next returns the path of the page after this one, or "" if it is the last.
func Next(header http.Header) string {
	if link := nextLink.FindStringSubmatch(strings.Join(header.Values("Link"), ",")); link != nil {
		return link[1]
	}
	return ""
}

// Only a path is followed, so that the token goes to no other host.
var nextLink = regexp.MustCompile(`<(/[^>]*)>;\s*rel="next"`)
