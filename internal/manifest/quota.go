package manifest

import (
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/rein-harness/rein/internal/expr"
)

// What a quota is counted per.
const (
	PerAgent  = "agent"
	PerTenant = "tenant"
	PerUser   = "user"
	PerTask   = "task"
)

func (c *compiler) per(n *node, fallback string) string {
	return c.choice(n.get("per"), fallback, PerAgent, PerTenant, PerUser, PerTask)
}

// every reads the span of a rate. A count per task needs none.
func (c *compiler) every(n *node, per string) time.Duration {
	if n.get("every") == nil && per != PerTask {
		c.fail(n, `needs "every", such as 1m or 1d`)
	}
	return c.duration(n.get("every"), 0, time.Millisecond)
}

// toolQuotas names its quotas with a "/", which the id of a limit cannot hold.
func (c *compiler) toolQuotas(d *definition) {
	if n := d.node.get("rate_limit"); n != nil {
		q := &Quota{ID: d.Name + "/rate_limit", Source: c.source(n), Per: c.per(n, PerTenant)}
		if !n.isMapping() {
			q.Max, q.Every = c.rate(n)
		} else if c.mapping(n, rateKeys, "max") {
			q.Max, q.Every = float64(c.count(n.get("max"), 1, 1)), c.every(n, q.Per)
		}
		d.Quotas = append(d.Quotas, q)
	}
	if n := d.node.get("concurrency"); n != nil {
		q := &Quota{ID: d.Name + "/concurrency", Source: c.source(n), Per: c.per(n, PerAgent)}
		if n.isMapping() {
			c.mapping(n, concurrencyKeys, "max")
			n = n.get("max")
		}
		q.Concurrent = c.count(n, 1, 1)
		d.Quotas = append(d.Quotas, q)
	}
}

var rateUnits = map[string]time.Duration{
	"s": time.Second, "sec": time.Second, "second": time.Second,
	"m": time.Minute, "min": time.Minute, "minute": time.Minute,
	"h": time.Hour, "hour": time.Hour, "d": day, "day": day,
}

// rate reads the short form of a rate: 10/m, or 100/15m.
func (c *compiler) rate(n *node) (float64, time.Duration) {
	count, span, _ := strings.Cut(strings.ReplaceAll(n.text, " ", ""), "/")
	every, ok := rateUnits[span]
	if !ok {
		every, ok = parseDuration(span)
	}
	if !ok || every < time.Millisecond {
		c.mustBe(n, "a rate such as 10/m or 100/15m, or {max, every, per}")
		return 0, 0
	}
	return float64(c.count(&node{kind: yaml.ScalarNode, path: n.path, line: n.line, text: count}, 1, 1)), every
}

func (c *compiler) limits(n *node) {
	ids := map[string]int{}
	for _, item := range c.list(n) {
		if c.mapping(item, limitKeys, "id", "per") {
			c.limit(item, &Quota{ID: c.uniqueID(item.get("id"), ids), Source: c.source(item), Per: c.per(item, PerAgent)})
		}
	}
}

func (c *compiler) limit(n *node, q *Quota) {
	most, concurrent, cost, listed := n.get("max"), n.get("concurrent"), n.get("max_cost_usd"), n.get("tools")
	refuse := func(why string, keys ...string) {
		for _, key := range keys {
			if stated := n.get(key); stated != nil {
				c.fail(stated, "%s", why)
			}
		}
	}
	tools := c.selected(listed)
	switch {
	case most != nil && concurrent == nil && cost == nil:
		q.Every = c.every(n, q.Per)
		if sum := n.get("sum"); sum != nil && listed != nil {
			q.Max, q.Sum = c.positive(most, 0), c.expression(sum, expr.Number, scopesOf(tools)...)
		} else {
			refuse(`needs "tools"`, "sum")
			q.Max = float64(c.count(most, 1, 1))
		}
		if listed == nil && q.Per == PerTask {
			refuse(`with no "tools" this limit counts tasks, so it cannot be per task`, "per")
		}
	case concurrent != nil && most == nil && cost == nil:
		refuse(`does not go with "concurrent"`, "every", "sum")
		q.Concurrent = c.count(concurrent, 1, 1)
	case cost != nil && most == nil && concurrent == nil:
		refuse(`does not go with "max_cost_usd", which bounds model spend in a UTC day`, "every", "sum", "tools")
		if q.Per == PerTask {
			refuse("the cost of one task is bounded by turn_policy.max_cost_usd", "per")
		}
		q.MaxCostUSD, c.agent.CostStated = c.positive(cost, 0), true
	default:
		c.fail(n, `needs exactly one of "max", "concurrent" and "max_cost_usd"`)
	}
	if listed == nil && concurrent == nil {
		c.agent.Quotas = append(c.agent.Quotas, q)
		return
	}
	for _, d := range tools {
		d.Quotas = append(d.Quotas, q)
	}
}
