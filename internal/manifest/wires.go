package manifest

import (
	"slices"
	"strings"
	"time"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/spelling"
)

// Wires are an agent's trip wires. One that is off is nil.
type Wires struct {
	Breaker            *Breaker
	WriteSurge         *Surge
	TaskCost, TaskTime *Outlier
	PassRate           *PassRate
	Queries            []*Query
}

// Breaker opens when FailureRate of a tool's latest MinCalls calls, all within Window, met a fault.
type Breaker struct {
	FailureRate        float64
	MinCalls           int
	Window, ProbeEvery time.Duration
}

// Surge trips on MinWrites writes in a Window, if they are over Factor times what is usual in one that has any.
type Surge struct {
	Factor float64
	// MinHistory counts earlier windows that had writes.
	MinWrites, MinHistory int
	Window                time.Duration
}

// Outlier trips on a task that takes over Factor times what is usual, once MinHistory tasks have shown what that is.
type Outlier struct {
	Factor     float64
	MinHistory int
	// AtLeast is the time that any task may take.
	AtLeast time.Duration
}

// PassRate trips when a version passes a share of its checks that is Drop below the previous version's.
type PassRate struct {
	Drop      float64
	MinChecks int
}

// Query is a wire of the user's own, which trips when its SQL returns rows.
type Query struct {
	ID, SQL, Reason string
	Then            event.Response
	Every           time.Duration
}

const (
	maxQueries = 20
	// maxSample bounds the calls, tasks or checks that a wire may wait for.
	maxSample = 10_000
)

var (
	namedWires   = []string{event.WireBreaker, event.WireWriteSurge, event.WireTaskCost, event.WireTaskTime, event.WirePassRate}
	wiresKeys    = section{keys: append([]string{"queries"}, namedWires...)}
	breakerKeys  = section{keys: []string{"failure_rate", "min_calls", "window", "probe_every"}}
	surgeKeys    = section{keys: []string{"factor", "min_writes", "window", "min_history"}}
	costKeys     = section{keys: []string{"factor", "min_history"}}
	timeKeys     = section{keys: []string{"factor", "min_history", "at_least"}}
	passRateKeys = section{keys: []string{"drop", "min_checks"}}
	queryKeys    = section{keys: []string{"id", "sql", "then", "reason", "every"}}
)

func (c *compiler) wires(n *node) {
	on := map[string]bool{event.WireBreaker: true}
	if n.isList() {
		for _, item := range n.items {
			if on[c.text(item)] = true; item.isScalar() && !slices.Contains(namedWires, item.text) {
				c.fail(item, "unknown wire %q%s", item.text, spelling.Hint(item.text, namedWires))
			}
		}
		n = nil
	}
	c.mapping(n, wiresKeys)
	// A wire is on, off, or a mapping of its settings.
	wire := func(name string, keys section) (settings *node, wanted bool) {
		switch stated := n.get(name); {
		case stated == nil:
			return nil, on[name]
		case stated.isScalar():
			return nil, c.flag(stated)
		default:
			c.mapping(stated, keys)
			return stated, true
		}
	}
	w := &c.agent.Wires
	if s, ok := wire(event.WireBreaker, breakerKeys); ok {
		w.Breaker = &Breaker{
			FailureRate: c.share(s.get("failure_rate"), 0.5), MinCalls: c.sample(s.get("min_calls"), 20, 20),
			Window: c.duration(s.get("window"), 15*time.Minute, time.Second), ProbeEvery: c.duration(s.get("probe_every"), 5*time.Second, 100*time.Millisecond),
		}
	}
	if s, ok := wire(event.WireWriteSurge, surgeKeys); ok {
		w.WriteSurge = &Surge{
			Factor: c.factor(s.get("factor"), 5), MinWrites: c.count(s.get("min_writes"), 20, 1), MinHistory: c.sample(s.get("min_history"), 5, 1),
			Window: c.duration(s.get("window"), time.Minute, time.Second),
		}
	}
	if s, ok := wire(event.WireTaskCost, costKeys); ok {
		w.TaskCost = &Outlier{Factor: c.factor(s.get("factor"), 2), MinHistory: c.sample(s.get("min_history"), 20, 1)}
	}
	if s, ok := wire(event.WireTaskTime, timeKeys); ok {
		w.TaskTime = &Outlier{c.factor(s.get("factor"), 3), c.sample(s.get("min_history"), 20, 1), c.duration(s.get("at_least"), 5*time.Second, 0)}
	}
	if s, ok := wire(event.WirePassRate, passRateKeys); ok {
		w.PassRate = &PassRate{Drop: c.share(s.get("drop"), 0.2), MinChecks: c.sample(s.get("min_checks"), 20, 1)}
	}
	ids := map[string]int{}
	for i, item := range c.list(n.get("queries")) {
		if i == maxQueries {
			c.fail(item, "an agent may have %d queries", maxQueries)
		}
		if c.mapping(item, queryKeys, "id", "sql", "then") {
			w.Queries = append(w.Queries, c.query(item, ids))
		}
	}
}

func (c *compiler) query(n *node, ids map[string]int) *Query {
	q := &Query{
		ID: c.uniqueID(n.get("id"), ids), SQL: strings.TrimRight(c.words(n.get("sql")), "; \t\r\n"), Reason: c.words(n.get("reason")),
		Every: c.duration(n.get("every"), 500*time.Millisecond, 100*time.Millisecond),
		Then:  event.Response(c.choice(n.get("then"), "", "alert", "freeze", "freeze_tool", "freeze_writes", "open_breaker", "pause", "time_out", "roll_back")),
	}
	if slices.Contains(event.Wires, q.ID) {
		c.fail(n.get("id"), "%q is the name of a built-in wire", q.ID)
	}
	return q
}

func (c *compiler) share(n *node, fallback float64) float64 {
	if n == nil {
		return fallback
	}
	f, _ := c.float(n, "a share above 0 and up to 1, such as 0.5", func(f float64) bool { return f > 0 && f <= 1 })
	return f
}

func (c *compiler) factor(n *node, fallback float64) float64 {
	if n == nil {
		return fallback
	}
	f, _ := c.float(n, "a number above 1, and up to 1000000", func(f float64) bool { return f > 1 && f <= 1e6 })
	return f
}

func (c *compiler) sample(n *node, fallback, least int) int {
	count := c.count(n, fallback, least)
	if count > maxSample {
		c.fail(n, "may be at most %d", maxSample)
	}
	return count
}
