package manifest

import (
	"errors"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/expr"
)

// expression compiles n for each of the scopes. It gives nil if n is absent or faulty.
func (c *compiler) expression(n *node, want expr.Kind, scopes ...expr.Scope) *expr.Expr {
	if n == nil {
		return nil
	}
	if n.isNull() && n.text == "" || n.isScalar() && strings.TrimSpace(n.text) == "" || want != expr.Any && !n.isScalar() {
		c.mustBe(n, "an expression")
		return nil
	}
	e, err := expr.Compile(celSource(n), want, scopes...)
	var problems expr.Problems
	if err != nil && !errors.As(err, &problems) {
		c.fail(n, "%v", err)
	}
	for _, p := range problems {
		at := *n
		if n.style == yaml.LiteralStyle { // the only style that keeps its lines
			at.line = n.textLine + p.Line
		}
		if want != expr.Bool && strings.HasPrefix(p.Message, "undeclared reference") {
			p.Message += ` (this is an expression, so fixed text needs quotes of its own: '"text"')`
		}
		if !c.failed[n] {
			c.fail(&at, "%s", p.Message)
		}
	}
	return e
}

// celSource spells n in CEL. A mapping or a list is one whose leaves are expressions.
func celSource(n *node) string {
	parts := make([]string, len(n.items))
	for i, item := range n.items {
		parts[i] = celSource(item)
		if strings.Contains(parts[i], "//") {
			parts[i] += "\n" // ends a comment
		}
		if n.isMapping() {
			parts[i] = string(event.Text(item.key)) + ": " + parts[i]
		}
	}
	switch {
	case n.isMapping():
		return "{" + strings.Join(parts, ", ") + "}"
	case n.isList():
		return "[" + strings.Join(parts, ", ") + "]"
	case n.isNull():
		return "null"
	case n.tag == "!!bool":
		return strings.ToLower(n.text)
	default:
		return strings.TrimRight(n.text, " \n")
	}
}

func (c *compiler) bindings(n *node, scope expr.Scope) []Binding {
	var all []Binding
	for _, item := range c.entries(n) {
		all = append(all, Binding{item.key, c.expression(item, expr.Any, scope)})
	}
	return all
}

func (c *compiler) checks(n *node, scope expr.Scope) []Check {
	var all []Check
	for _, item := range c.list(n) {
		if c.mapping(item, checkKeys, "expect", "reason") {
			all = append(all, Check{c.expression(item.get("expect"), expr.Bool, scope), c.words(item.get("reason")), c.source(item)})
		}
	}
	return all
}
