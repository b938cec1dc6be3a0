package model

import (
	"context"
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

var requestSeconds = promauto.NewHistogramVec(prometheus.HistogramOpts{
	Name: "rein_model_request_seconds", Help: "Time of each attempt at a model. The outcome is ok, or the class of the failure.",
	Buckets: prometheus.ExponentialBuckets(0.05, 2, 13),
}, []string{"provider", "outcome"})

// measured times each attempt, since retries and the fallback hide a failing provider from the log.
type measured struct {
	Model
	provider string
}

func (m measured) Turn(ctx context.Context, req *Request) (*Reply, error) {
	began, outcome := time.Now(), "ok"
	reply, err := m.Model.Turn(ctx, req)
	if failure, classified := errors.AsType[*Error](err); classified {
		outcome = string(failure.Class)
	} else if err != nil {
		return nil, err // the caller gave up
	}
	requestSeconds.WithLabelValues(m.provider, outcome).Observe(time.Since(began).Seconds())
	return reply, err
}
