package spans

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"golang.org/x/time/rate"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/task"
)

const (
	// maxQueued bounds the events whose spans wait for the collector. Those of later ones are dropped.
	maxQueued = 32 << 10
	// lastExport bounds what a collector may add to a shutdown.
	lastExport = 2 * time.Second
)

var (
	outcomes = promauto.NewCounterVec(prometheus.CounterOpts{Name: "rein_spans_total", Help: "Spans, by what became of them."}, []string{"outcome"})
	exported = outcomes.WithLabelValues("exported")
	failed   = outcomes.WithLabelValues("failed")
	dropped  = outcomes.WithLabelValues("dropped")
)

// Tracer exports spans. It is safe for concurrent use.
type Tracer struct {
	provider       *sdk.TracerProvider
	tracer         trace.Tracer
	queue          chan *ending
	closing, ended chan struct{}
}

// ending is the spans that one event closed.
type ending struct {
	origin
	by    event.Service
	at    time.Time
	spans []*span
}

// Start returns the tracer that the OTEL_* variables describe, or nil if they ask for none.
// name is the service's, unless they give another.
func Start(ctx context.Context, name string, log *slog.Logger) (*Tracer, error) {
	if on, err := wanted(); !on {
		return nil, err
	}
	process, err := resource.New(ctx, resource.WithAttributes(attribute.String("service.name", name)), resource.WithHost(), resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil {
		return nil, fmt.Errorf("OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}
	exporter, err := otlptracehttp.New(ctx)
	if err != nil {
		return nil, err
	}
	// The SDK's own queue blocks, so that spans are dropped in one place, which counts them.
	provider := sdk.NewTracerProvider(sdk.WithResource(process), sdk.WithIDGenerator(derived{}),
		sdk.WithBatcher(counted{exporter, log, &rate.Sometimes{Interval: time.Minute}}, sdk.WithBlocking()))
	t := &Tracer{provider, provider.Tracer("github.com/rein-harness/rein"), make(chan *ending, maxQueued), make(chan struct{}), make(chan struct{})}
	go t.work(context.WithoutCancel(ctx))
	return t, nil
}

// wanted reads the variables that the SDK leaves to its user.
func wanted() (bool, error) {
	get := func(name string) string { return strings.TrimSpace(os.Getenv("OTEL_" + name)) }
	otlp := func(name string) string {
		return cmp.Or(get("EXPORTER_OTLP_TRACES_"+name), get("EXPORTER_OTLP_"+name))
	}
	exporter := strings.ToLower(cmp.Or(get("TRACES_EXPORTER"), "otlp"))
	// The exporter would take localhost in place of an address that it cannot read.
	switch address, err := url.Parse(otlp("ENDPOINT")); {
	case otlp("ENDPOINT") == "" || exporter == "none" || strings.EqualFold(get("SDK_DISABLED"), "true"):
		return false, nil
	case !strings.Contains(exporter, "otlp"):
		return false, errors.New("OTEL_TRACES_EXPORTER must be otlp or none")
	case strings.EqualFold(otlp("PROTOCOL"), "grpc"):
		return false, errors.New("OTEL_EXPORTER_OTLP_PROTOCOL must be http/protobuf or http/json, which collectors take on port 4318")
	case err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https":
		return false, errors.New("OTEL_EXPORTER_OTLP_ENDPOINT must be a URL such as http://collector:4318")
	}
	return true, nil
}

// Witness takes an event that this process has appended. It never waits.
func (t *Tracer) Witness(e *event.Event, before, after *task.Task) {
	spans := closedBy(e, before, after)
	if spans == nil {
		return
	}
	select {
	case t.queue <- &ending{originOf(after), event.WriterOf(e.Source), e.Time, spans}:
	default:
		dropped.Add(float64(len(spans)))
	}
}

// Traceparent returns the W3C header that puts a tool's own spans under the call to it.
func (t *Tracer) Traceparent(of *task.Task, action string) string {
	o := originOf(of)
	root := t.root(o)
	return "00-" + root.TraceID().String() + "-" + o.spanID(callOf(action)).String() + "-" + root.TraceFlags().String()
}

// root asks the sampler about a task's first span. Every service gets the same answer, so a trace is whole or absent.
func (t *Tracer) root(o origin) trace.SpanContext {
	_, asked := t.tracer.Start(o.naming(o.submitter(), firstRun), "") // it never ends, and so is not exported
	return asked.SpanContext()
}

func (t *Tracer) work(ctx context.Context) {
	defer close(t.ended)
	for {
		select {
		case e := <-t.queue:
			t.record(e)
		case <-t.closing:
			for len(t.queue) > 0 {
				t.record(<-t.queue)
			}
			_ = t.provider.Shutdown(ctx) // the exporter has told of any failure
			return
		}
	}
}

func (t *Tracer) record(e *ending) {
	root := t.root(e.origin)
	if !root.IsSampled() {
		return
	}
	for _, s := range e.spans {
		ctx := e.submitter()
		if s.parent != "" {
			ctx = trace.ContextWithSpanContext(ctx, root.WithSpanID(e.spanID(s.parent)))
		}
		s.requested()
		s.text("gen_ai.agent.name", e.Agent, "gen_ai.conversation.id", e.Conversation, "error.type", s.failure,
			"rein.tenant", e.Tenant, "rein.task.id", e.Task, "rein.service", string(e.by))
		// The start may be by another machine's clock.
		start := e.at.Add(min(0, s.start.Sub(e.at)))
		_, made := t.tracer.Start(e.naming(ctx, s.id), s.name, trace.WithSpanKind(s.kind), trace.WithTimestamp(start), trace.WithAttributes(s.attributes...))
		if s.failure != "" {
			made.SetStatus(codes.Error, s.failure)
		}
		made.End(trace.WithTimestamp(e.at))
	}
}

// Close exports what is left, unless the collector is slow to take it.
func (t *Tracer) Close() {
	close(t.closing)
	select {
	case <-t.ended:
	case <-time.After(lastExport):
	}
}

// counted keeps the count of spans, and makes an outage one line a minute.
type counted struct {
	sdk.SpanExporter
	log    *slog.Logger
	seldom *rate.Sometimes
}

func (c counted) ExportSpans(ctx context.Context, spans []sdk.ReadOnlySpan) error {
	outcome := exported
	if err := c.SpanExporter.ExportSpans(ctx, spans); err != nil {
		outcome = failed
		c.seldom.Do(func() { c.log.Warn("the collector did not take some spans; tasks go on", "error", err) })
	}
	outcome.Add(float64(len(spans)))
	return nil
}
