package airline_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strconv"
	"testing"

	"github.com/go-json-experiment/json"
)

type chatMessage struct {
	Role    string     `json:"role"`
	Content string     `json:"content"`
	Calls   []chatCall `json:"tool_calls,omitempty"`
	CallID  string     `json:"tool_call_id,omitempty"`
}

type chatCall struct {
	ID       string `json:"id"`
	Function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	} `json:"function"`
}

// A request does not say whose it is, and customers repeat each other, so each input ends in a cue.
var cuePattern = regexp.MustCompile(`\[(\S+) message (\d+)\]`)

func cue(e *episode, task int) string { return fmt.Sprintf("\n[%s message %d]", e.name, task) }

// startModel serves OpenAI's chat completions, and plays each episode's turns whatever their results.
func startModel(t *testing.T, episodes map[string]*episode) string {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		message, err := nextTurn(r, episodes)
		if err != nil {
			t.Errorf("the model got a bad request: %v", err)
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		finish := "stop"
		if len(message.Calls) > 0 {
			finish = "tool_calls"
		}
		w.Header().Set("Content-Type", "application/json")
		if err := json.MarshalWrite(w, map[string]any{"choices": []any{map[string]any{"message": message, "finish_reason": finish}}}); err != nil {
			t.Errorf("send a turn: %v", err)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func nextTurn(r *http.Request, episodes map[string]*episode) (chatMessage, error) {
	var request struct {
		Messages []chatMessage `json:"messages"`
	}
	if err := json.UnmarshalRead(r.Body, &request); err != nil {
		return chatMessage{}, err
	}
	if err := checkPairs(request.Messages); err != nil {
		return chatMessage{}, err
	}
	var e *episode
	var tasks int
	var results []string
	for _, m := range request.Messages {
		switch m.Role {
		case "user":
			for _, found := range cuePattern.FindAllStringSubmatch(m.Content, -1) {
				if episodes[found[1]] == nil || (e != nil && e.name != found[1]) || found[2] != strconv.Itoa(tasks) {
					return chatMessage{}, fmt.Errorf("%s stands in place %d of the conversation", found[0], tasks)
				}
				e, tasks, results = episodes[found[1]], tasks+1, nil
			}
		case "tool":
			results = append(results, m.Content)
		}
	}
	if e == nil {
		return chatMessage{}, errors.New("no message is the customer's")
	}
	return e.play(e.tasks[tasks-1], results)
}

// checkPairs refuses what OpenAI does: a call whose result does not follow, a stray result, or an id used twice.
func checkPairs(messages []chatMessage) error {
	var open []string
	used := map[string]bool{"": true}
	for _, m := range slices.Concat(messages, []chatMessage{{}}) {
		if m.Role == "tool" {
			if len(open) == 0 || open[0] != m.CallID {
				return fmt.Errorf("the result for %q follows no such call", m.CallID)
			}
			open = open[1:]
		} else if len(open) > 0 {
			return fmt.Errorf("the call %q has no result", open[0])
		}
		for _, c := range m.Calls {
			if used[c.ID] {
				return fmt.Errorf("the call id %q is empty or repeats", c.ID)
			}
			used[c.ID], open = true, append(open, c.ID)
		}
	}
	return nil
}

// play closes the task's last call and gives the next turn. Nothing else of the episode is in
// flight, so the referee sees the state that the call will meet.
func (e *episode) play(current *task, results []string) (chatMessage, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	done := len(results)
	if done > len(current.calls) {
		return chatMessage{}, fmt.Errorf("%s has %d results for %d calls", e.name, done, len(current.calls))
	}
	if done > 0 {
		var outcome struct {
			Status string `json:"status"`
		}
		if err := json.Unmarshal([]byte(results[done-1]), &outcome); err != nil {
			return chatMessage{}, err
		}
		last := current.calls[done-1]
		last.told, last.arrived = outcome.Status, e.arrivals[last.arrivedBefore:]
	}
	if done == len(current.calls) {
		return chatMessage{Role: "assistant", Content: current.answer}, nil
	}
	next := current.calls[done]
	next.arrivedBefore = len(e.arrivals)
	if writes[next.tool] != nil {
		next.broken = judge(e.world, next.tool, []byte(next.args))
	}
	sent := chatCall{ID: next.id}
	sent.Function.Name, sent.Function.Arguments = next.tool, next.args
	return chatMessage{Role: "assistant", Content: next.text, Calls: []chatCall{sent}}, nil
}

func TestTheStandInRefusesUnpairedCalls(t *testing.T) {
	asked, answered := chatMessage{Role: "assistant", Calls: []chatCall{{ID: "a"}}}, chatMessage{Role: "tool", CallID: "a"}
	for name, messages := range map[string][]chatMessage{
		"no result":    {asked},
		"late result":  {asked, {Role: "user"}, answered},
		"stray result": {answered},
		"repeated id":  {asked, answered, asked, answered},
	} {
		if checkPairs(messages) == nil {
			t.Errorf("%s was accepted", name)
		}
	}
}
