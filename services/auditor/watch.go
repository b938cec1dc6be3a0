package auditor

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/expirable"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/bus"
	"github.com/rein-harness/rein/internal/catalog"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/manifest"
	"github.com/rein-harness/rein/internal/pack"
	"github.com/rein-harness/rein/internal/task"
	"github.com/rein-harness/rein/internal/trail"
	"github.com/rein-harness/rein/internal/wait"
)

const (
	// lookEvery spaces one wire's queries for one tenant, however many partitions bring it news.
	lookEvery = 250 * time.Millisecond
	// A look that fails is tried again after a rest, a few times.
	failedRest = time.Second
	maxFailed  = 30
	slowQuery  = time.Second
)

// subject is one tenant's use of one version of an agent. Wires watch each by itself.
type subject struct{ tenant, agent, version string }

func subjectOf(s event.Scope) subject { return subject{s.Tenant, s.Agent, s.AgentVersion} }

// news is what a stored batch holds of a subject.
type news struct {
	closed, faults, failedChecks, ends bool
}

// look is one wire's look at a subject.
type look struct {
	subject
	wire string
}

// watcher computes trip wires. It asks ClickHouse only about a wire that a stored batch may have tripped.
type watcher struct {
	conn   *bus.Conn
	agents *catalog.Catalog
	store  *trail.Store
	// The user's queries have slots of their own, and those that have lately been slow share one. So they delay no other wire.
	builtIn, custom, slow, alarms chan struct{}
	slowQueries                   *expirable.LRU[[2]string, bool]
	usual                         *expirable.LRU[subject, trail.Usual]
	rates                         *expirable.LRU[look, reading]
	running                       sync.WaitGroup
	stored                        chan struct{}

	mu   sync.Mutex
	news map[subject]*news
	// faulted holds the actions that met a fault and have yet to close, which is when ClickHouse counts them.
	faulted map[string]bool
	// again holds each look that is under way, and whether news has come since it began.
	again map[look]bool
}

// newWatcher takes a store of its own, so that no wire keeps an insert waiting for a connection.
func newWatcher(conn *bus.Conn, agents *catalog.Catalog, store *trail.Store) *watcher {
	const subjects, fresh = 10_000, 30 * time.Second
	return &watcher{
		conn: conn, agents: agents, store: store, builtIn: make(chan struct{}, 3), custom: make(chan struct{}, 5), slow: make(chan struct{}, 1),
		alarms: make(chan struct{}, 16), slowQueries: expirable.NewLRU[[2]string, bool](subjects, nil, time.Hour),
		usual: expirable.NewLRU[subject, trail.Usual](subjects, nil, fresh), rates: expirable.NewLRU[look, reading](subjects, nil, fresh),
		stored: make(chan struct{}, 1), news: map[subject]*news{}, faulted: map[string]bool{}, again: map[look]bool{},
	}
}

// note takes in commits that ClickHouse has.
func (w *watcher) note(commits []pack.Commit) {
	w.mu.Lock()
	defer w.mu.Unlock()
	var last subject
	var n *news
	for _, commit := range commits {
		for _, e := range commit.Events {
			if e.Task == "" {
				continue
			}
			if s := subjectOf(e.Scope); s != last || n == nil {
				if last, n = s, w.news[s]; n == nil {
					n = &news{}
					w.news[s] = n
				}
			}
			switch d := e.Data.(type) {
			case *event.Executed:
				if d.Fault {
					w.faulted[e.Action] = true
				}
			case *event.Verified:
				if w.faulted[e.Action] {
					n.faults = true
					delete(w.faulted, e.Action)
				}
				n.failedChecks = n.failedChecks || d.Verdict == event.Fail
				n.closed = true
			case *event.Finished:
				n.ends = true
			}
		}
	}
	select {
	case w.stored <- struct{}{}:
	default:
	}
}

func (w *watcher) run(ctx context.Context) error {
	defer w.running.Wait()
	tick := time.NewTicker(patrolEvery)
	defer tick.Stop()
	for p := (patrol{watcher: w, wired: map[string]*manifest.Agent{}}); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-tick.C:
			p.walk(ctx)
		case <-w.stored:
			w.mu.Lock()
			all := w.news
			w.news = map[subject]*news{}
			w.mu.Unlock()
			for s, n := range all {
				w.consider(ctx, s, n)
			}
		}
	}
}

// consider starts a look for each wire that the news bears on.
func (w *watcher) consider(ctx context.Context, s subject, n *news) {
	agent, err := w.agents.Agent(ctx, s.version)
	if err != nil {
		return // the next batch asks again
	}
	wires := agent.Wires
	if n.faults && wires.Breaker != nil {
		w.start(ctx, look{s, event.WireBreaker}, w.builtIn, lookEvery, func() error { return w.breaker(ctx, s, wires.Breaker) })
	}
	if n.closed && wires.WriteSurge != nil {
		w.start(ctx, look{s, event.WireWriteSurge}, w.builtIn, lookEvery, func() error { return w.surge(ctx, s, wires.WriteSurge) })
	}
	if n.failedChecks && wires.PassRate != nil {
		w.start(ctx, look{s, event.WirePassRate}, w.builtIn, lookEvery, func() error { return w.passRate(ctx, s, wires.PassRate) })
	}
	// History that was too short may be long enough now.
	if usual, known := w.usual.Peek(s); n.ends && known && int(usual.Tasks) < history(wires) { //nolint:gosec // at most a sample
		w.usual.Remove(s)
	}
	for _, q := range wires.Queries {
		w.start(ctx, look{s, q.ID}, w.custom, q.Every, func() error { return w.query(ctx, s, q) })
	}
}

// start has a look taken, at once or after the one that is under way.
func (w *watcher) start(ctx context.Context, l look, slots chan struct{}, every time.Duration, take func() error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	_, underWay := w.again[l]
	if w.again[l] = underWay; underWay {
		return
	}
	w.running.Go(func() {
		for failed := 0; ; {
			began, err := w.inSlot(l, slots, take)
			rest := began.Add(every)
			if broken, ok := errors.AsType[trail.BrokenWire](err); ok {
				rest, err = time.Now().Add(max(every, brokenRest)), w.reportBroken(ctx, l, broken)
			} else if err != nil {
				rest = time.Now().Add(failedRest)
			}
			if failed++; err == nil {
				failed = 0
			} else if failed == 2 && ctx.Err() == nil {
				w.conn.Logger().Warn("a trip wire could not be computed, and will be tried again", "agent", l.agent, "wire", l.wire, "error", err)
			}
			if wait.For(ctx, time.Until(rest)) != nil || !w.repeat(l, failed > 0 && failed < maxFailed) {
				return
			}
		}
	})
}

// inSlot takes a look once it has a slot, and returns when that was.
func (w *watcher) inSlot(l look, slots chan struct{}, take func() error) (time.Time, error) {
	query, custom := [2]string{l.version, l.wire}, slots == w.custom
	if custom && w.slowQueries.Contains(query) {
		slots = w.slow
	}
	slots <- struct{}{}
	began, err := time.Now(), take()
	<-slots
	if custom && time.Since(began) > slowQuery {
		w.slowQueries.Add(query, true)
	} else if custom && err == nil {
		w.slowQueries.Remove(query)
	}
	return began, err
}

func (w *watcher) repeat(l look, anyway bool) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.again[l] && !anyway {
		delete(w.again, l)
		return false
	}
	w.again[l] = false
	return true
}

// latest returns a wire's last trip on a target, or nil.
func (w *watcher) latest(wire string, on event.Target) (trip *task.Trip) {
	w.conn.Each(func(p *task.Partition) {
		if trip == nil {
			trip = p.Trips.Latest(wire, on)
		}
	})
	return trip
}

// span returns what a wire may look at: the time within its reach that follows its last reset. armed is false while it is tripped.
func (w *watcher) span(wire string, on event.Target, reach time.Duration) (span trail.Span, armed bool) {
	span = trail.Span{Tenant: on.Tenant, Agent: on.Agent, Since: time.Now().Add(-reach)}
	last := w.latest(wire, on)
	if last != nil && !last.Active && last.Reset.Time.After(span.Since) {
		span.Since = last.Reset.Time
	}
	return span, last == nil || !last.Active
}

// raise publishes an alarm. seen is when the oldest of its evidence came about.
func (w *watcher) raise(ctx context.Context, s subject, trip event.Tripped, seen time.Time, evidence any) (err error) {
	if trip.Evidence, err = event.Marshal(evidence); err != nil {
		return err
	}
	trip.AgentVersion = s.version
	_, err = w.conn.Trip(ctx, &api.Alarm{Tripped: trip, Seen: seen})
	return err
}
