package e2e

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/rein-harness/rein/internal/reintest"
)

// backend records each request, and answers {"ok":true} wherever it has not been told otherwise.
// It enforces nothing and deduplicates nothing.
type backend struct {
	*httptest.Server
	t        testing.TB
	mu       sync.Mutex
	requests []request
	plans    map[string][]http.HandlerFunc
}

type request struct {
	*http.Request
	body string
}

func newBackend(t testing.TB) *backend {
	b := &backend{t: t, plans: map[string][]http.HandlerFunc{}}
	b.Server = httptest.NewServer(b)
	t.Cleanup(func() { b.CloseClientConnections(); b.Close() })
	return b
}

// on sets the next answers under a path's first segment. The last one repeats.
func (b *backend) on(name string, answers ...http.HandlerFunc) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.plans[name] = answers
}

func (r request) name() string { return strings.Split(r.URL.Path, "/")[1] }

func (b *backend) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // a cut request still counts as one
	got, answer := request{r, string(body)}, fine
	b.mu.Lock()
	b.requests = append(b.requests, got)
	if plan := b.plans[got.name()]; len(plan) > 0 {
		answer, b.plans[got.name()] = plan[0], plan[min(1, len(plan)-1):]
	}
	b.mu.Unlock()
	answer(w, r)
}

// got returns the requests under a path's first segment.
func (b *backend) got(name string) (all []request) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, r := range b.requests {
		if r.name() == name {
			all = append(all, r)
		}
	}
	return all
}

// had checks how many such requests there were, and returns them.
func (b *backend) had(name string, n int) []request {
	b.t.Helper()
	all := b.got(name)
	if len(all) != n {
		b.t.Fatalf("the backend had %d requests to /%s, want %d", len(all), name, n)
	}
	return all
}

func (b *backend) await(name string, n int) []request {
	b.t.Helper()
	reintest.Eventually(b.t, "the backend has its requests to /"+name, func() bool { return len(b.got(name)) >= n })
	return b.got(name)
}

func answer(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

var fine = answer(http.StatusOK, `{"ok":true}`)

// drop closes the connection after reading the request.
func drop(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

// hang never answers.
func hang(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

// gate answers one request for each value sent to it, and all of them once it is closed.
type gate chan struct{}

func (g gate) answer(w http.ResponseWriter, r *http.Request) {
	select {
	case <-g:
		fine(w, r)
	case <-r.Context().Done():
	}
}
