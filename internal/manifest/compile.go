package manifest

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/expr"
)

// maxErrors bounds a report, since one mistake behind an alias can repeat thousands of times.
const maxErrors = 100

// compiler holds the state of one Compile.
type compiler struct {
	file   string
	agent  *Agent
	errors Errors
	// failed holds the nodes whose further problems would only follow from the first.
	failed map[*node]bool
	// tools holds the definitions in the order that they were written.
	tools  []*definition
	byName map[string]*definition
	// aliases holds the other names of imported tools. One such as "files.*" stands for several.
	aliases map[string][]*definition
	// online is set if commands can reach the network.
	online bool
}

// Compile checks a bundle and builds its agent. It reads neither the environment nor any file, so
// every process gets the same answer. The error, if any, is an Errors.
func Compile(b Bundle) (*Agent, error) {
	c := &compiler{
		file:    cmp.Or(b.File, "manifest"),
		agent:   &Agent{Version: b.Version(), Tools: map[string]*Tool{}, Guides: b.Guides, Skills: b.Skills},
		failed:  map[*node]bool{},
		byName:  map[string]*definition{},
		aliases: map[string][]*definition{},
	}
	if root := c.parse(b.Text); c.mapping(root, agentKeys, "name") {
		c.agent.Name = c.identifier(root.get("name"))
		c.agent.Instructions = c.prose(root.get("instructions"))
		c.turnPolicy(root.get("turn_policy"))
		c.toolbox(root, b.Imported)
		c.workspace(root)
		c.rules(root.get("rules"))
		c.limits(root.get("limits"))
		c.answer(root.get("answer"))
		c.wires(root.get("trip_wires"))
		c.webhook(root.get("webhook"))
		c.inbound(root.get("inbound"))
		c.mainModel(root.get("model"), b.Model) // after all that can state a cost
	}
	if len(c.errors) > 0 {
		slices.SortStableFunc(c.errors, func(a, b Error) int { return a.Line - b.Line })
		return nil, c.errors
	}
	for _, t := range c.agent.Tools {
		t.ReadsHistory = t.readsHistory()
	}
	return c.agent, nil
}

func (c *compiler) failAt(line int, message string) {
	problem := Error{c.file, line, message}
	switch {
	case len(c.errors) < maxErrors && !slices.Contains(c.errors, problem):
		c.errors = append(c.errors, problem)
	case len(c.errors) == maxErrors:
		last := slices.MaxFunc(c.errors, func(a, b Error) int { return a.Line - b.Line })
		c.errors = append(c.errors, Error{c.file, last.Line, "too many problems; the rest are not shown"})
	}
}

func (c *compiler) fail(n *node, format string, args ...any) {
	if !c.failed[n] {
		c.failAt(n.line, cmp.Or(n.path, "the manifest")+": "+fmt.Sprintf(format, args...))
	}
}

func (c *compiler) source(n *node) string { return fmt.Sprintf("%s:%d", c.file, n.line) }

func (c *compiler) turnPolicy(n *node) {
	c.mapping(n, policyKeys)
	turns := c.count(n.get("max_turns"), 60, 1)
	calls := 50
	if n.get("max_turns") != nil {
		calls = max(calls, turns)
	}
	c.agent.Limits = event.Limits{
		MaxTurns:         turns,
		MaxToolCalls:     c.count(n.get("max_tool_calls"), calls, 1),
		MaxDurationMS:    c.duration(n.get("max_duration"), 30*time.Minute, time.Millisecond).Milliseconds(),
		MaxTaskTokens:    int64(c.count(n.get("max_task_tokens"), 100_000, 1)),
		MaxCostUSD:       c.positive(n.get("max_cost_usd"), 5),
		MaxRetries:       c.count(n.get("max_retries"), 3, 0),
		MaxParallelTools: c.count(n.get("max_parallel_tools"), 3, 1),
		MaxSameFailure:   c.count(n.get("max_same_failure"), 3, 1),
	}
	c.agent.CostStated = n.get("max_cost_usd") != nil
	c.agent.ApprovalTimeout = c.duration(n.get("approval_timeout"), day, time.Millisecond)
}

func (c *compiler) answer(n *node) {
	c.mapping(n, answerKeys)
	result := &expr.Shape{Kind: expr.String}
	if schema := n.get("schema"); schema != nil {
		c.agent.Answer.Schema = c.schema(schema, nil)
		result = c.agent.Answer.Schema.shape(false)
	}
	c.agent.Answer.Checks = c.checks(n.get("checks"), expr.Scope{Result: result})
}

func (c *compiler) webhook(n *node) {
	if c.mapping(n, webhookKeys, "url", "secret") {
		c.agent.Webhook = &Webhook{URL: c.url(n.get("url")), Secret: c.secret(n.get("secret"))}
	}
}
