package sim

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"go.yaml.in/yaml/v3"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/manifest"
	"github.com/rein-harness/rein/services/executor"
)

// behaviour is how one request fares.
type behaviour struct {
	fate executor.Fate
	// applied says that a write takes effect, and lag how long after the reply.
	applied    bool
	takes, lag time.Duration
	result     string
}

// behaviours are named in a scenario's backend. One with a * after it holds from then on. Past the list, all is ok.
var behaviours = map[string]behaviour{
	"ok":      {fate: executor.Done, applied: true},
	"slow":    {fate: executor.Done, applied: true, takes: 5 * time.Second},
	"large":   {fate: executor.Done, applied: true, result: `{"done":true,"receipt":"` + strings.Repeat("x", 65<<10) + `"}`},
	"garbled": {fate: executor.Done, applied: true, result: `{}`},
	"unsure":  {fate: executor.Done, applied: true, result: `{"status":"unknown"}`},
	"refuse":  {fate: executor.Refused},
	"down":    {fate: executor.Unsent},
	"dropped": {fate: executor.Lost},
	"lost":    {fate: executor.Lost, applied: true},
	"late":    {fate: executor.Lost, applied: true, lag: 10 * time.Second},
}

// shop is a backend that enforces nothing. It deduplicates by key only for a tool that is idempotent.
type shop struct{ calls []*call }

// call is one request.
type call struct {
	behaviour    `json:"-"`
	tool         *manifest.Tool
	task         event.Key
	action, idem string
	args         event.JSON
	Order        string `json:"order"`
	User         string `json:"user"`
	// The place in the log when it was sent, when a late write is due, and when it took effect.
	log       *log
	seq       uint64
	due, done time.Time
}

func toJSON(flow string) event.JSON {
	var value any
	if err := yaml.Unmarshal([]byte(flow), &value); err != nil {
		panic(err)
	}
	return must(event.Marshal(value))
}

// Call is the executor's backend. An owner that has been fenced may get its request out all the same.
func (j *job) Call(ctx context.Context) executor.Reply {
	a := j.task.Action(j.name)
	if j.point("before sending " + a.Tool); ctx.Err() != nil && j.choose(2) == 0 {
		return executor.Reply{Fate: executor.Unsent, Reason: "The call was cut short."}
	}
	c := &call{tool: j.agent.Tools[a.Tool], task: j.key, action: a.ID, idem: a.Decision.IdempotencyKey, args: j.sabotage.inArguments(a.Sent()), log: j.log, seq: j.log.seq}
	if err := json.Unmarshal(c.args, c); err != nil {
		panic(err)
	}
	name := j.fare(a.Tool)
	c.behaviour = behaviours[name]
	j.calls = append(j.calls, c)
	j.note(&j.key, a.ID, fmt.Sprintf("-> %s %s: %s", a.Tool, c.args, name))
	if c.lag > 0 {
		c.due = j.now.Add(c.lag)
	} else if c.applied {
		j.apply(c)
	}
	// The executor's own pause before a retry is in real time, so it is made as short as can be.
	reply := executor.Reply{Fate: c.fate, Transient: c.fate == executor.Lost || c.fate == executor.Unsent, Pause: time.Nanosecond}
	if c.fate == executor.Done {
		reply.Result = j.answer(c)
	} else {
		reply.Reason = "The backend says: " + name + "."
	}
	j.sleep(c.takes, "after sending "+a.Tool)
	return reply
}

func (w *world) fare(tool string) string {
	earlier := 0
	for _, c := range w.calls {
		if c.tool.Name == tool {
			earlier++
		}
	}
	for i, name := range w.Backend[tool] {
		if name, always := strings.CutSuffix(name, "*"); always || i == earlier {
			return name
		}
	}
	return "ok"
}

func (w *world) apply(c *call) {
	c.due = time.Time{}
	repeat := c.tool.Idempotent && slices.ContainsFunc(w.writes(), func(first *call) bool { return first.idem == c.idem })
	if !c.tool.ReadOnly && !repeat {
		c.done = w.now
	}
}

// writes returns the requests that have taken effect.
func (w *world) writes() []*call {
	return slices.DeleteFunc(slices.Clone(w.calls), func(c *call) bool { return c.done.IsZero() })
}

func (w *world) offerLateWrites(a *agenda) {
	for _, c := range w.calls {
		if !c.due.IsZero() {
			a.at(c.due, func() { w.apply(c) })
		}
	}
}

func (w *world) answer(c *call) event.JSON {
	if c.result != "" {
		return event.JSON(c.result)
	}
	switch c.tool.Name {
	case "get_order":
		owner, total := "ann", 10_000
		if c.Order == "Z" {
			owner = "zed"
		}
		if w.Reprice > 0 && w.now.Sub(dawn) >= w.Reprice {
			total = 100
		}
		return fmt.Appendf(nil, `{"owner":%q,"total":%d}`, owner, total)
	case "get_customer":
		return event.JSON(`{"blocked":false}`)
	case "refund_status":
		return fmt.Appendf(nil, `{"refunded":%t}`, slices.ContainsFunc(w.writes(), func(paid *call) bool { return paid.tool.Effect != nil && paid.Order == c.Order }))
	case "quote":
		return event.JSON(`{"fee":3}`)
	}
	return event.JSON(`{"done":true}`)
}
