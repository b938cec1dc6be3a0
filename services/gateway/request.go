package gateway

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/event"
)

// request is an HTTP request whose caller is known.
type request struct {
	*http.Request
	w   http.ResponseWriter
	who api.Caller
}

// handler answers a request, or returns the problem with it.
type handler func(ctx context.Context, r request) error

func (g *Gateway) serve(handle handler) http.Handler {
	return g.guard(func(w http.ResponseWriter, r *http.Request, who api.Caller) error {
		// net/http drops a pair that it cannot read, and a list would then ignore that filter.
		if _, malformed := url.ParseQuery(r.URL.RawQuery); malformed != nil {
			return api.Invalid.Errorf("the query is malformed: %v", malformed)
		}
		return handle(r.Context(), request{r, w, who})
	})
}

func admin(handle handler) handler {
	return func(ctx context.Context, r request) error {
		if !r.who.Admin {
			return api.Forbidden.Errorf("this needs the administrator's token")
		}
		return handle(ctx, r)
	}
}

func (r request) body(limit int64) ([]byte, error) {
	// Only the body has a deadline, since a response may wait for minutes.
	control := http.NewResponseController(r.w)
	_ = control.SetReadDeadline(time.Now().Add(30 * time.Second))
	body, err := io.ReadAll(http.MaxBytesReader(r.w, r.Body, limit))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return nil, api.TooLarge.Errorf("the body is over the limit of %d bytes", limit)
	} else if err != nil {
		return nil, api.Invalid.Errorf("the body could not be read: %v", err)
	}
	_ = control.SetReadDeadline(time.Time{})
	return body, nil
}

// decode reads a JSON body. No body is an empty object.
func (r request) decode(into any) error {
	body, err := r.body(api.MaxBodyBytes)
	if err != nil || len(body) == 0 {
		return err
	}
	if body, err = api.UTF8(r.Header.Get("Content-Type"), body); err != nil {
		return api.Blame("Content-Type", err)
	}
	return api.Decode(body, into)
}

const maxWait = 10 * time.Minute

// wait returns how long the query says to wait.
func (r request) wait(usual time.Duration) (time.Duration, error) {
	wait, err := time.ParseDuration(cmp.Or(r.URL.Query().Get("wait"), usual.String()))
	if err != nil || wait < 0 || wait > maxWait {
		return 0, api.Invalid.At("wait", "must be a duration such as 30s, of at most %s", maxWait)
	}
	return wait, nil
}

func (r request) reply(status int, v any) error {
	body, err := event.Marshal(v)
	if err == nil {
		write(r.w, status, "application/json", body)
	}
	return err
}

func refuse(w http.ResponseWriter, err error) {
	problem := api.ProblemOf(err)
	switch problem.Status {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", "Bearer")
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", "1")
	}
	body, _ := event.Marshal(problem) // strings and a number always encode
	write(w, problem.Status, "application/problem+json", body)
}

func write(w http.ResponseWriter, status int, contentType string, body []byte) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_, _ = w.Write(append(body, '\n')) //nolint:gosec // JSON, never sniffed; an error means that the client has gone
}
