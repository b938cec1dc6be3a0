package spans

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"time"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/task"
)

// firstRun labels a task's outermost span. An action's span is labelled by the action's id, and a step's by its event's.
const firstRun = "run"

// callOf labels the call to an action's tool, whose id the tool is told before any event says that it was made.
func callOf(action string) string { return "call " + action }

// origin is all that a task's ids follow from.
type origin struct {
	event.Scope
	// created tells the task from another of its id: in another installation, or after the id was forgotten.
	created     time.Time
	traceparent string
}

func originOf(t *task.Task) origin { return origin{t.Scope, t.Created, t.Traceparent} }

func (o origin) hash(label string) [sha256.Size]byte {
	text := binary.AppendVarint(make([]byte, 0, 256), o.created.UnixMicro())
	for _, part := range []string{o.Tenant, o.Task, label} {
		text = append(append(text, part...), 0)
	}
	return sha256.Sum256(text)
}

func (o origin) spanID(label string) trace.SpanID {
	sum := o.hash(label)
	return trace.SpanID(sum[:8])
}

// submitter returns the context that the task's first span starts in.
func (o origin) submitter() context.Context {
	return propagation.TraceContext{}.Extract(context.Background(), propagation.MapCarrier{"traceparent": o.traceparent})
}

// naming says which span is being started.
type naming struct {
	origin
	label string
}

func (o origin) naming(ctx context.Context, label string) context.Context {
	return context.WithValue(ctx, derived{}, naming{o, label})
}

// derived gives the SDK the ids that a naming stands for.
type derived struct{}

func (d derived) NewIDs(ctx context.Context) (trace.TraceID, trace.SpanID) {
	sum := ctx.Value(d).(naming).hash("")
	return trace.TraceID(sum[:16]), d.NewSpanID(ctx, trace.TraceID{})
}

func (d derived) NewSpanID(ctx context.Context, _ trace.TraceID) trace.SpanID {
	n := ctx.Value(d).(naming)
	return n.spanID(n.label)
}
