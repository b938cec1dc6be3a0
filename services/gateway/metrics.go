package gateway

import (
	"cmp"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

var (
	requests = promauto.NewCounterVec(prometheus.CounterOpts{
		Name: "rein_http_requests_total", Help: "Requests that the gateway answered.",
	}, []string{"route", "code"})
	requestSeconds = promauto.NewHistogramVec(prometheus.HistogramOpts{
		Name: "rein_http_request_seconds", Help: "Time to answer a request, with any wait that it asked for.", Buckets: prometheus.ExponentialBuckets(0.001, 4, 9),
	}, []string{"route"})
	inFlight atomic.Int64
)

// InFlight counts the requests that are being answered, waits and streams included.
func InFlight() int64 { return inFlight.Load() }

// measured counts requests by the pattern that they matched, so that no caller can add a label.
func measured(mux *http.ServeMux) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if path := r.URL.Path; path == "/metrics" || path == "/healthz" || path == "/readyz" {
			mux.ServeHTTP(w, r)
			return
		}
		began, answer := time.Now(), &statusWriter{ResponseWriter: w}
		inFlight.Add(1)
		defer inFlight.Add(-1)
		mux.ServeHTTP(answer, r)
		route := cmp.Or(r.Pattern, "/")
		// For a CONNECT that it redirects, the mux gives the caller's own path as the pattern.
		if r.Method == http.MethodConnect {
			route = "/"
		}
		requests.WithLabelValues(route, strconv.Itoa(cmp.Or(answer.status, http.StatusOK))).Inc()
		requestSeconds.WithLabelValues(route).Observe(time.Since(began).Seconds())
	})
}

type statusWriter struct {
	http.ResponseWriter
	status int
}

func (w *statusWriter) WriteHeader(status int) {
	w.status = cmp.Or(w.status, status)
	w.ResponseWriter.WriteHeader(status)
}

func (w *statusWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
