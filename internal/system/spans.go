package system

import (
	"context"

	"github.com/rein-harness/rein/internal/bus"
	"github.com/rein-harness/rein/internal/spans"
)

// startSpans exports the spans of the events that this process appends, if the environment names a collector.
func (s *System) startSpans(ctx context.Context, opts *bus.Options) {
	name := "rein"
	if len(s.cfg.Services) == 1 {
		name += "-" + string(s.cfg.Services[0])
	}
	tracer, err := spans.Start(ctx, name, s.cfg.Log)
	if err != nil {
		// The variables are often set for other programs, so a task is not refused over them.
		s.cfg.Log.Warn("traces are off: " + err.Error())
	} else if tracer != nil {
		opts.Witness, s.traceparent = tracer.Witness, tracer.Traceparent
		s.closers = append(s.closers, tracer.Close)
	}
}
