package spans

import (
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/rein-harness/rein/internal/event"
)

// span is a step that is over. It holds no words of a user, a model or a tool.
type span struct {
	name string
	kind trace.SpanKind
	// id and parent are labels within the task. The first run has no parent.
	id, parent string
	start      time.Time
	// failure is the conventions' error.type, or empty.
	failure    string
	attributes []attribute.KeyValue
	// params are a model call's, left to be read outside the fold.
	params event.JSON
}

// text adds the attributes that have a value, given as key, value, key, value.
func (s *span) text(pairs ...string) *span {
	s.attributes = slices.Grow(s.attributes, len(pairs)/2)
	for pair := range slices.Chunk(pairs, 2) {
		if pair[1] != "" {
			s.attributes = append(s.attributes, attribute.String(pair[0], pair[1]))
		}
	}
	return s
}

func (s *span) with(attributes ...attribute.KeyValue) *span {
	s.attributes = append(s.attributes, attributes...)
	return s
}

func (s *span) used(u event.Usage) *span {
	if !u.CostUnknown {
		s.with(attribute.Float64("rein.cost_usd", u.CostUSD))
	}
	// The conventions count cached tokens as input too.
	return s.with(
		attribute.Int64("gen_ai.usage.input_tokens", u.InputTokens+u.CachedInputTokens),
		attribute.Int64("gen_ai.usage.cache_read.input_tokens", u.CachedInputTokens), attribute.Int64("gen_ai.usage.output_tokens", u.OutputTokens),
	)
}

// requested adds the settings of a model call that the conventions name. Others may hold any text.
func (s *span) requested() {
	var params struct {
		MaxTokens   *int64   `json:"max_output_tokens"`
		Temperature *float64 `json:"temperature"`
		TopP        *float64 `json:"top_p"`
	}
	if s.params == nil || json.Unmarshal(s.params, &params) != nil {
		return
	}
	if params.MaxTokens != nil {
		s.with(attribute.Int64("gen_ai.request.max_tokens", *params.MaxTokens))
	}
	if params.Temperature != nil {
		s.with(attribute.Float64("gen_ai.request.temperature", *params.Temperature))
	}
	if params.TopP != nil {
		s.with(attribute.Float64("gen_ai.request.top_p", *params.TopP))
	}
}
