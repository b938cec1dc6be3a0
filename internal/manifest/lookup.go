package manifest

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/rein-harness/rein/internal/expr"
	"github.com/rein-harness/rein/internal/spelling"
)

const maxFacts = 16

var factName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]{0,63}$`)

func (c *compiler) facts(d *definition) {
	entries := c.entries(d.node.get("facts"))
	if len(entries) > maxFacts {
		c.fail(d.node.get("facts"), "a tool may have at most %d facts", maxFacts)
	}
	d.scope.Facts = map[string]*expr.Shape{}
	for _, item := range entries {
		d.scope.Facts[item.key] = c.resultOf(item)
	}
	facts := map[string]*Fact{}
	var names []string
	for _, item := range entries {
		if !factName.MatchString(item.key) {
			c.fail(item, `a fact's name is up to 64 letters, digits or "_", and does not start with a digit`)
		}
		fact := &Fact{Name: item.key}
		facts[item.key], names = fact, append(names, item.key)
		if !c.mapping(item, lookupKeys, "tool") {
			continue
		}
		fact.Lookup = c.lookup(item, d.scope)
		d.needs = append(d.needs, item.get("tool"))
		for _, arg := range fact.Args {
			if arg.Value != nil {
				fact.After = append(fact.After, arg.Value.Facts()...)
			}
		}
		slices.Sort(fact.After)
		fact.After = slices.Compact(fact.After)
	}
	order, cycle := dependencyOrder(names, func(name string) []string { return facts[name].After })
	if cycle != nil {
		c.fail(d.node.get("facts").get(cycle[0]), "facts read each other in a cycle: %s", strings.Join(cycle, " -> "))
	}
	for _, name := range order {
		d.Facts = append(d.Facts, facts[name])
	}
}

// resultOf gives the shape of what a lookup returns.
func (c *compiler) resultOf(lookup *node) *expr.Shape {
	if d := c.known(lookup.get("tool")); d != nil {
		return d.result
	}
	return &expr.Shape{}
}

// known is defined without the complaints.
func (c *compiler) known(n *node) *definition {
	if n == nil {
		return nil
	}
	if tools := c.aliases[n.text]; len(tools) == 1 {
		return tools[0]
	}
	return c.byName[n.text]
}

func (c *compiler) lookup(n *node, scope expr.Scope) Lookup {
	lookup := Lookup{Args: c.bindings(n.get("args"), scope)}
	target := c.defined(n.get("tool"))
	if target == nil {
		return lookup
	}
	lookup.Tool = target.Name
	if !target.ReadOnly {
		c.fail(n.get("tool"), "%s must be read_only, because the harness calls it unasked", target.Name)
	}
	if target.denied {
		c.fail(n.get("tool"), "%s is in tools.deny, so the harness cannot call it", target.Name)
	}
	sound := true
	for _, arg := range c.entries(n.get("args")) {
		switch {
		case target.node.get("inject").get(arg.key) != nil:
			c.fail(arg, "%s injects this argument itself", target.Name)
		case target.given.Closed && target.given.Fields[arg.key] == nil:
			sound = false
			c.fail(arg, "%s takes no such argument%s", target.Name, spelling.Hint(arg.key, slices.Sorted(maps.Keys(target.given.Fields))))
		}
	}
	for _, name := range target.Input.required() {
		if sound && n.get("args").get(name) == nil {
			c.fail(n, "%s needs the argument %q", target.Name, name)
		}
	}
	return lookup
}

func (c *compiler) refuseToolCycles() {
	names := make([]string, len(c.tools))
	for i, d := range c.tools {
		names[i] = d.Name
	}
	_, cycle := dependencyOrder(names, func(name string) []string {
		var needed []string
		for _, n := range c.byName[name].needs {
			if d := c.known(n); d != nil {
				needed = append(needed, d.Name)
			}
		}
		return needed
	})
	if cycle != nil {
		c.fail(c.byName[cycle[0]].node, "tools look each other up in a cycle: %s", strings.Join(cycle, " -> "))
	}
}

// dependencyOrder puts each name after those that it needs, or else gives a cycle among them.
func dependencyOrder(names []string, needs func(string) []string) (order, cycle []string) {
	done := map[string]bool{}
	var path []string
	var visit func(string)
	visit = func(name string) {
		if done[name] || cycle != nil {
			return
		}
		if start := slices.Index(path, name); start >= 0 {
			cycle = append(slices.Clone(path[start:]), name)
			return
		}
		path = append(path, name)
		for _, needed := range needs(name) {
			visit(needed)
		}
		path, done[name], order = path[:len(path)-1], true, append(order, name)
	}
	for _, name := range names {
		visit(name)
	}
	return order, cycle
}
