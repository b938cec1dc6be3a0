package system

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/rein-harness/rein/services/gateway"
)

func (s *System) probes() *http.ServeMux {
	mux := http.NewServeMux()
	own := prometheus.NewRegistry()
	own.MustRegister(s.gauges)
	mux.Handle("GET /metrics", promhttp.HandlerFor(prometheus.Gatherers{prometheus.DefaultGatherer, own}, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if !s.ready.Load() {
			http.Error(w, "starting or stopping", http.StatusServiceUnavailable)
		} else if err := s.bus.Ready(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		} else {
			_, _ = fmt.Fprintln(w, "ok")
		}
	})
	return mux
}

// serveMeanwhile answers the probes, and all else with 503, until stop gives the listener back.
func serveMeanwhile(listener *net.TCPListener, probes *http.ServeMux) (stop func()) {
	probes.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "starting", http.StatusServiceUnavailable) })
	server := &http.Server{Handler: probes, ReadHeaderTimeout: gateway.HeaderTimeout}
	server.SetKeepAlivesEnabled(false)
	returned := make(chan struct{})
	go func() { _ = server.Serve(lent{listener}); close(returned) }()
	return func() {
		// A deadline ends Accept, and leaves the listener open.
		_ = listener.SetDeadline(time.Now())
		<-returned
		_ = listener.SetDeadline(time.Time{})
	}
}

// lent is a listener that its borrower cannot close.
type lent struct{ net.Listener }

func (lent) Close() error { return nil }

// Accept makes the end of the loan final, since a server waits out a timeout.
func (l lent) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = net.ErrClosed
	}
	return conn, err
}
