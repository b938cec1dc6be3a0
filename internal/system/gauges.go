package system

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/singleflight"

	"github.com/rein-harness/rein/internal/bus"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/services/gateway"
)

const (
	// surveyLasts is how long one look serves every scrape, since anyone may ask.
	surveyLasts = time.Second
	// surveyWait bounds a scrape while NATS, or a fold, does not answer.
	surveyWait = 2 * time.Second
	// A gateway whose fold is further behind than staleAfter says nothing of the whole system.
	staleAfter = 10 * time.Second
)

func gauge(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, labels, nil)
}

// Each replica's own.
var (
	natsUp      = gauge("rein_nats_up", "Whether the log answered this service at the scrape.", "service")
	lagSeconds  = gauge("rein_lag_seconds", "Age of the oldest pack that this replica has yet to fold or store. Cut off, the time since it was last known to have none.", "service")
	owedJobs    = gauge("rein_owed_jobs", "Work that this replica owes, begun or not.", "service")
	owedSeconds = gauge("rein_owed_seconds", "Age of the oldest work that this replica owes.", "service")
	partitions  = gauge("rein_partitions", "Partitions of the log.")
)

// The gatekeeper's.
var (
	logBytes      = gauge("rein_log_bytes", "Size of the log and its large payloads.")
	logLimitBytes = gauge("rein_log_limit_bytes", "Size of the log at which new tasks are refused.")
	diskFreeBytes = gauge("rein_disk_free_bytes", "Room on the disk under the embedded log.")
)

// The gateway's, which follows every partition, and so sees the work of a service that is not running.
var (
	backlogJobs    = gauge("rein_backlog_jobs", "Work that a service owes in all partitions, whether or not it runs.", "service")
	backlogSeconds = gauge("rein_backlog_seconds", "Age of the oldest work that a service owes.", "service")
	queueMessages  = gauge("rein_queue_messages", "Inputs from NATS clients, and webhook notices, that wait.", "queue")
	queueSeconds   = gauge("rein_queue_seconds", "Age of a queue's oldest message.", "queue")
	openTasks      = gauge("rein_tasks", "Tasks that have not ended.", "state")
	holds          = gauge("rein_holds", "Actions that wait for a person.", "level")
	holdSeconds    = gauge("rein_hold_seconds", "Age of the oldest hold.", "level")
	standingTrips  = gauge("rein_trips_standing", "Trips and freezes that hold work back until they are reset.", "response")
	inDoubt        = gauge("rein_effects_in_doubt", "Writes of running tasks whose outcome is being reconciled.")
)

// gauges looks at the log and the folds when it is scraped, and at no other time.
type gauges struct {
	services []event.Service
	// bus is nil while the process waits for NATS.
	bus      atomic.Pointer[bus.Bus]
	counting singleflight.Group

	mu       sync.Mutex
	surveyed time.Time
	found    []prometheus.Metric
	// What was last known stands while there is no answer, and ages.
	census  *census
	unread  map[event.Service]bus.Backlog
	current map[event.Service]time.Time
}

func newGauges(services []event.Service) *gauges {
	g := &gauges{services: services, census: newCensus(), unread: map[event.Service]bus.Backlog{}, current: map[event.Service]time.Time{}}
	for _, service := range services {
		g.current[service] = time.Now()
	}
	return g
}

// Describe names nothing, since which gauges there are depends on what can be known.
func (*gauges) Describe(chan<- *prometheus.Desc) {}

func (g *gauges) Collect(out chan<- prometheus.Metric) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if time.Since(g.surveyed) >= surveyLasts {
		ctx, cancel := context.WithTimeout(context.Background(), surveyWait)
		defer cancel()
		g.found = nil
		g.survey(ctx, g.bus.Load())
		g.surveyed = time.Now()
	}
	for _, m := range g.found {
		out <- m
	}
}

func (g *gauges) set(desc *prometheus.Desc, value float64, labels ...string) {
	g.found = append(g.found, prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...))
}

func (g *gauges) backlog(count, seconds *prometheus.Desc, b bus.Backlog, label string) {
	g.set(count, float64(b.Count), label)
	g.set(seconds, age(b.Oldest).Seconds(), label)
}

func age(since time.Time) time.Duration {
	if since.IsZero() {
		return 0
	}
	return max(0, time.Since(since))
}

func (g *gauges) survey(ctx context.Context, b *bus.Bus) {
	if b == nil {
		for _, service := range g.services {
			g.set(natsUp, 0, string(service))
			g.set(lagSeconds, age(g.current[service]).Seconds(), string(service))
		}
		return
	}
	g.set(partitions, float64(b.Partitions()))
	lags := map[event.Service]time.Duration{}
	answered := map[event.Service]bool{}
	for _, service := range g.services {
		lags[service], answered[service] = g.lag(ctx, b.As(service), service)
	}
	counted := g.count(b)
	for _, service := range g.services {
		switch service {
		case event.Auditor:
			g.backlog(owedJobs, owedSeconds, g.unread[service], string(service))
		case event.Gateway:
			g.set(owedJobs, float64(gateway.InFlight()), string(service))
		default:
			g.backlog(owedJobs, owedSeconds, *g.census.own[service], string(service))
		}
	}
	if conn := b.As(event.Gatekeeper); conn != nil {
		g.storage(ctx, conn)
	}
	if counted && answered[event.Gateway] && lags[event.Gateway] < staleAfter {
		g.whole(ctx, b.As(event.Gateway))
	}
}

func (g *gauges) lag(ctx context.Context, conn *bus.Conn, service event.Service) (lag time.Duration, answered bool) {
	up := 0.0
	if unread, err := conn.Unread(ctx); err == nil {
		lag = age(unread.Oldest)
		up, g.unread[service], g.current[service] = 1, unread, time.Now().Add(-lag)
	} else {
		lag = age(g.current[service])
	}
	g.set(natsUp, up, string(service))
	g.set(lagSeconds, lag.Seconds(), string(service))
	return lag, up == 1
}

// count takes a new census, unless a fold is stuck.
func (g *gauges) count(b *bus.Bus) bool {
	select {
	case taken := <-g.counting.DoChan("", func() (any, error) {
		c := newCensus()
		b.Folds(c.add)
		return c, nil
	}):
		g.census = taken.Val.(*census)
		return true
	case <-time.After(surveyWait):
		return false
	}
}

func (g *gauges) storage(ctx context.Context, conn *bus.Conn) {
	room, err := conn.Storage(ctx)
	if g.set(logLimitBytes, float64(room.Limit)); err == nil {
		g.set(logBytes, float64(room.Used))
	}
	if room.Free != nil {
		g.set(diskFreeBytes, float64(*room.Free))
	}
}

func (g *gauges) whole(ctx context.Context, conn *bus.Conn) {
	c := g.census
	for service, owed := range c.owed {
		g.backlog(backlogJobs, backlogSeconds, *owed, string(service))
	}
	for state, n := range map[string]int{"running": c.running, "queued": c.queued, "waiting": c.waiting} {
		g.set(openTasks, float64(n), state)
	}
	for level, held := range c.holds {
		g.backlog(holds, holdSeconds, *held, level)
	}
	for response, n := range c.trips {
		g.set(standingTrips, float64(n), string(response))
	}
	g.set(inDoubt, float64(c.inDoubt))
	for queue, topic := range map[string]string{"inbox": bus.TopicInbox, "webhooks": bus.TopicNotices} {
		if queued, err := conn.Queued(ctx, topic); err == nil {
			g.backlog(queueMessages, queueSeconds, queued, queue)
		}
	}
	if left, err := conn.Unaudited(ctx); err == nil {
		g.backlog(backlogJobs, backlogSeconds, left, string(event.Auditor))
	}
}
