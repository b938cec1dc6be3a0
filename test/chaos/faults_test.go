package chaos

import (
	"syscall"
	"time"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/reintest"
)

// fault breaks something, and returns once it has mended it.
type fault struct {
	name string
	do   func(*world)
}

var (
	freezeExecutor = fault{"freeze an executor past its lease", func(w *world) { w.freeze(event.Executor) }}
	muteExecutor   = fault{"mute an executor past its lease", func(w *world) { w.pastLease(event.Executor, cutting(reintest.Mute)) }}
)

var faults = []fault{
	freezeExecutor,
	muteExecutor,
	{"freeze another writer past its lease", func(w *world) {
		w.freeze(pick(w, []event.Service{event.Gatekeeper, event.Gatekeeper, event.Planner, event.Sensors}))
	}},
	{"kill a replica of each service", func(w *world) {
		var killed []*reintest.Replica
		for _, service := range event.Services {
			r := pick(w, w.Services[service])
			r.Kill()
			killed = append(killed, r)
		}
		w.linger(0, 4)
		for _, r := range killed {
			r.Start()
		}
	}},
	{"kill one service's replicas and ClickHouse", func(w *world) {
		replicas := w.Services[pick(w, event.Services)]
		w.ClickHouse.Crash()
		for _, r := range replicas {
			r.Kill()
			r.Start()
		}
		w.linger(2, 5)
		w.ClickHouse.Recover()
	}},
	{"kill a NATS server", func(w *world) {
		victims := []*reintest.Server{pick(w, w.NATS)}
		if full && w.dice.IntN(3) == 0 {
			victims = w.NATS
		}
		for _, s := range victims {
			s.Kill()
		}
		w.linger(1, 6)
		for _, s := range victims {
			s.Start()
		}
	}},
	{"cut a NATS server off from the others", func(w *world) {
		routes := pick(w, w.NATS).Routes
		set(routes, pick(w, []reintest.Condition{reintest.Severed, reintest.Stalled}))
		if w.linger(3, 5); full {
			w.linger(0, 10) // past an election, so that two servers take themselves for the leader
		}
		set(routes, reintest.Sound)
	}},
	{"cut links between services and NATS", func(w *world) {
		var links []*reintest.Link
		for _, service := range event.Services {
			r := pick(w, w.Services[service])
			set(r.Links, pick(w, []reintest.Condition{reintest.Severed, reintest.Stalled, reintest.Mute, reintest.Deaf}))
			links = append(links, r.Links...)
		}
		w.linger(2, 6)
		set(links, reintest.Sound)
	}},
}

// inflict does a fault, and then waits for tasks to end, so that the next one meets work in flight.
func (w *world) inflict(f fault, l *load) {
	w.t.Helper()
	w.t.Logf("%s %6d tasks ended: %s", time.Now().Format(time.TimeOnly), l.ended.Load(), f.name)
	f.do(w)
	w.inflicted[f.name]++
	for _, replicas := range w.Services {
		for _, r := range replicas {
			r.AwaitReady()
		}
	}
	goal := l.ended.Load() + 40
	if full {
		goal += 200
	}
	reintest.Eventually(w.t, "tasks end again after: "+f.name, func() bool { return l.ended.Load() >= goal })
}

func (w *world) freeze(service event.Service) {
	w.pastLease(service, func(r *reintest.Replica) func() {
		r.Signal(syscall.SIGSTOP)
		return func() { r.Signal(syscall.SIGCONT) }
	})
}

func cutting(c reintest.Condition) func(*reintest.Replica) func() {
	return func(r *reintest.Replica) func() {
		set(r.Links, c)
		return func() { set(r.Links, reintest.Sound) }
	}
}

// pastLease keeps an owner away until the other replica has all of its partitions, and has worked in them.
func (w *world) pastLease(service event.Service, away func(*reintest.Replica) (back func())) {
	w.AwaitReady()
	i := w.dice.IntN(2)
	defer away(w.Services[service][i])()
	heir := w.Services[service][1-i]
	reintest.Eventually(w.t, "the other "+string(service)+" has taken over", func() bool { return heir.Owned() == w.Partitions })
	w.linger(0, 1)
}

// linger lets a fault last for a number of seconds between two bounds.
func (w *world) linger(least, most float64) {
	time.Sleep(time.Duration((least + w.dice.Float64()*(most-least)) * float64(time.Second)))
}

func pick[T any](w *world, from []T) T { return from[w.dice.IntN(len(from))] }

func set(links []*reintest.Link, c reintest.Condition) {
	for _, l := range links {
		l.Set(c)
	}
}
