package bus

import (
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/pack"
)

var (
	appended      = counter("rein_events_appended_total", "Events committed to the log.", "service")
	commitSeconds = promauto.NewHistogramVec(prometheus.HistogramOpts{
		Name: "rein_commit_seconds", Help: "Time to sign a pack and have it on disk.", Buckets: prometheus.ExponentialBuckets(0.0001, 3, 12),
	}, []string{"service"})
	ownedPartitions = promauto.NewGaugeVec(prometheus.GaugeOpts{
		Name: "rein_partitions_owned", Help: "Partitions that this replica owns.",
	}, []string{"service"})
	setAside    = counter("rein_set_aside_total", "Messages and events that were malformed or could not be delivered.", "from", "log", "gatekeeper", "gateway")
	jobFailures = counter("rein_job_failures_total", "Jobs that failed, and were left to be done again.", "service", "gatekeeper", "planner", "executor", "sensors")

	escalations    = counter("rein_escalations_total", "Tasks that were handed to a person.", "reason", event.CodeUnknownEffect, event.CodeModelFailed)
	unknownEffects = counter("rein_unknown_effects_total", "Writes whose outcome was lost, and what then became of them.", "stage", "lost", "reconciled", "resolved")
	trips          = counter("rein_trips_total", "Wires that tripped, and freezes.", "wire", append(slices.Clone(event.Wires), ownWire)...)
	holdAnswers    = counter("rein_holds_ended_total", "Holds that a person answered, or that expired.", "answer", event.Approve, event.Reject, "expired")
)

// ownWire stands for every wire of the user's own SQL, whose ids are not bounded.
const ownWire = "query"

// counter starts the series that an alert watches at zero, since Prometheus sees no increase in a series' first value.
func counter(name, help, label string, watched ...string) *prometheus.CounterVec {
	vec := promauto.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{label})
	for _, value := range watched {
		vec.WithLabelValues(value)
	}
	return vec
}

// observeCommit counts a pack at its writer, and so once.
func observeCommit(p *pack.Pack, began time.Time) {
	appended.WithLabelValues(string(p.Service)).Add(float64(len(p.Events)))
	commitSeconds.WithLabelValues(string(p.Service)).Observe(time.Since(began).Seconds())
	for _, e := range p.Events {
		switch d := e.Data.(type) {
		case *event.Finished:
			if d.Status == event.Escalated {
				escalations.WithLabelValues(d.Report.StopReason).Inc()
			}
		case *event.Executed:
			if d.InDoubt {
				unknownEffects.WithLabelValues("lost").Inc()
			}
		case *event.Resolved:
			unknownEffects.WithLabelValues(map[bool]string{true: "reconciled", false: "resolved"}[d.By == ""]).Inc()
		case *event.Tripped:
			wire := d.Wire
			if !slices.Contains(event.Wires, wire) {
				wire = ownWire
			}
			// The other partitions log copies.
			if p.Partition == FirstPartition {
				trips.WithLabelValues(wire).Inc()
			}
		case *event.Approval:
			holdAnswers.WithLabelValues(d.Decision).Inc()
		case *event.Decided:
			if d.Rule == event.CodeExpired {
				holdAnswers.WithLabelValues("expired").Inc()
			}
		}
	}
}

// holding notes that a partition is this replica's to serve, until the function that it returns is called.
func (c *Conn) holding(partition int) (done func()) {
	// A writer owns a partition only once it has opened its epoch there.
	owned, n := ownedPartitions.WithLabelValues(string(c.cred.Service)), 0.0
	if c.cred.Service == event.Auditor {
		n = 1
	}
	owned.Add(n)
	c.held.Store(partition, true)
	return func() { c.held.Delete(partition); owned.Sub(n) }
}
