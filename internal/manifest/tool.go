package manifest

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/expr"
	"github.com/rein-harness/rein/internal/spelling"
)

// definition is a tool while it is being compiled.
type definition struct {
	*Tool
	node   *node
	denied bool
	// given is the shape of the arguments that a caller gives, and scope adds the injected ones.
	given, result *expr.Shape
	scope         expr.Scope
	// needs holds the references to the tools that must run before this one is decided.
	needs []*node
}

var toolName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

func (c *compiler) toolbox(root *node, imported []Imported) {
	n := root.get("tools")
	c.mapping(n, toolsKeys)
	c.online = root.get("sandbox").get("network").isList()
	// Tools refer to one another, so all are declared before any is completed.
	own := n.get("define")
	for _, p := range slices.Concat(c.builtins(n), c.imported(n, imported)) {
		for _, name := range append(p.aliases, p.node.key) { // the most general comes first, and yields
			p.node = c.with(p, own.get(name))
		}
		d := c.declare(p.node)
		if p.bind(d.Tool); d.Builtin != "" {
			c.fitBuiltin(d, own.get(d.Name))
		}
		for _, alias := range p.aliases {
			c.aliases[alias] = append(c.aliases[alias], d)
		}
	}
	for _, item := range c.entries(own) {
		switch {
		case c.byName[item.key] != nil || c.aliases[item.key] != nil:
		case strings.Contains(item.key, ".") && len(c.agent.Servers) > 0:
			c.named(&node{kind: yaml.ScalarNode, text: item.key, path: item.path, line: item.line}) // says that there is none
		default:
			c.declare(item)
		}
	}
	denied := map[string]bool{}
	for _, item := range c.list(n.get("deny")) {
		denied[c.words(item)] = true
		for _, d := range c.aliases[item.text] {
			d.denied = true
		}
	}
	for _, d := range c.tools {
		d.denied = d.denied || denied[d.Name]
	}
	for _, item := range c.list(n.get("allow")) {
		if denied[item.text] {
			continue
		}
		for _, d := range c.named(item) {
			if !d.Allowed && !d.denied {
				if d.Allowed = true; !d.SelfRun {
					c.agent.Offered = append(c.agent.Offered, d.Tool)
				}
			}
		}
	}
	for _, d := range c.tools {
		c.complete(d)
	}
	c.refuseToolCycles()
}

// named gives the tools that n names.
func (c *compiler) named(n *node) []*definition {
	name := c.words(n)
	if d := c.byName[name]; d != nil {
		return []*definition{d}
	}
	if c.aliases[name] == nil && name != "" {
		known := slices.Concat(slices.Sorted(maps.Keys(c.byName)), slices.Sorted(maps.Keys(c.aliases)))
		for _, builtin := range c.builtinNodes() {
			if known = append(known, builtin.key); builtin.key == name {
				c.fail(n, "the built-in tool %q is not in tools.allow or tools.define", name)
				return nil
			}
		}
		c.fail(n, "no tool %q is defined%s", name, spelling.Hint(name, known))
	}
	return c.aliases[name]
}

// defined gives the one tool that n names, or nil.
func (c *compiler) defined(n *node) *definition {
	tools := c.named(n)
	if len(tools) > 1 {
		c.fail(n, "%q stands for several tools, and one is needed here", n.text)
	}
	if len(tools) != 1 {
		return nil
	}
	return tools[0]
}

// declare compiles what other tools need to know of this one.
func (c *compiler) declare(n *node) *definition {
	if !toolName.MatchString(n.key) {
		c.fail(n, `a tool's name is 1 to 64 letters, digits, "_" or "-"`)
	}
	if n.key == event.AnswerTool {
		c.fail(n, "this name is reserved for the final answer")
	}
	c.mapping(n, toolKeys)
	d := &definition{node: n, Tool: &Tool{Name: n.key, Source: c.source(n), ReadOnly: c.flag(n.get("read_only")), SelfRun: c.flag(n.get("self_run"))}}
	var injected []string
	for _, item := range c.entries(n.get("inject")) {
		injected = append(injected, item.key)
	}
	d.Input = c.inputSchema(n, injected)
	d.given = d.Input.shape(true)
	args := &expr.Shape{Kind: expr.Object, Closed: d.given.Closed, Fields: map[string]*expr.Shape{}}
	maps.Copy(args.Fields, d.given.Fields)
	for _, name := range injected {
		args.Fields[name] = &expr.Shape{}
	}
	d.scope = expr.Scope{Name: d.Name, Args: args}
	if output := n.get("output"); output != nil {
		d.Output = c.schema(output, nil)
	}
	d.result = d.Output.shape(false)
	c.tools, c.byName[d.Name], c.agent.Tools[d.Name] = append(c.tools, d), d, d.Tool
	return d
}

func (c *compiler) complete(d *definition) {
	n := d.node
	d.Description = c.prose(n.get("description"))
	d.Idempotent = c.flag(n.get("idempotent"))
	d.Audit = event.AuditLevel(slices.Index(event.AuditLevels, c.choice(n.get("audit_level"), "full", event.AuditLevels...))) //nolint:gosec // one of three
	d.Retries = c.count(n.get("retry"), -1, 0)
	d.Timeout = c.timeout(n.get("timeout"), 30*time.Second)
	for _, item := range c.filledList(n.get("allowed_roles")) {
		d.AllowedRoles = append(d.AllowedRoles, c.words(item))
	}
	for _, item := range c.filledList(n.get("allowed_tenants")) {
		d.AllowedTenants = append(d.AllowedTenants, c.words(item))
	}
	// Injection comes first, since a fact's arguments may read what it adds.
	d.Inject = c.bindings(n.get("inject"), expr.Scope{Args: d.given})
	c.facts(d)
	c.requirements(d)
	c.effect(d)
	if preview := n.get("preview"); c.mapping(preview, lookupKeys, "tool") {
		d.Preview = new(c.lookup(preview, d.scope))
		d.needs = append(d.needs, preview.get("tool"))
	}
	checked := d.scope
	checked.Result = d.result
	d.Verify = c.checks(n.get("verify"), checked)
	c.toolQuotas(d)
	c.backend(d)
}

func (c *compiler) effect(d *definition) {
	n := d.node
	if d.ReadOnly {
		for _, key := range []string{"effect", "effect_lifetime", "reconcile"} {
			if stated := n.get(key); stated != nil {
				c.fail(stated, "applies only to a write, and this tool is read_only")
			}
		}
		return
	}
	d.Effect = c.expression(n.get("effect"), expr.String, d.scope)
	lifetime := n.get("effect_lifetime")
	if d.EffectLifetime = c.duration(lifetime, 0, time.Millisecond); lifetime != nil && n.get("effect") == nil {
		c.fail(lifetime, `needs "effect"`)
	}
	if r := n.get("reconcile"); c.mapping(r, reconcileKeys, "tool", "happened") {
		d.Reconcile = &Reconcile{Lookup: c.lookup(r, d.scope), Settle: c.duration(r.get("settle"), 30*time.Second, 0)}
		answered := d.scope
		answered.Result = c.resultOf(r)
		d.Reconcile.Happened = c.expression(r.get("happened"), expr.Bool, answered)
	}
}

func (c *compiler) timeout(n *node, fallback time.Duration) time.Duration {
	timeout := c.duration(n, fallback, time.Millisecond)
	if timeout > time.Hour {
		c.mustBe(n, "at most 1h")
	}
	return timeout
}

func (c *compiler) backend(d *definition) {
	n := d.node
	d.HTTP = c.http(n.get("http"), d)
	d.Result = c.expression(n.get("result"), expr.Any, d.scope)
	d.Command = c.command(n.get("command"), d)
	if worker := n.get("worker"); worker != nil {
		d.Worker = c.identifier(worker)
	}
	if stated := n.get("self_run"); stated != nil && !d.SelfRun {
		c.fail(stated, "must be true, or be left out")
	}
	if env := n.get("env"); env != nil && d.Command == nil {
		c.fail(env, `needs "command"`)
	}
	switch stated := slices.DeleteFunc(slices.Clone(backends), func(key string) bool { return n.get(key) == nil }); {
	case len(stated) > 1:
		c.fail(n.get(stated[1]), "a tool has either %q or %q, not both", stated[0], stated[1])
	case len(stated) == 1 && d.MCP != nil:
		c.fail(n.get(stated[0]), "this tool comes from an MCP server; give your own another name")
	case len(stated) == 0 && d.Builtin == "" && d.MCP == nil && n.get("agent") == nil:
		c.fail(n, `needs "http", "command", "worker" or "result"`)
	}
}

func (t *Tool) readsHistory() bool {
	all := []*expr.Expr{t.Effect}
	bindings := slices.Clone(t.Inject)
	for _, f := range t.Facts {
		bindings = append(bindings, f.Args...)
	}
	if t.Preview != nil {
		bindings = append(bindings, t.Preview.Args...)
	}
	if t.Reconcile != nil {
		bindings, all = append(bindings, t.Reconcile.Args...), append(all, t.Reconcile.Happened)
	}
	for _, b := range bindings {
		all = append(all, b.Value)
	}
	for _, r := range t.Rules {
		all = append(all, r.When)
	}
	for _, q := range t.Quotas {
		all = append(all, q.Sum)
	}
	return slices.ContainsFunc(all, (*expr.Expr).ReadsHistory)
}
