package monitoring

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/reintest"
)

func TestATaskIsOneTraceAcrossServicesAndTheirRestarts(t *testing.T) {
	r := newReceiver(t)
	c := apart(t, reintest.NewShop(t, nil), false, r.env...)
	user, approver := c.Admin().Grant("acme", private), c.Admin().Grant("acme", private+"-approver", api.RoleApprover)
	held := is(t, user.Run(reintest.Refund(private+".1", 6000)), event.Held)

	// Each new replica folds the events again, and exports none of them. One that is stopped exports what it has.
	reintest.Eventually(t, "the hold is exported", func() bool { return r.heard(string(event.NeedsApproval)) })
	c.Services[event.Gatekeeper][0].Kill()
	for _, service := range event.Writers {
		c.Services[service][0].Stop()
		c.Services[service][0].Start()
	}
	c.AwaitReady()
	approve(approver, held)
	is(t, user.Rest(held.ID), event.Completed)

	const fact = `
    action get_order
      decide allow
      execute_tool get_order
      check`
	spans := r.expect(t, held.ID, "", `
invoke_agent refunds
  chat stand-in
  action submit_refund`+fact+`
    decide needs_approval
    await approval`+fact+`
    decide allow
    execute_tool submit_refund
    check
  chat stand-in
  action answer
    decide allow
    check
`)
	root := named(t, spans, "invoke_agent refunds", "service.name", "rein-gatekeeper", "gen_ai.operation.name", "invoke_agent", "gen_ai.agent.name", "refunds",
		"gen_ai.provider.name", "openai", "gen_ai.usage.input_tokens", "2000", "rein.status", "completed", "rein.tenant", "acme")
	named(t, spans, "chat stand-in", "service.name", "rein-planner", "gen_ai.operation.name", "chat", "gen_ai.provider.name", "openai",
		"gen_ai.request.model", "", "gen_ai.request.max_tokens", "4096", "gen_ai.response.model", "stand-in",
		"gen_ai.usage.input_tokens", "1000", "gen_ai.usage.output_tokens", "25")
	named(t, spans, "execute_tool submit_refund", "service.name", "rein-executor", "gen_ai.operation.name", "execute_tool", "gen_ai.tool.name", "submit_refund")
	named(t, spans, "check", "service.name", "rein-sensors", "rein.verdict", "pass")
	wait := named(t, spans, "await approval", "rein.approval.answer", "approve", "rein.approval.id", held.Approvals[0].ID)
	if root.StartTimeUnixNano != uint64(held.Created.UnixNano()) || wait.StartTimeUnixNano > uint64(held.Updated.UnixNano()) {
		t.Error("the spans that began before the restart do not start there")
	}
	if r.heard(private) || r.heard("on its way") {
		t.Error("a user's name, an input, an argument, a comment or the answer reached the collector")
	}
}

// scripted returns a manifest whose model calls one tool, and answers. The tool `look` reports the traceparent that it gets.
func scripted(t *testing.T, name, tool, more string) (path string, traceparent *atomic.Value) {
	traceparent = new(atomic.Value)
	backend := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		traceparent.Store(r.Header.Get("traceparent"))
		_, _ = io.WriteString(w, private)
	}))
	t.Cleanup(backend.Close)
	return reintest.File(t, "harness.yaml", `
name: `+name+`
model: {provider: script, turns: [{calls: [{tool: `+tool+`, args: {}}]}, {answer: `+private+`}]}
tools:
  allow: [look]
  define:
    look: {description: Look., read_only: true, input: {type: object}, http: {method: GET, url: "`+backend.URL+`"}}
`+more), traceparent
}

const looked = `
invoke_agent looker
  chat
  action look
    decide allow
    execute_tool look
    check
  chat
  action answer
    decide allow
    check
`

func TestTracesInOneProcess(t *testing.T) {
	r := newReceiver(t)
	looker, told := scripted(t, "looker", "look", "")
	lost, _ := scripted(t, "lost", private+"_tool", "turn_policy: {max_turns: 1}")
	gated := reintest.File(t, "harness.yaml", `{name: gated, model: {provider: script, turns: [{calls: [{tool: write_file, args: {path: a, content: `+private+`}}]}, {answer: done}]},
scope: {allowed_paths: [a]}, tools: {allow: [write_file]}, quality_gates: [{command: "echo `+private+`"}]}`)
	reintest.Must(t, exec.Command("git", "init", "-q", filepath.Dir(gated)).Run())
	s := reintest.Up(t, reintest.Options{Manifests: []string{looker, lost, gated}, Env: append(r.env, "OTEL_SERVICE_NAME=mine")})
	const trace, caller = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
	submit := func(t *testing.T, id, traceparent string) {
		alice := s.Client("acme", "alice")
		post(t, alice, "/v1/tasks", `{"agent": "looker", "input": "go", "id": "`+id+`"}`, "traceparent", traceparent)
		is(t, alice.Rest(id), event.Completed)
		alice.Trail(id)
	}

	t.Run("the submitter's sampling holds for the whole task", func(t *testing.T) {
		submit(t, "unsampled", "00-"+trace+"-"+caller+"-00")
		if got := told.Load().(string); !strings.HasPrefix(got, "00-"+trace) || !strings.HasSuffix(got, "-00") {
			t.Errorf("the tool got %q", got)
		}
		submit(t, "later", "")
		if r.expect(t, "later", "", looked); len(r.of("unsampled")) > 0 {
			t.Error("a task that is not sampled has spans")
		}
	})
	t.Run("the submitter's trace goes on through the task into the tool", func(t *testing.T) {
		submit(t, "continued", "00-"+trace+"-"+caller+"-01")
		tool := named(t, r.expect(t, "continued", caller, looked), "execute_tool look", "service.name", "mine")
		if want := "00-" + trace + "-" + tool.id + "-01"; tool.trace != trace || told.Load() != want {
			t.Errorf("the tool got %q, want %q", told.Load(), want)
		}
	})
	t.Run("a CloudEvent names its trace in an extension", func(t *testing.T) {
		post(t, s.Client("acme", "alice"), "/v1/events", `{"specversion": "1.0", "id": "event", "source": "/test", "type": "rein.task.submitted.v1",
"traceparent": "00-`+trace+`-`+caller+`-01", "data": {"agent": "looker", "input": "go"}}`, "Content-Type", "application/cloudevents+json")
		r.expect(t, "event", caller, looked)
	})
	t.Run("a malformed traceparent starts a new trace", func(t *testing.T) {
		submit(t, "malformed", "00-"+trace+"-"+private)
		if own := r.expect(t, "malformed", "", looked)[0].trace; own == trace || own == r.of("later")[0].trace {
			t.Error("the task has no trace of its own")
		}
	})
	t.Run("a resumed task goes on in its trace, where a made-up tool has no name", func(t *testing.T) {
		alice := s.Client("acme", "alice")
		id := is(t, alice.Run(reintest.Submission{Agent: "lost", Input: "go"}), event.Escalated).ID
		post(t, s.Admin(), "/v1/tasks/"+id+"/resume", `{"max_turns": 5}`)
		alice.Rest(id)
		named(t, r.expect(t, id, "", `
invoke_agent lost !escalated
  chat
  action
    decide deny
  invoke_agent lost !incomplete
    chat
    action answer
      decide allow
      check
`), "decide", "rein.rule", event.CodeUnknownTool)
	})
	t.Run("a gate shows", func(t *testing.T) {
		id := is(t, s.Admin().Run(reintest.Submission{Agent: "gated", Input: "go"}), event.Completed).ID
		reintest.Eventually(t, "the task's span is exported", func() bool { return outline(r.of(id), "", "") != "" })
		if got := outline(r.of(id), "", ""); !strings.Contains(got, "action workspace.gate\n    decide allow\n    gate 1\n") {
			t.Fatalf("the trace is:\n%s", got)
		}
		named(t, r.of(id), "gate 1", "rein.verdict", "pass", "rein.on_fail", "rollback")
	})
	if r.heard(private) {
		t.Error("words of a model, a tool or a gate reached the collector")
	}
}

func TestACollectorThatHangsOrFailsHoldsUpNoTask(t *testing.T) {
	asked, hanging := make(chan struct{}), make(chan struct{})
	ask, answer := sync.OnceFunc(func() { close(asked) }), sync.OnceFunc(func() { close(hanging) })
	collector := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		ask()
		<-hanging
		w.WriteHeader(http.StatusInternalServerError)
	}))
	t.Cleanup(func() { answer(); collector.Close() })
	looker, _ := scripted(t, "looker", "look", "")
	// One span fills the SDK's queue, and no timeout ends the wait.
	s := reintest.Up(t, reintest.Options{Manifests: []string{looker}, Env: []string{
		"OTEL_EXPORTER_OTLP_ENDPOINT=" + collector.URL, "OTEL_BSP_MAX_QUEUE_SIZE=1", "OTEL_BSP_EXPORT_TIMEOUT=600000", "OTEL_EXPORTER_OTLP_TIMEOUT=600000",
	}})
	run := func() { is(t, s.Admin().Run(reintest.Submission{Agent: "looker", Input: "go"}), event.Completed) }
	run()
	<-asked
	run()
	if code := s.Stop(); code != 0 {
		t.Fatalf("the exit code is %d", code)
	}
	answer()
	s.Start()
	run()
	awaitSample(t, s.HTTP, `rein_spans_total{outcome="failed"}`, float64(strings.Count(looked, "\n")-1))
	if n := strings.Count(s.Output(), "the collector did not take"); n != 1 {
		t.Errorf("%d warnings, want one", n)
	}
}

func TestTracesAreOffUnlessAnEndpointCanBeUsed(t *testing.T) {
	r := newReceiver(t)
	looker, told := scripted(t, "looker", "look", "")
	for setting, warning := range map[string]string{
		"OTEL_EXPORTER_OTLP_ENDPOINT=": "", "OTEL_SDK_DISABLED=TRUE": "", "OTEL_TRACES_EXPORTER=none": "",
		"OTEL_EXPORTER_OTLP_PROTOCOL=grpc":                  "OTEL_EXPORTER_OTLP_PROTOCOL must be",
		"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=not an address": "OTEL_EXPORTER_OTLP_ENDPOINT must be",
	} {
		run := reintest.Start(t, append(r.env, setting, "REIN_ENGINE="+filepath.Join(t.TempDir(), "none")), reintest.Binary, "run", "--data", t.TempDir(), "-f", looker, "go")
		if code := run.Wait(); code != 0 || told.Load() != "" || r.heard("invoke_agent") {
			t.Fatalf("with %s: exit code %d, the tool got %q, or spans went out", setting, code, told.Load())
		}
		if out := run.Output(); strings.Contains(out, "traces are off") != (warning != "") || !strings.Contains(out, warning) {
			t.Errorf("with %s: %s", setting, out)
		}
	}
	// A short command exports its spans before it exits.
	run := reintest.Start(t, append(r.env, "OTEL_BSP_SCHEDULE_DELAY=600000"), reintest.Binary, "run", "--data", t.TempDir(), "-f", looker, "go")
	if run.Wait() != 0 || !r.heard("invoke_agent") {
		t.Errorf("rein run exported no trace: %s", run.Output())
	}
}
