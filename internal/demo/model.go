package demo

import (
	"net/http"
	"slices"

	"github.com/go-json-experiment/json"
)

// standIn is an OpenAI-compatible server that plays the scenes, so that the demo needs no key.
func standIn(w http.ResponseWriter, r *http.Request) {
	var req struct {
		Messages []struct {
			Role    string `json:"role"`
			Content any    `json:"content"`
		} `json:"messages"`
	}
	err := json.UnmarshalRead(r.Body, &req)
	i := -1
	for _, m := range req.Messages {
		if m.Role == "user" {
			i = slices.IndexFunc(scenes, func(s scene) bool { return m.Content == s.request })
		}
	}
	if err != nil || i < 0 {
		http.Error(w, "the stand-in knows only the demo's requests", http.StatusBadRequest)
		return
	}
	type object = map[string]any
	choice := object{"finish_reason": "stop", "message": object{"role": "assistant", "content": scenes[i].answer}}
	if req.Messages[len(req.Messages)-1].Role == "user" {
		call := object{"id": "call_1", "type": "function", "function": object{"name": scenes[i].tool, "arguments": scenes[i].args}}
		choice = object{"finish_reason": "tool_calls", "message": object{"role": "assistant", "tool_calls": []object{call}}}
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.MarshalWrite(w, object{"model": "stand-in", "choices": []object{choice}}) // the planner has gone
}
