package model

import (
	"context"
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/manifest"
	"github.com/rein-harness/rein/internal/wait"
)

func TestBackoffGrowsAndHonoursRetryAfter(t *testing.T) {
	s := serve(t,
		canned{status: 429, header: map[string]string{"Retry-After": "20"}},
		canned{status: 503, header: map[string]string{"Retry-After": "86400"}},
		canned{status: 500}, answer(manifest.OpenAI))
	equal(t, "answer", mustTurn(t, s.model(s.spec(manifest.OpenAI)), ask()).Turn.Text, "done")
	for i, least := range []time.Duration{20 * time.Second, maxRetryAfter, 2 * time.Second} {
		if most := least + firstBackoff<<i/2; s.waits[i] < least || s.waits[i] > most {
			t.Errorf("wait %d is %s, want %s to %s", i, s.waits[i], least, most)
		}
	}
}

func TestRetryAfterForms(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	for value, want := range map[string]time.Duration{
		"1.5": 1500 * time.Millisecond, "Tue, 01 Jan 2030 00:00:09 GMT": 9 * time.Second, "-1": 0, "NaN": 0, "soon": 0, "1e99": 24 * time.Hour,
	} {
		equal(t, value, retryAfter(http.Header{"Retry-After": {value}}, now), want)
	}
	equal(t, "milliseconds", retryAfter(http.Header{"Retry-After": {"1"}, "Retry-After-Ms": {"250"}}, now), 250*time.Millisecond)
}

func TestABadGenerationIsRetriedWithANoteAndStillCounts(t *testing.T) {
	bad := canned{body: `{"error":{"code":"tool_use_failed","message":"name is missing"},"usage":{"prompt_tokens":7,"completion_tokens":3}}`}
	s := serve(t, bad, bad, answer(manifest.OpenAI))
	reply := mustTurn(t, s.model(s.spec(manifest.OpenAI)), ask())
	contains(t, s.last().field("messages", 0, "content"), "name is missing")
	equal(t, "the notes do not pile up", string(s.seen()[2].body), string(s.seen()[1].body))
	equal(t, "usage", reply.Turn.Usage, event.Usage{InputTokens: 24, OutputTokens: 8, CostUnknown: true})

	s = serve(t, bad)
	equal(t, "input of a turn that failed", mustFail(t, s.model(s.spec(manifest.OpenAI)), BadGeneration).Usage.InputTokens, 7*maxAttempts)
}

func TestASilentServerTimesOut(t *testing.T) {
	for _, provider := range protocols {
		s := serve(t, canned{serve: func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }})
		spec := s.spec(provider)
		spec.Timeout = time.Millisecond
		contains(t, mustFail(t, s.model(spec), Unavailable).Reason, "within 1ms")
		equal(t, "waits", len(s.waits), maxAttempts-1)
	}
}

func TestACallerThatGivesUpGetsItsOwnError(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	s := serve(t, canned{serve: func(_ http.ResponseWriter, r *http.Request) { cancel(); <-r.Context().Done() }})
	spec := s.spec(manifest.OpenAI)
	spec.Fallback = &manifest.Model{Provider: manifest.Script, Turns: []manifest.ScriptTurn{{Answer: "too late"}}}
	if _, err := New(spec, false).Turn(ctx, ask()); !errors.Is(err, context.Canceled) {
		t.Errorf("the turn gave %v", err)
	}
	if err := wait.For(ctx, time.Hour); !errors.Is(err, context.Canceled) {
		t.Errorf("the backoff gave %v", err)
	}
}

func TestTheFallbackTakesOver(t *testing.T) {
	first := serve(t, canned{body: `{"error":{"message":"first is down"},"usage":{"prompt_tokens":1000000}}`})
	second := serve(t, answer(manifest.Anthropic), canned{status: 403, body: `{"error":{"message":"second is closed"}}`})
	spec := first.spec(manifest.OpenAI)
	spec.Price, spec.Fallback = &manifest.Price{Input: 1}, second.spec(manifest.Anthropic)
	spec.Fallback.Price = &manifest.Price{Output: 1e6}
	m := first.model(spec)

	turn := mustTurn(t, m, ask()).Turn
	equal(t, "provider", turn.Provider, manifest.Anthropic)
	equal(t, "cost, each at its own price", turn.Usage.CostUSD, maxAttempts+2)

	failure := mustFail(t, m, Unauthorized)
	contains(t, failure.Reason, "first is down")
	contains(t, failure.Reason, "second is closed")
	equal(t, "cost of the failure", failure.Usage.CostUSD, maxAttempts)
}
