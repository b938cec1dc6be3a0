package model

import (
	"strconv"

	"github.com/go-json-experiment/json"

	"github.com/rein-harness/rein/internal/event"
)

// The two names of the limit on output.
const (
	maxTokens           = "max_tokens"
	maxCompletionTokens = "max_completion_tokens" //nolint:gosec // model tokens, not a credential
)

// encode lays the manifest's parameters over a request's body. A null removes a field.
func (e *endpoint) encode(body map[string]any) ([]byte, error) {
	for name, value := range e.spec.Params {
		switch name {
		case "model", "messages", "system", "tools", "stream", maxTokens, maxCompletionTokens:
			// What the model is told, and how much it may spend, is the harness's to say.
		default:
			var theirs map[string]event.JSON
			ours, isObject := body[name].(map[string]any)
			switch {
			case value.Kind() == 'n':
				delete(body, name)
			case isObject && name == "output_config" && json.Unmarshal(value, &theirs) == nil:
				// It holds both the answer's format and settings such as effort.
				for field, setting := range theirs {
					ours[field] = setting
				}
			default:
				body[name] = value
			}
		}
	}
	// The encoding is deterministic, which prompt caches depend on.
	return event.Marshal(body)
}

func (e *endpoint) intParam(name string) int64 {
	n, _ := strconv.ParseInt(string(e.spec.Params[name]), 10, 64) // anything else counts as absent
	return n
}
