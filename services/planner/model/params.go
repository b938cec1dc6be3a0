package model

import (
	"github.com/go-json-experiment/json"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/manifest"
)

// The two names of the limit on output.
const (
	maxTokens           = "max_tokens"
	maxCompletionTokens = "max_completion_tokens"
)

// Params returns the settings of a call, as the trail records them, or nil for none.
func Params(spec *manifest.Model, req *Request) event.JSON {
	params := map[string]any{}
	for name, value := range spec.Params {
		params[name] = value
	}
	if limit := (&endpoint{spec: spec}).outputLimit(req); limit > 0 {
		params["max_output_tokens"] = limit
	}
	if len(params) == 0 {
		return nil
	}
	encoded, _ := event.Marshal(params) // the values were JSON in the manifest
	return encoded
}

// encode adds the manifest's parameters to a request's body. None replaces a field of ours.
func (e *endpoint) encode(body map[string]any) ([]byte, error) {
	for name, value := range e.spec.Params {
		var theirs map[string]event.JSON
		ours, isObject := body[name].(map[string]any)
		switch {
		case body[name] == nil:
			body[name] = value
		case isObject && json.Unmarshal(value, &theirs) == nil:
			// Anthropic's output_config holds both the answer's format and settings such as effort.
			for field, setting := range theirs {
				if ours[field] == nil {
					ours[field] = setting
				}
			}
		}
	}
	// The encoding is deterministic, which prompt caches depend on.
	return event.Marshal(body)
}
