package console

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/rein-harness/rein/examples/refunds"
	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/manifest"
	"github.com/rein-harness/rein/internal/reintest"
)

// markup is in the result of the order "markup".
const markup = `<img src="/console/icon.svg" id="injected"><b>Fragile</b>`

// turn is one reply of the stand-in model. With no calls it is the answer.
type turn struct {
	text  string
	calls []object
}

func say(text string) turn { return turn{text: text} }

func call(text, tool, args string) turn {
	return turn{text, []object{{"id": "call", "type": "function", "function": object{"name": tool, "arguments": args}}}}
}

// shop is a system with the refund example, a backend for it, and a stand-in model that knows each task by its input.
type shop struct {
	*reintest.System
	t   testing.TB
	url string

	mu      sync.Mutex
	scripts map[string][]turn
	// paid has the body of each request for a refund.
	paid []string
}

func openShop(t testing.TB) *shop {
	t.Helper()
	needBrowser(t)
	s := &shop{t: t, scripts: map[string][]turn{}}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/chat/completions", s.model)
	mux.HandleFunc("GET /orders/{id}", func(w http.ResponseWriter, r *http.Request) {
		note := map[string]string{"markup": markup}[r.PathValue("id")]
		_, _ = fmt.Fprintf(w, `{"id":%q,"user_id":"customer-1","item":"piano","total":9000.00,"status":"delivered","parcel":12345678901234567891,"note":%q}`, r.PathValue("id"), cmp.Or(note, "Left at the door."))
	})
	mux.HandleFunc("GET /parcels/{n}", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) })
	mux.HandleFunc("POST /refunds", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.paid = append(s.paid, string(body)); strings.Contains(string(body), "lost") {
			w.WriteHeader(http.StatusBadGateway)
		}
		_, _ = w.Write(body)
	})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		mux.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	s.url = server.URL
	// With nothing to reconcile by, a lost reply goes to a person.
	text := strings.Replace(refunds.Manifest, "reconcile: {", "preview: {tool: get_order, args: {order_id: args.order_id}} # {", 1)
	s.System = reintest.Up(t, reintest.Options{
		Manifests: []string{reintest.File(t, "harness.yaml", text)},
		Env:       []string{"SHOP_URL=" + s.url, "SHOP_TOKEN=shop-secret", "MODEL=stand-in", "MODEL_URL=" + s.url + "/v1", "MODEL_KEY=model-secret"},
	})
	return s
}

func (s *shop) model(w http.ResponseWriter, r *http.Request) {
	var prompt struct {
		Messages []struct {
			Role    string `json:"role"`
			Content string `json:"content"`
		} `json:"messages"`
	}
	_ = json.UnmarshalRead(r.Body, &prompt) // a prompt that it cannot read gets the last answer
	s.mu.Lock()
	defer s.mu.Unlock()
	var script []turn
	for _, m := range prompt.Messages {
		if known, ok := s.scripts[m.Content]; ok && m.Role == "user" {
			script = known
		} else if m.Role == "assistant" && len(script) > 0 {
			script = script[1:]
		}
	}
	next := append(script[:len(script):len(script)], say("All done."))[0]
	message := object{"role": "assistant", "content": next.text, "tool_calls": next.calls}
	usage := object{"prompt_tokens": 620 + 143*len(prompt.Messages), "completion_tokens": 31 + len(next.text)/4}
	_ = json.MarshalWrite(w, object{"model": "stand-in", "choices": []object{{"message": message, "finish_reason": "stop"}}, "usage": usage})
}

func (s *shop) payments() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.Join(s.paid, "\n")
}

// run has the model meet an input with those turns, and returns the task's id once it is not running.
func (s *shop) run(c *reintest.Client, agent, input string, turns ...turn) string {
	s.mu.Lock()
	s.scripts[input] = turns
	s.mu.Unlock()
	return c.Run(reintest.Submission{Agent: agent, Input: input}).ID
}

func (s *shop) refund(c *reintest.Client, order string, amounts ...string) string {
	turns := []turn{call("I will look up the order first.", "get_order", fmt.Sprintf(`{"order_id":%q}`, order))}
	for _, amount := range amounts {
		turns = append(turns, call("", "submit_refund", fmt.Sprintf(`{"order_id":%q,"amount":%s}`, order, amount)))
	}
	return s.run(c, "refunds", "The piano in order "+order+" arrived with a cracked soundboard. Please refund it.",
		append(turns, say("I am sorry about the piano. Your refund is on its way, and should reach you within five days."))...)
}

func (s *shop) apply(name, policy, workspace string) {
	model := fmt.Sprintf("model: {provider: openai, name: stand-in, base_url: %q, price: {input: 3, output: 15}}\n", s.url+"/v1")
	_, err := s.Admin().Apply(s.t.Context(), manifest.Bundle{File: "harness.yaml", Text: "name: " + name + "\n" + model + policy, Place: api.Place{Workspace: workspace}}, true)
	reintest.Must(s.t, err)
}

// mend runs a task that changes a file, and has a quality gate.
func (s *shop) mend(c *reintest.Client) string {
	root, err := filepath.EvalSymlinks(s.t.TempDir())
	reintest.Must(s.t, err)
	reintest.Must(s.t, os.WriteFile(filepath.Join(root, "price.js"), []byte("export function total(price, tax) {\n  return price + tax;\n}\n"), 0o600))
	reintest.Must(s.t, exec.CommandContext(s.t.Context(), "git", "init", "-q", root).Run())
	s.apply("coder", "scope: {allowed_paths: ['*.js']}\ntools: {allow: [read_file, write_file]}\nquality_gates: [{command: grep round price.js}]", root)
	return s.run(c, "coder", "Totals are off by a fraction of a cent. Round them.",
		call("", "read_file", `{"path":"price.js"}`),
		call("The sum is never rounded.", "write_file", `{"path":"price.js","content":"export function total(price, tax) {\n  return Math.round((price + tax) * 100) / 100;\n}\n"}`),
		say("total() now rounds to whole cents."))
}

// outage runs a task whose tool always fails, until its breaker opens.
func (s *shop) outage(c *reintest.Client) {
	s.apply("courier", "turn_policy: {max_same_failure: 50, max_retries: 0}\n"+
		"tools: {allow: [track], define: {track: {read_only: true, input: {required: [n], properties: {n: {type: integer}}}, http: {method: GET, url: '"+s.url+"/parcels/{n}'}}}}", "")
	s.run(c, "courier", "Where are my parcels?", many("track", 0))
}

// many returns a turn of 25 calls.
func many(tool string, first int) (all turn) {
	for n := range 25 {
		all.calls = append(all.calls, call("", tool, fmt.Sprintf(`{"n":%d}`, first+n)).calls...)
	}
	return all
}

// long runs a task of 25 calls to each turn.
func (s *shop) long(c *reintest.Client, turns int) string {
	s.apply("counter", "turn_policy: {max_turns: 500, max_tool_calls: 10000, max_task_tokens: 100000000, max_cost_usd: 1000}\n"+
		"tools: {allow: [tally], define: {tally: {read_only: true, input: {properties: {n: {type: integer}}}, result: args.n}}}", "")
	script := make([]turn, turns)
	for i := range script {
		script[i] = many("tally", 25*i)
	}
	return s.run(c, "counter", "Count the stock.", script...)
}
