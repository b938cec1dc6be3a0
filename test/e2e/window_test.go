package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/event"
)

// narrowModel is a server with a window of 8,192 tokens, at four bytes each. It plays its turns in order, whatever it is told.
type narrowModel struct {
	t        *testing.T
	mu       sync.Mutex
	turns    []turn
	prompts  []prompt
	refusals int
}

func (m *narrowModel) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	m.mu.Lock()
	defer m.mu.Unlock()
	body, _ := io.ReadAll(r.Body) // what is cut short is not JSON
	p := prompt{text: string(body)}
	var limit struct {
		Output int `json:"max_tokens"`
	}
	if json.Unmarshal(body, &p) != nil || json.Unmarshal(body, &limit) != nil || !p.paired() {
		m.t.Errorf("a provider would refuse this request: %.2000s", body)
	}
	w.Header().Set("Content-Type", "application/json")
	if len(body)/4+limit.Output > 8192 {
		m.refusals++
		http.Error(w, `{"error":{"code":"context_length_exceeded","message":"Too long."}}`, http.StatusBadRequest)
		return
	}
	message := object{"role": "assistant", "content": "All done."}
	if n := len(m.prompts); n < len(m.turns) {
		message = object{"role": "assistant", "tool_calls": m.turns[n].calls}
	}
	m.prompts = append(m.prompts, p)
	_ = json.MarshalWrite(w, object{"choices": []object{{"message": message, "finish_reason": "stop"}}, "usage": object{"prompt_tokens": 100, "completion_tokens": 10}})
}

func TestATaskOutlastsItsModelsWindow(t *testing.T) {
	for name, stated := range map[string]string{"stated": ", context_window: 8192", "found out": ""} {
		t.Run(name, func(t *testing.T) {
			s, m := stage(t, plain), &narrowModel{t: t}
			m.turns = slices.Concat([]turn{
				call("update_plan", `{"steps":[{"step":"Read every page","status":"in_progress"}],"risks":["A page may be stale."]}`),
				call("pay", `{"amount":-1}`), call("pay", `{"amount":7}`),
			}, numbered("look", 40))
			server := httptest.NewServer(m)
			t.Cleanup(server.Close)
			s.apply(fmt.Sprintf(`model: {provider: openai, name: narrow, base_url: %q%s}
tools:
  allow: [update_plan, look, pay]
  define:
    look: {read_only: true, input: {properties: {n: {type: integer}}}, result: '"%s"'}
    pay: {risk: low, input: {properties: {amount: {type: integer}}}, result: '"receipt 41"'}
rules: [{id: positive, tools: [pay], when: args.amount < 0, then: deny, reason: An amount is positive.}]
`, server.URL, stated, strings.Repeat("page ", 300)))
			s.runAs(s.alice, api.Submission{Agent: s.agent, Input: "Pay, then read."}).is(event.Completed)

			m.mu.Lock()
			defer m.mu.Unlock()
			last := m.prompts[len(m.prompts)-1].text
			contains(t, "the last prompt", last, "Pay, then read.", "An amount is positive.", "receipt 41", "The current step: Read every page", "A page may be stale.", `{\"n\":39}`)
			lacks(t, "the last prompt", last, `{\"n\":0}`)
			cuts := 0
			for i, p := range m.prompts[1:] {
				if !strings.HasPrefix(encode(t, p.Messages), strings.TrimSuffix(encode(t, m.prompts[i].Messages), "]")) {
					cuts++
				}
			}
			if cuts == 0 || cuts > len(m.prompts)/4 || (m.refusals == 0) != (stated != "") || m.refusals > 5 {
				t.Errorf("%d cuts and %d refusals in %d turns", cuts, m.refusals, len(m.prompts))
			}
		})
	}
}
