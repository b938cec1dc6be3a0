package sim

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/pack"
	"github.com/rein-harness/rein/internal/policy"
	"github.com/rein-harness/rein/internal/task"
	"github.com/rein-harness/rein/services/executor"
)

// invariants holds the check of each, in the order of docs/architecture.md.
var invariants = [10]struct {
	name  string
	check func(*world, failf)
}{
	{"no tool runs without an allow", noToolRunsWithoutAnAllow},
	{"identity is stamped once", identityIsStampedOnce},
	{"what was acknowledged is kept", whatWasAcknowledgedIsKept},
	{"no write is resent on a guess", noWriteIsResentOnAGuess},
	{"state is a function of the events", stateIsAFunctionOfTheEvents},
	{"two owners cannot both append", twoOwnersCannotBothAppend},
	{"every task is bounded and ends", everyTaskIsBoundedAndEnds},
	{"status comes from the log", statusComesFromTheLog},
	{"every event counts once", everyEventCountsOnce},
	{"a bad event stalls nothing", aBadEventStallsNothing},
}

type failf func(format string, args ...any)

// violations returns what a finished run did wrong, each as "NUMBER: what".
func (w *world) violations() []string {
	for i, invariant := range invariants {
		invariant.check(w, func(format string, args ...any) { w.breach(i+1, invariant.name+": "+format, args...) })
	}
	return w.breaches
}

// witness sees each event just before the log's own fold does, and checks what holds only at that moment.
func (w *world) witness(l *log, e *event.Event) {
	w.lines = append(w.lines, line{time: w.now, event: e})
	t := l.state.Tasks[e.Key()]
	switch d := e.Data.(type) {
	case *event.Decided:
		running := 0
		for _, a := range t.Open {
			if a.Origin == event.FromModel && (a.Phase == task.Allowed || a.Phase == task.Started || a.ID == e.Action && d.Decision == event.Allow) {
				running++
			}
		}
		if running > t.Limits.MaxParallelTools {
			w.breach(7, "%d calls of %s are in flight", running, t.Task)
		}
	case *event.Finished:
		for _, a := range t.Open {
			if a.Phase != task.InDoubt {
				w.breach(7, "%s ends while its call to %s is %s", t.Task, a.Tool, a.Phase)
			}
		}
		want := t.Ending()
		if got, want := fmt.Sprint(d.Status, d.Report, d.Usage), fmt.Sprint(want.Status, want.Report, want.Usage); got != want {
			w.breach(8, "%s ends as %s, and the log supports %s", t.Task, got, want)
		}
	}
}

// before returns the events of a request's task that the log held when it was sent.
func (c *call) before() (events []*event.Event) {
	for _, commit := range c.log.commits[:min(c.seq, uint64(len(c.log.commits)))] {
		for _, e := range commit.Events {
			if e.Data != nil && (e.Key() == c.task || e.Type == event.WireTripped) {
				events = append(events, e)
			}
		}
	}
	return events
}

func noToolRunsWithoutAnAllow(w *world, fail failf) {
	for _, c := range w.calls {
		var allowed, held, stopped, startedStopped bool
		for _, e := range c.before() {
			switch d := e.Data.(type) {
			case *event.Stop:
				stopped = true
			case *event.Tripped:
				stopped = stopped || d.Tool == "" || d.Tool == c.tool.Name
			case *event.Resumed:
				stopped = false
			case *event.Started:
				startedStopped = startedStopped || e.Action == c.action && stopped
			case *event.Approval:
				held = held && (e.Action != c.action || d.Decision != event.Approve)
			case *event.Decided:
				if e.Action == c.action {
					allowed = !held && d.Decision == event.Allow && d.Digest == must(policy.Digest(c.args)) && e.Source == event.Gatekeeper.Source()
					held = d.Approval != ""
				}
			}
		}
		if !allowed || startedStopped {
			fail("%s %s ran: allowed %t, started after a stop %t", c.tool.Name, c.args, allowed, startedStopped)
		}
	}
}

func identityIsStampedOnce(w *world, fail failf) {
	events := w.events()
	for _, r := range w.Tasks {
		admissions := 0
		for _, e := range events {
			if e.Key() == r.key() && e.Type == event.TaskAdmitted {
				admissions++
			}
			if e.Key() == r.key() && e.User != r.user() {
				fail("%s of %s names the user %q", e.Type, r.ID, e.User)
			}
		}
		if admissions != 1 {
			fail("%s was admitted %d times", r.ID, admissions)
		}
		for _, c := range w.calls {
			if c.task == r.key() && len(c.tool.Inject) > 0 && c.User != r.user() {
				fail("%s of %s ran as %q", c.tool.Name, r.ID, c.User)
			}
		}
	}
}

// The simulated log is memory, so this cannot show that a disk keeps anything. It shows that every
// acknowledged event is in a pack that readers accept. The tests of internal/bus restart a real server.
func whatWasAcknowledgedIsKept(w *world, fail failf) {
	kept := map[string]bool{}
	for _, l := range w.logs {
		chain := pack.Chain{}
		for _, commit := range l.commits {
			accepted := chain.Extend(commit) == nil
			for _, e := range commit.Events {
				kept[e.ID] = accepted
			}
		}
	}
	for _, id := range w.acked {
		if !kept[id] {
			fail("%s is gone", id)
		}
	}
}

func noWriteIsResentOnAGuess(w *world, fail failf) {
	received := map[string]bool{}
	for _, c := range w.calls {
		if c.tool.ReadOnly || c.tool.Idempotent || c.fate == executor.Unsent {
			continue
		}
		if !slices.ContainsFunc(c.before(), func(e *event.Event) bool { return e.Action == c.action && e.Type == event.ActionStarted }) {
			fail("%s was sent before it was recorded as started", c.tool.Name)
		}
		if received[c.task.Task+c.action] {
			fail("%s %s was sent twice", c.tool.Name, c.args)
		}
		received[c.task.Task+c.action] = true
	}
	writes := w.writes()
	for i, c := range writes {
		for _, first := range writes[:i] {
			lifetime := c.tool.EffectLifetime
			if c.sameEffect(first) && (lifetime == 0 || c.done.Sub(first.done).Abs() < lifetime) {
				fail("%s %s repeats the effect of %s %s", c.tool.Name, c.args, first.tool.Name, first.args)
			}
		}
	}
}

// sameEffect is the shop's own idea of a repeat. It owes nothing to the ledger's keys.
func (c *call) sameEffect(other *call) bool {
	if c.tool.Effect != nil {
		return other.tool.Effect != nil && c.Order == other.Order
	}
	return !c.tool.Idempotent && c.tool == other.tool && c.task == other.task && string(c.args) == string(other.args)
}

// Each takeover has also compared its snapshot plus the tail with the whole log, in recoverFold.
func stateIsAFunctionOfTheEvents(w *world, fail failf) {
	if w.panicked != "" || w.spinning {
		return // readers have not caught up
	}
	for _, l := range w.logs {
		if got, want := dump(w.owner(l, event.Executor).state), dump(l.state); got != want {
			fail("the executor has %s, and the log %s", got, want)
		}
	}
}

// The expected sequence is enforced by the simulated log, so this cannot show that NATS does so: the tests
// of internal/bus do. What the freezes show is that fencing appends is enough for the other invariants.
func twoOwnersCannotBothAppend(w *world, fail failf) {
	for _, l := range w.logs {
		epochs := map[event.Service]uint64{}
		for _, commit := range l.commits {
			if commit.Epoch < epochs[commit.Service] {
				fail("the %s of epoch %d appended after that of %d", commit.Service, commit.Epoch, epochs[commit.Service])
			}
			epochs[commit.Service] = max(epochs[commit.Service], commit.Epoch)
		}
	}
}

func everyTaskIsBoundedAndEnds(w *world, fail failf) {
	if w.spinning {
		fail("the run is still going after %d steps", maxSteps)
	}
	inDoubt := map[string]bool{}
	for _, r := range w.Tasks {
		t := w.latest(r)
		if t == nil || t.End == nil || t.End.Report.StopReason == "" || t.End.Report.Message == "" {
			fail("%s has no end that says why", r.ID)
			continue
		}
		if t.Spend.Turns > t.Limits.MaxTurns || t.Spend.ToolCalls > t.Limits.MaxToolCalls {
			fail("%s spent %+v of %+v", r.ID, t.Spend, t.Limits)
		}
		if w.logs[r.Partition].state.Tasks[r.key()] != nil {
			fail("%s never left memory", r.ID)
		}
		for _, a := range t.Open {
			inDoubt[a.ID] = true
		}
	}
	for _, held := range w.ledger {
		if held.Status == event.Unknown && !inDoubt[held.Action] {
			fail("the key %s is in doubt, and there is no action that a person could resolve", held.Effect)
		}
	}
}

// The report is held against what the shop really did.
func statusComesFromTheLog(w *world, fail failf) {
	for _, r := range w.Tasks {
		t := w.latest(r)
		if t == nil || t.End == nil {
			continue
		}
		if t.Status == event.Completed && (len(t.End.Report.NotDone) > 0 || t.Answer == nil || len(t.Open) > 0) {
			fail("%s is completed with work undone", r.ID)
		}
		for _, a := range t.Done {
			if a.Final || a.Decision.Read || a.Decision.Decision != event.Allow {
				continue
			}
			reported := slices.ContainsFunc(t.End.Report.Done, func(item event.Item) bool { return item.Action == a.ID })
			itself := slices.ContainsFunc(w.writes(), func(c *call) bool { return c.task == r.key() && c.action == a.ID })
			likewise := slices.ContainsFunc(w.writes(), func(c *call) bool { return string(c.args) == string(a.Sent()) })
			if reported && !likewise || itself && !reported && a.Status() != event.Unknown {
				fail("%s %s is %s: reported as done %t, done %t", a.Tool, a.Sent(), a.Status(), reported, likewise)
			}
		}
	}
}

// There is no ClickHouse here, and no auditor runs, so tasks plainly end without one. What this can show is what
// the auditor relies on to count once: that no crash makes a service record one step twice.
func everyEventCountsOnce(w *world, fail failf) {
	seen := map[string]int{}
	for _, e := range w.events() {
		step := e.ID
		switch d := e.Data.(type) {
		case *event.Started, *event.Resolved:
			step = e.Action + string(e.Type)
		case *event.Approval:
			step = d.ID
		case *event.Decided:
			step = e.Action + "decided" + d.Approval
		case *event.Executed:
			step = fmt.Sprint(e.Action, e.Type, d.Code == event.CodeResolved)
		}
		if seen[e.Task+step]++; seen[e.Task+step] > 1 {
			fail("%s of %s is in the log twice", e.Type, e.Task)
		}
	}
}

// Seeded runs carry forged and stray events (see mischief). None may be taken for valid, or bring a reader down.
func aBadEventStallsNothing(w *world, fail failf) {
	if w.panicked != "" {
		fail("panic: %s", w.panicked)
	}
	for _, l := range w.logs {
		for _, commit := range l.commits {
			for _, e := range commit.Events {
				if forged := !strings.HasSuffix(e.Source, string(commit.Service)); forged != (e.Data == nil) {
					fail("%s from the %s: forged %t, problem %q", e.Type, commit.Service, forged, e.Problem)
				}
			}
		}
	}
}
