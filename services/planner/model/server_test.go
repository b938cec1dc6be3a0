package model

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/manifest"
)

var protocols = []string{manifest.OpenAI, manifest.Anthropic}

// canned is one response of a stand-in server. With serve set, that makes the response instead.
type canned struct {
	status int
	header map[string]string
	body   string
	serve  http.HandlerFunc
}

type received struct {
	url    string
	header http.Header
	body   event.JSON
}

// server plays its responses in order, and then repeats the last.
type server struct {
	url      string
	mu       sync.Mutex
	requests []received
	waits    []time.Duration
}

func serve(t *testing.T, responses ...canned) *server {
	t.Helper()
	s := new(server)
	listener := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		s.mu.Lock()
		response := responses[min(len(s.requests), len(responses)-1)]
		s.requests = append(s.requests, received{r.URL.String(), r.Header, body})
		s.mu.Unlock()
		if response.serve != nil {
			response.serve(w, r)
			return
		}
		for name, value := range response.header {
			w.Header().Set(name, value)
		}
		w.WriteHeader(cmp.Or(response.status, http.StatusOK))
		_, _ = io.WriteString(w, response.body)
	}))
	t.Cleanup(listener.Close)
	s.url = listener.URL
	return s
}

func (s *server) spec(provider string) *manifest.Model {
	return &manifest.Model{Provider: provider, Name: "test-model", BaseURL: manifest.Template(s.url)}
}

// model records its waits in place of sleeping.
func (s *server) model(spec *manifest.Model) Model {
	return build(spec, false, func(_ context.Context, d time.Duration) error {
		s.waits = append(s.waits, d)
		return nil
	})
}

func (s *server) seen() []received {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.requests
}

func (s *server) last() received { return s.seen()[len(s.seen())-1] }

// field returns the part of the body at a path of names and positions, or "" if there is none.
func (r received) field(path ...any) string {
	value := r.body
	for _, step := range path {
		var object map[string]event.JSON
		var list []event.JSON
		if name, isName := step.(string); isName && json.Unmarshal(value, &object) == nil {
			value = object[name]
		} else if i, isIndex := step.(int); isIndex && json.Unmarshal(value, &list) == nil && i < len(list) {
			value = list[i]
		} else {
			return ""
		}
	}
	return string(value)
}

func ask(messages ...Message) *Request {
	if messages == nil {
		messages = []Message{{Text: "hello"}}
	}
	return &Request{Messages: func() []Message { return messages }}
}

func mustTurn(t *testing.T, m Model, req *Request) *Reply {
	t.Helper()
	reply, err := m.Turn(t.Context(), req)
	if err != nil {
		t.Fatal(err)
	}
	return reply
}

func mustFail(t *testing.T, m Model, class Class) Error {
	t.Helper()
	reply, err := m.Turn(t.Context(), ask())
	failure, classified := errors.AsType[*Error](err)
	if !classified || failure.Class != class || reply != nil {
		t.Fatalf("got %+v and error %v, want a failure of class %s", reply, err, class)
	}
	return *failure
}

func replyTo(t *testing.T, provider, body string) *Reply {
	t.Helper()
	s := serve(t, canned{body: body})
	return mustTurn(t, s.model(s.spec(provider)), ask())
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func contains(t *testing.T, text, want string) {
	t.Helper()
	if !strings.Contains(text, want) {
		t.Errorf("%q does not contain %q", text, want)
	}
}

// summary renders a reply's calls as "id tool args", with a flaw's code in place of the arguments.
func summary(reply *Reply) string {
	var calls []string
	for _, c := range reply.Calls {
		if c.Flaw != nil {
			calls = append(calls, c.ID+" "+c.Tool+" !"+c.Flaw.Code+string(c.Args))
		} else {
			calls = append(calls, c.ID+" "+c.Tool+" "+string(c.Args))
		}
	}
	return strings.Join(calls, "; ")
}

// answer is a final answer in the provider's protocol.
func answer(provider string) canned {
	if provider == manifest.Anthropic {
		return canned{body: `{"content":[{"type":"text","text":"done"}],"stop_reason":"end_turn","usage":{"input_tokens":10,"output_tokens":2}}`}
	}
	return canned{body: `{"choices":[{"message":{"content":"done"},"finish_reason":"stop"}],"usage":{"prompt_tokens":10,"completion_tokens":2}}`}
}

func completion(finish, message string) string {
	return `{"choices":[{"finish_reason":"` + finish + `","message":{` + message + `}}]}`
}

func stream(events ...string) string { return "data: " + strings.Join(events, "\n\ndata: ") + "\n\n" }

func chunk(delta string) string { return `{"choices":[{"delta":{` + delta + `}}]}` }

func piece(call string) string { return chunk(`"tool_calls":[{` + call + `}]`) }

func finished(reason string) string {
	return `{"choices":[{"delta":{},"finish_reason":"` + reason + `"}]}`
}
