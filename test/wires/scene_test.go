// Package wires trips each wire with a fault, through the built binary.
package wires

import (
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/client"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/manifest"
	"github.com/rein-harness/rein/internal/reintest"
	"github.com/rein-harness/rein/internal/task"
	"github.com/rein-harness/rein/schemas"
)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "8") // the tests mostly wait for the auditor
	reintest.Main(m)
}

var options = reintest.Options{Env: []string{"HOOK_SECRET=made-up"}, Args: []string{"--partitions", "3"}}

const shop = `
model: {provider: openai, name: stand-in, base_url: "$URL", price: {input: 10, output: 10}}
webhook: {url: "$URL/hook", secret: "${HOOK_SECRET}"}
scope: {allowed_hosts: [$HOST]}
tools:
  allow: [look, pay, hang, queue, ask, network_request]
  define:
    look: {read_only: true, retry: 0, http: {method: GET, url: "$URL/look"}, verify: [{expect: result.ok, reason: It is wrong.}]}
    pay: {risk: low, http: {method: POST, url: "$URL/pay"}, reconcile: {tool: look, args: {}, happened: result.ok}}
    hang: {read_only: true, timeout: 5m, http: {method: GET, url: "$URL/hang"}}
    queue: {risk: low, timeout: 5m, concurrency: 1, http: {method: POST, url: "$URL/queue"}}
    ask: {requires_approval: true, result: "1"}
    network_request: {requires_approval: false}
`

// scene is one agent, with a tenant of its own and one server for its model, its backend and its webhook.
type scene struct {
	testing.TB
	admin, alice, bob *reintest.Client
	tenant, agent     string
	server            *httptest.Server
	// status and wrong are how /look answers. /hang and /queue wait for release.
	status  atomic.Int32
	wrong   atomic.Bool
	release func()
	opened  chan struct{}

	mu      sync.Mutex
	calls   map[string]int
	notices []string
}

func stage(t *testing.T, more string) *scene {
	t.Helper()
	t.Parallel()
	return stageOn(t, reintest.Common(t, options).Admin(), more)
}

func stageOn(t testing.TB, admin *reintest.Client, more string) *scene {
	t.Helper()
	s := &scene{TB: t, admin: admin, tenant: event.NewID(`o'neil\`), agent: event.NewID("agent-"), calls: map[string]int{}, opened: make(chan struct{})}
	s.release = sync.OnceFunc(func() { close(s.opened) })
	s.status.Store(http.StatusOK)
	s.server = httptest.NewServer(s)
	t.Cleanup(func() { s.release(); s.server.Close() })
	s.alice, s.bob = admin.Grant(s.tenant, "alice", api.RoleAgent), admin.Grant(s.tenant, "bob", api.RoleApprover)
	s.publish(more)
	return s
}

func (s *scene) publish(more string) string {
	s.Helper()
	text := strings.NewReplacer("$URL", s.server.URL, "$HOST", fmt.Sprintf("%q", s.server.Listener.Addr())).Replace("name: " + s.agent + shop + more)
	applied, err := s.admin.Apply(s.Context(), manifest.Bundle{File: "harness.yaml", Text: text}, true)
	reintest.Must(s, err)
	return applied.Version
}

func (s *scene) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // a cut request still counts as one
	s.mu.Lock()
	if s.calls[r.URL.Path[1:]]++; r.URL.Path == "/hook" {
		s.notices = append(s.notices, string(body))
	}
	s.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	switch r.URL.Path {
	case "/chat/completions":
		_ = json.MarshalWrite(w, think(body)) // the planner was stopped
		return
	case "/look":
		if s.status.Load() == 0 {
			panic(http.ErrAbortHandler)
		}
		w.WriteHeader(int(s.status.Load()))
	case "/away":
		http.Redirect(w, r, r.URL.Query().Get("to"), http.StatusFound) //nolint:gosec // to the test's own server
	case "/hang", "/queue":
		select {
		case <-s.opened:
		case <-r.Context().Done():
		}
	}
	_, _ = fmt.Fprintf(w, `{"ok":%t}`, !s.wrong.Load())
}

type object = map[string]any

// think calls the tools that the task's input names, one in each turn, and then answers. A name with "$" costs a hundred turns.
func think(request []byte) object {
	var prompt struct {
		Messages []struct {
			Role    string `json:"role"`
			Content string `json:"content"`
		} `json:"messages"`
	}
	_ = json.Unmarshal(request, &prompt) // with no plan it answers
	var plan []string
	turn, tokens := 0, 100
	for _, m := range prompt.Messages {
		if m.Role == "user" && plan == nil {
			plan = strings.Fields(m.Content)
		} else if m.Role == "assistant" {
			turn++
		}
	}
	choice := object{"message": object{"role": "assistant", "content": "Done."}, "finish_reason": "stop"}
	if turn < len(plan) {
		tool, dear := strings.CutPrefix(plan[turn], "$")
		if dear {
			tokens *= 100
		}
		call := object{"id": "c", "type": "function", "function": object{"name": tool, "arguments": "{}"}}
		choice = object{"message": object{"role": "assistant", "tool_calls": []object{call}}, "finish_reason": "tool_calls"}
	}
	return object{"choices": []object{choice}, "usage": object{"prompt_tokens": tokens, "completion_tokens": 0}}
}

func (s *scene) sent(path string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.calls[path]
}

func (s *scene) await(path string, calls int) {
	s.Helper()
	reintest.Eventually(s, "the backend has its calls to /"+path, func() bool { return s.sent(path) >= calls })
}

// alerted waits for the webhook to hear of a trip or its reset.
func (s *scene) alerted(kind event.Type, w *task.Trip) {
	s.Helper()
	reintest.Eventually(s, "the webhook has heard "+string(kind), func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		i := slices.IndexFunc(s.notices, func(n string) bool { return strings.Contains(n, string(kind)) && strings.Contains(n, w.ID) })
		if i >= 0 {
			reintest.Must(s, schemas.Validate("openapi.yaml#/components/schemas/TripChanged", []byte(s.notices[i])))
		}
		return i >= 0
	})
}

func (s *scene) begin(plan string) string {
	s.Helper()
	return s.alice.Begin(api.Submission{Agent: s.agent, Input: plan})
}

// ends checks the status and the stop reason that a task ends with.
func (s *scene) ends(id string, status event.Status, reason string) reintest.Task {
	s.Helper()
	view, err := client.Call[*task.View](s.Context(), s.alice.Client, http.MethodGet, "/v1/tasks/"+id+"?until=end&wait=90s", nil)
	reintest.Must(s, err)
	if view.Status != status || view.Report.StopReason != reason {
		s.Fatalf("the task is %s, want %s for %s; its report: %+v", view.Status, status, reason, view.Report)
	}
	return view
}

func (s *scene) completes() reintest.Task {
	s.Helper()
	return s.ends(s.begin("look"), event.Completed, event.CodeAnswered)
}

func (s *scene) actAs(who *reintest.Client, tool, args string) *task.Outcome {
	s.Helper()
	outcome, err := who.Act(s.Context(), api.Act{Agent: s.agent, Tool: tool, Args: event.JSON(args)})
	reintest.Must(s, err)
	return outcome
}

// foreigner returns an outside agent of another tenant.
func (s *scene) foreigner() *reintest.Client {
	return s.admin.Grant(event.NewID("other-"), "zed", api.RoleAgent)
}

func (s *scene) act(tool string) *task.Outcome { return s.actAs(s.alice, tool, "{}") }

// acts makes some calls, and checks how each fares.
func (s *scene) acts(n int, tool string, status event.Outcome) (last *task.Outcome) {
	s.Helper()
	for range n {
		if last = s.act(tool); last.Status != status {
			s.Fatalf("%s is %s (%s), want %s", tool, last.Status, last.Reason, status)
		}
	}
	return last
}

func (s *scene) tripsOf(who *reintest.Client) []*task.Trip {
	s.Helper()
	trips, err := client.Call[[]*task.Trip](s.Context(), who.Client, http.MethodGet, "/v1/tripwires?agent="+s.agent, nil)
	reintest.Must(s, err)
	return trips
}

// tripped waits for an active trip of a wire, and for its alert.
func (s *scene) tripped(wire string) (w *task.Trip) {
	s.Helper()
	reintest.Eventually(s, wire+" has tripped", func() bool {
		trips := s.tripsOf(s.admin)
		if i := slices.IndexFunc(trips, func(w *task.Trip) bool { return w.Active && w.Wire == wire }); i >= 0 {
			w = trips[i]
		}
		return w != nil
	})
	s.alerted(event.WireTripped, w)
	return w
}

// denied calls a tool until a rule denies it, in whichever partition.
func (s *scene) denied(tool, rule string) (last *task.Outcome) {
	s.Helper()
	reintest.Eventually(s, tool+" is denied as "+rule, func() bool { last = s.act(tool); return last.Rule == rule })
	return last
}

// had checks how many trips the tenant has had, once the wires have had time to see all that came before:
// another agent's breaker, which is given its faults only now, has opened by then.
func (s *scene) had(trips int) {
	s.Helper()
	reintest.Must(s, s.admin.SyncAudit(s.Context()))
	witness := stageOn(s.TB, s.admin, "")
	witness.status.Store(http.StatusBadGateway)
	witness.acts(20, "look", event.Failed)
	witness.tripped(event.WireBreaker)
	if got := slices.DeleteFunc(s.tripsOf(s.bob), func(w *task.Trip) bool { return w.Tenant == "" }); len(got) != trips {
		s.Fatalf("the trips are %v, want %d", got, trips)
	}
}

func (s *scene) post(who *reintest.Client, path string, body any) (*task.Trip, error) {
	return client.Call[*task.Trip](s.Context(), who.Client, http.MethodPost, path, body)
}

func (s *scene) freeze(what api.Freeze) *task.Trip {
	s.Helper()
	w, err := s.post(s.bob, "/v1/freezes", what)
	reintest.Must(s, err)
	return w
}

func (s *scene) reset(w *task.Trip) {
	s.Helper()
	w, err := s.post(s.bob, "/v1/tripwires/"+w.ID+"/reset", api.Reset{Note: "Mended."})
	reintest.Must(s, err)
	if w.Active || w.Reset.By != "bob" {
		s.Fatalf("after bob's reset the trip is %+v", *w)
	}
}

func (s *scene) resume(id string) error {
	_, err := s.bob.Steer(s.Context(), id, "resume", api.Resume{})
	return err
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in %s", part, text)
		}
	}
}
