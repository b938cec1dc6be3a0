package bus

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/rein-harness/rein/internal/pack"
)

var (
	appended = promauto.NewCounterVec(prometheus.CounterOpts{
		Name: "rein_events_appended_total", Help: "Events committed to the log.",
	}, []string{"service"})
	commitSeconds = promauto.NewHistogramVec(prometheus.HistogramOpts{
		Name: "rein_commit_seconds", Help: "Time to sign a pack and have it on disk.", Buckets: prometheus.ExponentialBuckets(0.0001, 3, 10),
	}, []string{"service"})
	setAside = promauto.NewCounterVec(prometheus.CounterOpts{
		Name: "rein_set_aside_total", Help: "Messages and events that were malformed or could not be delivered.",
	}, []string{"from"})
	ownedPartitions = promauto.NewGaugeVec(prometheus.GaugeOpts{
		Name: "rein_partitions_owned", Help: "Partitions that this replica owns.",
	}, []string{"service"})
	logBytes = promauto.NewGauge(prometheus.GaugeOpts{
		Name: "rein_log_bytes", Help: "Size of the log and its large payloads, at the last admission.",
	})
	auditLag = promauto.NewGaugeVec(prometheus.GaugeOpts{
		Name: "rein_audit_lag_seconds", Help: "Age of the oldest event that the auditor has read and not yet stored.",
	}, []string{"partition"})
)

func observeCommit(p *pack.Pack, began time.Time) {
	appended.WithLabelValues(string(p.Service)).Add(float64(len(p.Events)))
	commitSeconds.WithLabelValues(string(p.Service)).Observe(time.Since(began).Seconds())
}
