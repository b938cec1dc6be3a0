package expr

import (
	"fmt"
	"maps"
	"slices"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"

	"github.com/rein-harness/rein/internal/spelling"
)

// checker holds one expression to one scope. It follows shapes through the expression to find
// unknown fields, and marks the kinds that it learns for CEL's type checker.
type checker struct {
	scope   Scope
	globals map[string]*Shape
	tree    *ast.AST
	lastID  int64

	faults []fault
	// tested holds the names of the fields whose presence the expression tests.
	tested  map[string]bool
	facts   map[string]bool
	history bool
}

type fault struct {
	Problem
	// field is set for an unknown field, and node is the place that reads it.
	field string
	node  int64
}

// locals holds the variables that macros bind.
type locals map[string]*Shape

func check(lang *language, source string, want Kind, scope Scope) *checker {
	parsed, _ := lang.run.Parse(source) // a copy to rewrite, of what is known to parse
	c := &checker{scope: scope, globals: scope.variables(), tree: parsed.NativeRep(), tested: map[string]bool{}, facts: map[string]bool{}}
	c.lastID = ast.MaxID(c.tree)
	shape := c.walk(c.tree.Expr(), locals{})
	checked, issues := lang.check.Check(parsed)
	if issues.Err() != nil {
		for _, p := range problemsOf(issues) {
			c.faults = append(c.faults, fault{Problem: p})
		}
		return c
	}
	got := checked.OutputType()
	switch {
	case want == Any || want == String && got.IsExactType(types.IntType):
	case shape.Kind == Object:
		c.faults = append(c.faults, fault{Problem: Problem{1, fmt.Sprintf("the expression must give %s, not an object", want)}})
	case got.Kind() != types.DynKind && !kindTypes[want].IsAssignableType(got):
		c.faults = append(c.faults, fault{Problem: Problem{1, fmt.Sprintf("the expression must give %s, not a %s", want, plainType(got.String()))}})
	}
	return c
}

// merge gives the problems of an expression over all of its scopes.
func merge(checks []*checker) Problems {
	lacking := map[fault]int{}
	place := func(f fault) fault {
		if f.field == "" {
			return f
		}
		return fault{field: f.field, node: f.node}
	}
	for _, c := range checks {
		seen := map[fault]bool{}
		for _, f := range c.faults {
			seen[place(f)] = true
		}
		for at := range seen {
			lacking[at]++
		}
	}
	var problems Problems
	reported := map[fault]bool{}
	for _, c := range checks {
		for _, f := range c.faults {
			everywhere := lacking[place(f)] == len(checks)
			if reported[place(f)] || !everywhere && c.tested[f.field] {
				continue
			}
			reported[place(f)] = true
			if !everywhere {
				f.Message = fmt.Sprintf("for %s, %s", c.scope.Name, f.Message)
			}
			if !slices.Contains(problems, f.Problem) {
				problems = append(problems, f.Problem)
			}
		}
	}
	return problems
}

// walk gives the shape of e, which is never nil.
func (c *checker) walk(e ast.Expr, bound locals) *Shape {
	var shape *Shape
	switch e.Kind() {
	case ast.LiteralKind:
		if t := e.AsLiteral().Type(); t == types.DoubleType || t == types.UintType {
			e.SetKindCase(ast.NewExprFactory().NewLiteral(e.ID(), types.IntOne))
		}
	case ast.IdentKind:
		shape = c.ident(e, bound)
	case ast.SelectKind:
		s := e.AsSelect()
		if shape = c.field(e, s.Operand(), s.FieldName(), bound); s.IsTestOnly() {
			c.tested[s.FieldName()], shape = true, nil
		}
	case ast.CallKind:
		shape = c.call(e, bound)
	case ast.ComprehensionKind:
		return c.comprehension(e.AsComprehension(), bound)
	case ast.ListKind:
		for _, item := range e.AsList().Elements() {
			c.walk(item, bound)
		}
	case ast.MapKind:
		for _, entry := range e.AsMap().Entries() {
			c.walk(entry.AsMapEntry().Key(), bound)
			c.walk(entry.AsMapEntry().Value(), bound)
		}
	default:
	}
	if shape == nil {
		return &Shape{}
	}
	if _, known := kindTypes[shape.Kind]; known {
		c.wrap(e, cast(shape.Kind))
	}
	return shape
}

// wrap turns e into function(e).
func (c *checker) wrap(e ast.Expr, function string) {
	factory := ast.NewExprFactory()
	c.lastID++
	inner := factory.NewUnspecifiedExpr(c.lastID)
	inner.SetKindCase(e)
	if at, ok := c.tree.SourceInfo().GetOffsetRange(e.ID()); ok {
		c.tree.SourceInfo().SetOffsetRange(c.lastID, at)
	}
	e.SetKindCase(factory.NewCall(e.ID(), function, inner))
}

func (c *checker) fail(e ast.Expr, field, format string, args ...any) {
	line := max(c.tree.SourceInfo().GetStartLocation(e.ID()).Line(), 1)
	c.faults = append(c.faults, fault{Problem{line, fmt.Sprintf(format, args...)}, field, e.ID()})
}

func (c *checker) ident(e ast.Expr, bound locals) *Shape {
	name := e.AsIdent()
	if shape, ok := bound[name]; ok {
		return shape
	}
	shape, global := c.globals[name]
	switch {
	case global && shape == nil:
		c.fail(e, "", "there is no %s here", name)
	case name == "history":
		c.history = true
	case name == "facts": // taken whole, so any of them may be read
		for fact := range c.scope.Facts {
			c.facts[fact] = true
		}
	}
	return shape
}

// field gives the shape of operand.name, which e reads.
func (c *checker) field(e, operand ast.Expr, name string, bound locals) *Shape {
	path := pathOf(operand)
	var of *Shape
	if _, shadowed := bound["facts"]; operand.AsIdent() == "facts" && !shadowed && c.globals["facts"] != nil {
		if of = c.globals["facts"]; of.Fields[name] != nil {
			c.facts[name] = true
		}
	} else {
		of = c.walk(operand, bound)
	}
	shape, known := of.Fields[name]
	if !known && of.Closed {
		c.fail(e, name, "%s has no field %q%s", path, name, spelling.Hint(name, slices.Sorted(maps.Keys(of.Fields))))
	}
	return of.inside(shape)
}

// pathOf names the value of e in a message.
func pathOf(e ast.Expr) string {
	switch {
	case e.Kind() == ast.IdentKind:
		return e.AsIdent()
	case e.Kind() == ast.SelectKind:
		return pathOf(e.AsSelect().Operand()) + "." + e.AsSelect().FieldName()
	case e.AsCall().FunctionName() == operators.OptSelect:
		return fmt.Sprintf("%s.%v", pathOf(e.AsCall().Args()[0]), e.AsCall().Args()[1].AsLiteral())
	case e.AsCall().FunctionName() == operators.Index:
		return pathOf(e.AsCall().Args()[0]) + "[]"
	default:
		return "the value"
	}
}

func (c *checker) call(e ast.Expr, bound locals) *Shape {
	call := e.AsCall()
	function, args := call.FunctionName(), call.Args()
	switch function {
	case operators.Index, operators.OptIndex, operators.OptSelect:
		name, literal := args[1].AsLiteral().(types.String)
		if !literal {
			of := c.walk(args[0], bound)
			if c.walk(args[1], bound); function == operators.Index {
				return of.inside(of.Item)
			}
			return maybe(of.Item)
		}
		shape := c.field(e, args[0], string(name), bound)
		if function == operators.Index {
			return shape
		}
		c.tested[string(name)] = true
		return maybe(shape)
	case operators.In:
		if name, literal := args[0].AsLiteral().(types.String); literal {
			c.tested[string(name)] = true
		}
	}
	if call.IsMemberFunction() {
		c.walk(call.Target(), bound)
	}
	for _, arg := range args {
		c.walk(arg, bound)
		if function == operators.Conditional && arg.AsLiteral() == types.NullValue {
			c.wrap(arg, "dyn") // JSON has null wherever it has a value
		}
	}
	return nil
}

func (c *checker) comprehension(loop ast.ComprehensionExpr, bound locals) *Shape {
	// Of the macros, only filter appends the loop's own variable, and so keeps its shape.
	filters := false
	if step := loop.LoopStep().AsCall(); step.FunctionName() == operators.Conditional {
		if appended := step.Args()[1].AsCall().Args(); len(appended) == 2 {
			items := appended[1].AsList().Elements()
			filters = len(items) == 1 && items[0].AsIdent() == loop.IterVar() && !loop.HasIterVar2()
		}
	}
	over := c.walk(loop.IterRange(), bound)
	inner := maps.Clone(bound)
	inner[loop.AccuVar()] = c.walk(loop.AccuInit(), bound) // which is how cel.bind binds
	after := maps.Clone(inner)
	inner[loop.IterVar()] = over.Item
	if loop.HasIterVar2() {
		inner[loop.IterVar()], inner[loop.IterVar2()] = nil, over.Item
	}
	c.walk(loop.LoopCondition(), inner)
	c.walk(loop.LoopStep(), inner)
	result := c.walk(loop.Result(), after)
	if filters {
		return &Shape{Kind: List, Item: over.Item}
	}
	return result
}
