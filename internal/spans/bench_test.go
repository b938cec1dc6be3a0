package spans

import (
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/task"
)

// BenchmarkAction reports what the five spans of an action cost: inside the fold, and with their export.
func BenchmarkAction(b *testing.B) {
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }))
	defer collector.Close()
	b.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.URL)
	tracer, err := Start(b.Context(), "rein", slog.Default())
	if err != nil || tracer == nil {
		b.Fatal("no tracer:", err)
	}
	defer tracer.Close()

	scope := event.Scope{Task: "tsk_1", Tenant: "acme", Agent: "refunds"}
	admitted := &event.Admitted{Limits: event.Limits{MaxTurns: 9, MaxTaskTokens: 1000, MaxCostUSD: 1, MaxSameFailure: 3}}
	states := []*task.Task{task.Admit(event.New(scope, "", time.Now(), admitted), admitted)}
	var events []*event.Event
	for i, data := range []event.Data{
		&event.Proposed{Origin: event.FromModel, Tool: "look", Turn: &event.Turn{Number: 1, Provider: "openai", Model: "m"}},
		&event.Decided{Decision: event.Allow, Read: true}, &event.Executed{Status: event.OK}, &event.Verified{Status: event.OK, Verdict: event.Pass},
	} {
		events, states = append(events, event.New(scope, "act_1", time.Now(), data)), append(states, states[i].Clone())
		states[i+1].Apply(events[i], 1)
	}
	for name, export := range map[string]bool{"fold": false, "export": true} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				for i, e := range events {
					spans := closedBy(e, states[i].Clone(), states[i+1])
					if len(spans) == 0 {
						b.Fatalf("%s closes no span", e.Type)
					} else if export {
						tracer.record(&ending{originOf(states[i]), event.Planner, e.Time, spans})
					}
				}
			}
		})
	}
}
