package executor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptrace"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/egress"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/manifest"
	"github.com/rein-harness/rein/internal/task"
)

// Requests go straight to a transport, so no redirect is followed and no credential leaves its host.
var (
	repeatable = transport(func(*http.Transport) {})
	// A server that closes an idle connection just as a write is sent makes its outcome unknown,
	// so writes give theirs up before any common server does.
	writes = transport(func(t *http.Transport) { t.IdleConnTimeout = time.Second })
	// net/http resends a GET by itself when a connection that it has used before fails.
	unshared = transport(func(t *http.Transport) { t.DisableKeepAlives = true })
)

func transport(adjust func(*http.Transport)) *http.Transport {
	t := http.DefaultTransport.(*http.Transport).Clone()
	t.MaxIdleConns, t.MaxIdleConnsPerHost = 4096, 1024
	adjust(t)
	return t
}

// httpTool calls a backend over HTTP.
type httpTool struct {
	*manifest.Tool
	action      *task.Action
	traceparent string
}

func (h httpTool) Call(ctx context.Context) Reply {
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	req, err := h.HTTP.Request(ctx, h.action.Sent(), h.action.Decision.IdempotencyKey)
	if err != nil {
		return Reply{Fate: Unsent, Reason: "The call was not sent: " + err.Error() + "."}
	}
	if h.traceparent != "" && req.Header.Get(api.HeaderTraceparent) == "" {
		req.Header.Set(api.HeaderTraceparent, h.traceparent)
	}
	via := repeatable
	if !h.ReadOnly && !h.Idempotent {
		if via = writes; req.Method == http.MethodGet || req.Method == http.MethodHead {
			via = unshared
		}
	}
	resp, err := via.RoundTrip(req)
	if err != nil {
		return unanswered(connected.Load(), cause(err, h.Timeout))
	}
	defer func() { _ = resp.Body.Close() }()
	return h.reply(resp)
}

func unanswered(connected bool, why string) Reply {
	if !connected {
		return Reply{Fate: Unsent, Transient: true, Reason: "The call was not sent: the backend could not be reached (" + why + ")."}
	}
	return Reply{Fate: Lost, Transient: true, Reason: "The backend gave no answer (" + why + ")."}
}

func (h httpTool) reply(resp *http.Response) Reply {
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxResultBytes+1))
	reply := answered(resp)
	switch {
	case reply.Fate == Done && err != nil:
		return Reply{Fate: Lost, Transient: true, Reason: "The backend's answer was cut off (" + cause(err, h.Timeout) + ")."}
	case reply.Fate == Done && len(body) > maxResultBytes:
		return Reply{Fate: Done, TooLarge: true, Reason: fmt.Sprintf("The result is over the limit of %d MiB.", maxResultBytes>>20)}
	case len(body) > 0 || reply.Fate == Done:
		reply.Result = event.ResultOf(body, h.concealer())
	}
	return reply
}

// answered returns what a response's status says of its request.
func answered(resp *http.Response) Reply {
	status := resp.StatusCode
	reply := Reply{Fate: Lost, Reason: fmt.Sprintf("The backend answered %d %s.", status, http.StatusText(status))}
	switch status / 100 {
	case 2:
		reply.Fate, reply.Reason = Done, ""
	case 4:
		reply.Fate, reply.Transient = Refused, status == http.StatusRequestTimeout || status == http.StatusTooManyRequests
	case 3:
		reply.Reason += " Redirects are not followed."
	default:
		reply.Transient = true
	}
	if seconds, err := strconv.Atoi(resp.Header.Get("Retry-After")); err == nil && seconds > 0 {
		reply.Pause = time.Duration(min(seconds, 3600)) * time.Second
	}
	return reply
}

func (h httpTool) concealer() *strings.Replacer {
	return manifest.Concealer(append(slices.Collect(maps.Values(h.HTTP.Headers)), h.HTTP.URL)...)
}

// cause names a transport's error without its address, which may come from a variable.
func cause(err error, timeout time.Duration) string {
	if errors.Is(err, context.DeadlineExceeded) {
		return "no reply within " + timeout.String()
	}
	return cmp.Or(egress.Cause(err), "the connection failed")
}
