package model

import (
	"strings"
	"testing"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/manifest"
)

func TestEachTokenCountsOnce(t *testing.T) {
	chatWith := func(usage string) string { return `{"choices":[{"message":{"content":"a"}}],"usage":{` + usage + `}}` }
	plain := event.Usage{InputTokens: 40, CachedInputTokens: 60, OutputTokens: 10, CostUSD: 40*10 + 60 + 10*100}
	written := event.Usage{InputTokens: 40, CachedInputTokens: 60, OutputTokens: 10, CostUSD: 30*10 + 10*20 + 60 + 10*100}
	for name, c := range map[string]struct {
		provider, body string
		want           event.Usage
	}{
		"openai": {manifest.OpenAI, chatWith(`"prompt_tokens":100,"completion_tokens":10,"prompt_tokens_details":{"cached_tokens":60}`), plain},
		"deepseek says it twice": {manifest.OpenAI,
			chatWith(`"prompt_tokens":100,"completion_tokens":10,"prompt_cache_hit_tokens":60,"prompt_tokens_details":{"cached_tokens":60}`), plain},
		"reasoning only in the total": {manifest.OpenAI, chatWith(`"prompt_tokens":100,"completion_tokens":1,"total_tokens":110,"num_cached_tokens":60`), plain},
		"openrouter cache write": {manifest.OpenAI,
			chatWith(`"prompt_tokens":100,"completion_tokens":10,"prompt_tokens_details":{"cached_tokens":60,"cache_write_tokens":10}`), written},
		"anthropic running totals": {manifest.Anthropic, stream(
			`{"type":"message_start","message":{"usage":{"input_tokens":30,"cache_read_input_tokens":60,"cache_creation_input_tokens":10,"output_tokens":1}}}`,
			`{"type":"message_delta","delta":{"stop_reason":"end_turn"},"usage":{"input_tokens":30,"output_tokens":10}}`,
		), written},
	} {
		t.Run(name, func(t *testing.T) {
			s := serve(t, canned{body: c.body})
			spec := s.spec(c.provider)
			spec.Price = &manifest.Price{Input: 10e6, CachedInput: 1e6, CacheWrite: 20e6, Output: 100e6}
			equal(t, "usage", mustTurn(t, s.model(spec), ask()).Turn.Usage, c.want)
		})
	}
}

func TestMissingUsageIsEstimated(t *testing.T) {
	message := `{"choices":[{"message":{"content":"` + strings.Repeat("x", 400) + `"}}]`
	for _, usage := range []string{`}`, `,"usage":{"prompt_tokens":0}}`, `,"usage":{"prompt_tokens":-9,"completion_tokens":-9}}`} {
		s := serve(t, canned{body: message + usage})
		got := mustTurn(t, s.model(s.spec(manifest.OpenAI)), ask()).Turn.Usage
		equal(t, usage, got, event.Usage{InputTokens: int64(len(s.last().body)+3) / 4, OutputTokens: 100, CostUnknown: true})
	}
}
