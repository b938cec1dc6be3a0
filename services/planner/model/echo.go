package model

import (
	"reflect"

	"github.com/go-json-experiment/json"

	"github.com/rein-harness/rein/internal/event"
)

// echo is the part of a turn that its provider demands back. It is stored in event.Turn.Echo.
type echo struct {
	// For is the mark of the endpoint that made the turn. Any other would refuse the signatures.
	For string `json:"for"`

	ReasoningContent *string          `json:"reasoning_content,omitzero"`
	ReasoningDetails []map[string]any `json:"reasoning_details,omitzero"`
	ExtraContent     event.JSON       `json:"extra_content,omitzero"`
	// Calls holds the signatures on calls, by the call's position.
	Calls map[int]event.JSON `json:"calls,omitzero"`

	Thoughts []thought `json:"thoughts,omitzero"`
}

// thought is one of Anthropic's thinking blocks, and where in the turn it stood.
type thought struct {
	AfterText  int `json:"after_text,omitzero"`
	AfterCalls int `json:"after_calls,omitzero"`

	Thinking  string `json:"thinking,omitempty"`
	Signature string `json:"signature,omitempty"`
	// Redacted is the data of a block whose thinking is encrypted.
	Redacted string `json:"redacted,omitempty"`
}

func (e echo) seal(mark string) event.JSON {
	if reflect.ValueOf(e).IsZero() {
		return nil
	}
	e.For = mark
	sealed, err := event.Marshal(e)
	if err != nil {
		return nil // a signature that is not valid JSON is of no use to its server either
	}
	return sealed
}

// echoOf returns what must go back with a turn of the model.
func (e *endpoint) echoOf(m *Message) echo {
	var stored echo
	if len(m.Turn.Echo) > 0 && json.Unmarshal(m.Turn.Echo, &stored) == nil && stored.For == e.mark {
		return stored
	}
	if len(m.Calls) > 0 {
		return e.dialect.foreign
	}
	return echo{}
}
