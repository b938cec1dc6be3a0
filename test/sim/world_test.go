package sim

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"time"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/task"
)

const (
	tenant = "acme"
	// maxSteps is far more than any scenario needs, so a run that reaches it is in a loop.
	maxSteps = 20_000
)

var dawn = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// mishap is what befalls a run at an I/O point.
type mishap string

const (
	// death ends every owner at once, as when the one process of an embedded system is killed.
	death mishap = "death"
	// freeze halts one owner. Another takes over, and the first wakes later and goes on.
	freeze mishap = "freeze"
	// coma is a freeze that outlasts everything else. The owner then finishes its jobs before it reads the log.
	coma mishap = "coma"
	// cancel has the first task's user cancel it.
	cancel mishap = "cancel"
)

// plan says how one run goes. Seed 0 is the calm run, in which nothing overtakes anything.
type plan struct {
	seed    uint64
	mishaps map[int]mishap
	// signed runs sign and verify each pack, which costs more than all the rest.
	signed   bool
	sabotage sabotage
}

// world is one run of a scenario. Only one of its jobs runs at a time, so it needs no lock.
type world struct {
	*scenario
	plan
	rand *rand.Rand
	now  time.Time
	// sole says that an owner is only ever replaced once it is dead.
	sole bool

	logs   []*log
	owners []*owner
	tables
	shop
	people []*person

	// points counts the I/O points passed, and struck says where each mishap fell.
	points   int
	struck   []string
	holds    int
	lines    []line
	acked    []string
	breaches []string
	panicked string
	spinning bool
}

func run(s *scenario, p plan) (w *world) {
	w = &world{scenario: s, plan: p, rand: rand.New(rand.NewPCG(p.seed, 0)), now: dawn, sole: true, tables: newTables()}
	for _, m := range p.mishaps {
		w.sole = w.sole && m != freeze && m != coma
	}
	for _, r := range s.Tasks {
		for len(w.logs) <= r.Partition {
			w.logs = append(w.logs, newLog(len(w.logs)))
		}
		w.people = append(w.people, &person{request: r, words: append([]word{{Do: "submit", After: r.At}}, r.People...)})
	}
	defer func() {
		if r := recover(); r != nil {
			w.panicked = fmt.Sprintf("%v\n%s", r, debug.Stack())
		}
		for _, o := range w.owners {
			o.die()
		}
	}()
	for _, l := range w.logs {
		for _, service := range event.Writers {
			w.takeOver(l, service)
		}
	}
	for steps := 0; w.step(); steps++ {
		if w.spinning = steps == maxSteps; w.spinning {
			break
		}
	}
	return w
}

// agenda collects what could happen now, and when something else next could.
type agenda struct {
	now, wake time.Time
	ready     []func()
}

func (a *agenda) at(when time.Time, do func()) {
	if !when.After(a.now) {
		a.ready = append(a.ready, do)
	} else {
		a.wakeAt(when)
	}
}

func (a *agenda) wakeAt(when time.Time) {
	if when.After(a.now) && (a.wake.IsZero() || when.Before(a.wake)) {
		a.wake = when
	}
}

// step does one of the things that can happen, or else moves the clock. It reports whether there is more.
func (w *world) step() bool {
	a := &agenda{now: w.now}
	for _, o := range w.owners {
		o.offer(a)
	}
	for _, p := range w.people {
		w.offerWord(a, p)
	}
	w.offerLateWrites(a)
	if len(a.ready) == 0 {
		w.now = cmp.Or(a.wake, w.now)
		return !a.wake.IsZero()
	}
	w.now = w.now.Add(time.Millisecond)
	a.ready[w.choose(len(a.ready))]()
	return true
}

func (w *world) choose(n int) int {
	if w.seed == 0 {
		return 0
	}
	return w.rand.IntN(n)
}

// pass counts an I/O point that a job has reached, and lets the plan's mishap fall there.
func (w *world) pass(o *owner, point string) {
	w.points++
	m := w.mishaps[w.points]
	if m == "" {
		return
	}
	// Runs that differ only in where they are struck would otherwise make the same draws from here.
	w.rand = rand.New(rand.NewPCG(w.seed, uint64(w.points)))
	w.struck = append(w.struck, fmt.Sprintf("%s at point %d, %s: %s", m, w.points, o.service, point))
	w.note(nil, "", "!!! "+w.struck[len(w.struck)-1])
	switch m {
	case death:
		for _, o := range slices.Clone(w.owners) {
			o.die()
		}
		w.owners = nil
		w.sabotage.atDeath(w)
		for _, l := range w.logs {
			for _, service := range event.Writers {
				w.takeOver(l, service)
			}
		}
	case freeze, coma:
		// It wakes during its successor's first steps, while the backend is asked, or after it has settled.
		naps := []time.Duration{time.Duration(w.choose(20)) * time.Millisecond, time.Duration(w.choose(100)) * time.Millisecond, 3 * time.Second, time.Minute}
		if o.deaf = m == coma; o.deaf {
			naps = []time.Duration{72 * time.Hour}
		}
		if o.thaw = w.now.Add(naps[w.choose(len(naps))]); o == w.owner(o.log, o.service) {
			w.takeOver(o.log, o.service)
		}
	case cancel:
		w.people = append(w.people, &person{request: w.Tasks[0], words: []word{{Do: "cancel"}}})
	}
}

// owner returns the latest owner of a service's subject.
func (w *world) owner(l *log, service event.Service) *owner {
	for _, o := range slices.Backward(w.owners) {
		if o.log == l && o.service == service {
			return o
		}
	}
	return nil
}

// latest returns a task as the whole log has it, or had it when it left memory.
func (w *world) latest(r request) *task.Task { return w.logs[r.Partition].tasks[r.key()] }

// breach records what only shows at the moment that it happens, for the check of that invariant.
func (w *world) breach(invariant int, format string, args ...any) {
	w.breaches = append(w.breaches, fmt.Sprintf("%d: ", invariant)+fmt.Sprintf(format, args...))
}
