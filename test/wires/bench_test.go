package wires

import (
	"net/http"
	"testing"
	"time"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/reintest"
)

// BenchmarkTimeToTakeEffect times each wire from the fault that completes its evidence until a user meets its response.
func BenchmarkTimeToTakeEffect(b *testing.B) {
	sys := reintest.Up(b, reintest.Options{Env: options.Env})
	// Each prepares all but the last of its fault, and returns what is timed.
	for _, c := range []struct {
		name, wires string
		prepare     func(s *scene) (timed func())
	}{
		{"max_same_failure", "", func(s *scene) func() {
			s.status.Store(http.StatusNotFound)
			return func() { s.ends(s.begin("look look look look"), event.Escalated, event.CodeMaxSameFailure) }
		}},
		{"host_not_allowed", "", func(s *scene) func() {
			args, _ := s.stray()
			return func() { s.actAs(s.alice, "network_request", args); s.tripped(event.WireHost) }
		}},
		{"tool_breaker", "", func(s *scene) func() {
			s.status.Store(http.StatusBadGateway)
			s.acts(19, "look", event.Failed)
			return func() { s.denied("look", event.CodeBreakerOpen) }
		}},
		{"write_surge", surge, func(s *scene) func() {
			s.trickle()
			s.burst(11)
			return func() { s.denied("pay", event.CodeFrozen) }
		}},
		{"task_cost", "trip_wires: [task_cost]", func(s *scene) func() {
			s.learn(20)
			return func() { s.ends(s.begin("$hang"), event.Escalated, event.CodePaused) }
		}},
		{"task_time", "trip_wires: {task_time: {at_least: 1s}}", func(s *scene) func() {
			s.learn(20)
			id := s.begin("hang")
			_, err := s.alice.Task(s.Context(), id, time.Second)
			reintest.Must(s, err)
			return func() { s.ends(id, event.Escalated, event.CodeTimedOut) }
		}},
		{"pass_rate", "", func(s *scene) func() {
			s.acts(20, "look", event.OK)
			bad := s.publish("trip_wires: [pass_rate]")
			s.wrong.Store(true)
			s.acts(19, "look", event.Failed)
			return func() {
				reintest.Eventually(s, "it is rolled back", func() bool { return s.alice.Rest(s.begin("look")).AgentVersion != bad })
			}
		}},
		{"query", "trip_wires: {queries: [{id: paid, then: freeze, sql: \"SELECT tenant FROM rein.closed_actions WHERE agent = {agent:String} AND tool = 'pay'\"}]}", func(s *scene) func() {
			s.acts(1, "look", event.OK)
			return func() { s.denied("pay", event.CodeFrozen) }
		}},
		{"freeze", "", func(s *scene) func() {
			id := s.begin("hang")
			s.await("hang", 1)
			return func() { s.freeze(api.Freeze{Agent: s.agent}); s.ends(id, event.Escalated, event.CodeFrozen) }
		}},
	} {
		b.Run(c.name, func(b *testing.B) {
			var sum, worst time.Duration
			for range b.N {
				timed := c.prepare(stageOn(b, &reintest.Client{Client: sys.Admin().Client, T: b}, c.wires))
				began := time.Now()
				timed()
				took := time.Since(began)
				sum, worst = sum+took, max(worst, took)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(sum.Milliseconds())/float64(b.N), "mean-ms")
			b.ReportMetric(float64(worst.Milliseconds()), "worst-ms")
		})
	}
}
