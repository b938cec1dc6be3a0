package model

import (
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/manifest"
)

func TestRecordedRepliesGiveTheirCallsOrAClassifiedError(t *testing.T) {
	folder := os.DirFS("../../../../shared/data/provider-replies")
	index, err := fs.ReadFile(folder, "index.json")
	if err != nil {
		t.Skip("../shared/data/provider-replies is absent")
	}
	var recordings []struct {
		Response string `json:"response"`
		URL      string `json:"url"`
		Status   int    `json:"status"`
		Calls    []struct {
			ID        string     `json:"id"`
			Name      string     `json:"name"`
			Arguments event.JSON `json:"arguments"`
		} `json:"tool_calls"`
	}
	if err := json.Unmarshal(index, &recordings); err != nil || len(recordings) == 0 {
		t.Fatalf("the index lists %d replies: %v", len(recordings), err)
	}
	failures := map[string]Class{
		"pydantic-ai/groq-400-tool-use-failed/00.response.json":  BadGeneration,
		"pydantic-ai/groq-error-in-stream/00.response.sse":       BadGeneration,
		"pydantic-ai/openrouter-error/00.response.json":          RateLimited,
		"pydantic-ai/openrouter-error/01.response.json":          RateLimited,
		"pydantic-ai/openrouter-error/02.response.json":          RateLimited,
		"pydantic-ai/openrouter-error-in-stream/00.response.sse": BadRequest,
		"pydantic-ai/anthropic-error/00.response.json":           BadRequest,
	}
	for _, recorded := range recordings {
		t.Run(recorded.Response, func(t *testing.T) {
			body, err := fs.ReadFile(folder, recorded.Response)
			if err != nil {
				t.Fatal(err)
			}
			provider := manifest.OpenAI
			if strings.HasSuffix(recorded.URL, "/messages") {
				provider = manifest.Anthropic
			}
			var want Reply
			for _, call := range recorded.Calls {
				if err := call.Arguments.Compact(); err != nil {
					t.Fatal(err)
				}
				want.Calls = append(want.Calls, Call{ID: call.ID, Tool: call.Name, Args: call.Arguments})
			}
			// Each reply is read both as what was asked for and as what was not.
			for contentType, streamed := range map[string]bool{"application/json": false, "text/event-stream": true} {
				s := serve(t, canned{status: recorded.Status, body: string(body), header: map[string]string{"Content-Type": contentType}})
				spec := s.spec(provider)
				spec.Stream = streamed
				if class, fails := failures[recorded.Response]; fails {
					mustFail(t, s.model(spec), class)
					continue
				}
				reply := mustTurn(t, s.model(spec), ask())
				equal(t, "calls", summary(reply), summary(&want))
				equal(t, "flaw", reply.Flaw, nil)
				if u := reply.Turn.Usage; u.InputTokens <= 0 || u.OutputTokens <= 0 || reply.Turn.Model == "test-model" {
					t.Errorf("the turn lacks the server's usage or model: %+v", reply.Turn)
				}
			}
		})
	}
}
