package e2e

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/rein-harness/rein/internal/event"
)

type object = map[string]any

// turn is one reply of the stand-in model: calls, an answer, or an HTTP error.
type turn struct {
	calls        []object
	text, finish string
	status       int
}

func say(text string) turn { return turn{text: text} }

// call is a turn of one call. Its id is always the same, as some servers' are.
func call(tool, args string) turn {
	return turn{calls: []object{{"id": "call_0", "type": "function", "function": object{"name": tool, "arguments": args}}}}
}

// together makes one turn of several calls.
func together(turns ...turn) (all turn) {
	for _, t := range turns {
		all.calls = append(all.calls, t.calls...)
	}
	return all
}

// numbered returns n calls, with the arguments {"n":0} and so on.
func numbered(tool string, n int) (turns []turn) {
	for i := range n {
		turns = append(turns, call(tool, fmt.Sprintf(`{"n":%d}`, i)))
	}
	return turns
}

// prompt is a request to the model.
type prompt struct {
	Messages []struct {
		Role    string `json:"role"`
		Content string `json:"content"`
		Answers string `json:"tool_call_id"`
		Calls   []struct {
			ID string `json:"id"`
		} `json:"tool_calls"`
	} `json:"messages"`
	Tools event.JSON `json:"tools"`
	text  string
}

// outcome is what the model is told of a call.
type outcome struct {
	Status     event.Outcome `json:"status"`
	Result     event.JSON    `json:"result"`
	Preview    string        `json:"result_preview"`
	Reason     string        `json:"reason"`
	Retryable  bool          `json:"retryable"`
	NextAction string        `json:"next_action"`
	Edited     event.JSON    `json:"arguments_changed_by_a_person"`
}

func (p prompt) outcomes() (all []outcome) {
	for _, m := range p.Messages {
		if m.Role == "tool" {
			var o outcome
			_ = json.Unmarshal([]byte(m.Content), &o) // one that is not JSON has no status, which told reports
			all = append(all, o)
		}
	}
	return all
}

// paired reports whether each call has an id of its own and is followed by its result, as providers demand.
func (p prompt) paired() bool {
	var open []string
	for _, m := range p.Messages {
		if m.Role == "tool" && len(open) > 0 && open[0] == m.Answers {
			open = open[1:]
		} else if m.Role == "tool" || len(open) > 0 {
			return false
		}
		for _, c := range m.Calls {
			if c.ID == "" || slices.Contains(open, c.ID) {
				return false
			}
			open = append(open, c.ID)
		}
	}
	return len(open) == 0
}

// standIn is an OpenAI-compatible server. It knows each task by its input, and every turn takes 110 tokens.
type standIn struct {
	*httptest.Server
	t       testing.TB
	mu      sync.Mutex
	scripts map[string][]turn
	prompts map[string]prompt
}

func newStandIn(t testing.TB) *standIn {
	m := &standIn{t: t, scripts: map[string][]turn{}, prompts: map[string]prompt{}}
	m.Server = httptest.NewServer(m)
	t.Cleanup(m.Close)
	return m
}

// learn returns the input that the model meets with those turns.
func (m *standIn) learn(turns []turn) string {
	m.mu.Lock()
	defer m.mu.Unlock()
	input := fmt.Sprintf("Request %d.", len(m.scripts)+1)
	m.scripts[input] = turns
	return input
}

func (m *standIn) last(input string) prompt {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.prompts[input]
}

func (m *standIn) next(p prompt) turn {
	m.mu.Lock()
	defer m.mu.Unlock()
	input, played := "", 0
	for _, message := range p.Messages {
		if _, known := m.scripts[message.Content]; known && message.Role == "user" {
			input, played = message.Content, 0
		} else if message.Role == "assistant" {
			played++
		}
	}
	if m.prompts[input] = p; played < len(m.scripts[input]) {
		return m.scripts[input][played]
	}
	return say("All done.")
}

func (m *standIn) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return // the planner was stopped
	}
	p := prompt{text: string(body)}
	if err := json.Unmarshal(body, &p); err != nil || !p.paired() || r.Header.Get("Authorization") != "Bearer "+modelKey {
		m.t.Errorf("a provider would refuse this request (%v): %.2000s", err, body)
	}
	t := m.next(p)
	answer := object{"error": object{"message": "Refused: " + r.Header.Get("Authorization")}}
	if t.status == 0 {
		message, finish := object{"role": "assistant", "content": t.text}, "stop"
		if t.calls != nil {
			message["tool_calls"], finish = t.calls, "tool_calls"
		}
		answer = object{"choices": []object{{"message": message, "finish_reason": cmp.Or(t.finish, finish)}}, "usage": object{"prompt_tokens": 100, "completion_tokens": 10}}
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(cmp.Or(t.status, http.StatusOK))
	_ = json.MarshalWrite(w, answer) // the planner was stopped
}
