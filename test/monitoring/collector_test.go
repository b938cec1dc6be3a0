package monitoring

import (
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	common "go.opentelemetry.io/proto/otlp/common/v1"
	otlp "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/rein-harness/rein/internal/reintest"
)

// span has its ids in hex, and its attributes and its resource's as text.
type span struct {
	*otlp.Span
	trace, id, parent string
	has               map[string]string
}

// receiver is an OTLP collector that wants a key.
type receiver struct {
	env []string

	mu    sync.Mutex
	spans []span
	raw   strings.Builder
}

func newReceiver(t *testing.T) *receiver {
	r := &receiver{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		var export collector.ExportTraceServiceRequest
		body, err := io.ReadAll(req.Body)
		if err != nil || req.URL.Path != "/v1/traces" || req.Header.Get("Key") != "k" || proto.Unmarshal(body, &export) != nil {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		r.raw.Write(body)
		for _, from := range export.ResourceSpans {
			for _, scope := range from.ScopeSpans {
				for _, s := range scope.Spans {
					has := texts(slices.Concat(from.Resource.Attributes, s.Attributes))
					r.spans = append(r.spans, span{s, hex.EncodeToString(s.TraceId), hex.EncodeToString(s.SpanId), hex.EncodeToString(s.ParentSpanId), has})
				}
			}
		}
	}))
	t.Cleanup(server.Close)
	r.env = []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + server.URL, "OTEL_EXPORTER_OTLP_HEADERS=key=k", "OTEL_BSP_SCHEDULE_DELAY=50"}
	return r
}

func texts(attributes []*common.KeyValue) map[string]string {
	has := map[string]string{}
	for _, a := range attributes {
		switch v := a.Value.Value.(type) {
		case *common.AnyValue_StringValue:
			has[a.Key] = v.StringValue
		case *common.AnyValue_IntValue:
			has[a.Key] = fmt.Sprint(v.IntValue)
		}
	}
	return has
}

// of returns a task's spans so far, in the order of their ends.
func (r *receiver) of(task string) []span {
	r.mu.Lock()
	defer r.mu.Unlock()
	spans := slices.DeleteFunc(slices.Clone(r.spans), func(s span) bool { return s.has["rein.task.id"] != task })
	slices.SortStableFunc(spans, func(a, b span) int { return int(a.EndTimeUnixNano - b.EndTimeUnixNano) })
	return spans
}

func (r *receiver) heard(text string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return strings.Contains(r.raw.String(), text)
}

// expect waits for as many of a task's spans as the outline has lines, and holds them to it.
func (r *receiver) expect(t *testing.T, task, parent, want string) []span {
	t.Helper()
	want = strings.TrimPrefix(want, "\n")
	var spans []span
	defer func() {
		if t.Failed() {
			t.Logf("the trace is:\n%s", outline(spans, parent, ""))
		}
	}()
	reintest.Eventually(t, "the collector has the trace", func() bool {
		spans = r.of(task)
		return len(spans) >= strings.Count(want, "\n") && outline(spans, parent, "") != ""
	})
	if outline(spans, parent, "") != want || len(spans) != strings.Count(want, "\n") {
		t.Fatalf("got %d spans, want:\n%s", len(spans), want)
	}
	ids := map[string]bool{}
	for _, s := range spans {
		if s.trace != spans[0].trace || ids[s.id] || s.StartTimeUnixNano > s.EndTimeUnixNano {
			t.Errorf("%s is in another trace, came twice or ends before it starts", s.Name)
		}
		ids[s.id] = true
	}
	return spans
}

// outline lists the spans under a parent, each with its decision or its error.
func outline(spans []span, parent, indent string) (text string) {
	for _, s := range spans {
		if s.parent == parent {
			line := s.Name + " " + s.has["rein.decision"]
			if s.Status.GetCode() == otlp.Status_STATUS_CODE_ERROR {
				line += "!" + s.has["error.type"]
			}
			text += indent + strings.TrimSpace(line) + "\n" + outline(spans, s.id, indent+"  ")
		}
	}
	return text
}

// named returns the first span of a name, which must have some attributes, given as key, value, key, value.
func named(t *testing.T, spans []span, name string, attributes ...string) span {
	t.Helper()
	s := spans[slices.IndexFunc(spans, func(s span) bool { return s.Name == name })]
	for pair := range slices.Chunk(attributes, 2) {
		if got := s.has[pair[0]]; got != pair[1] {
			t.Errorf("%s has %s = %q, want %q", name, pair[0], got, pair[1])
		}
	}
	return s
}
