package expr

// Kind is a type of JSON value.
type Kind int

// The kinds. Any is a value whose kind is only known when the expression runs.
const (
	Any Kind = iota
	Bool
	Number
	String
	List
	Object
	timestamp
)

// String names the kind, with its article.
func (k Kind) String() string {
	return [...]string{"any value", "a bool", "a number", "a string", "a list", "an object", "a timestamp"}[k]
}

// Shape is what is known of a value before there is one. The zero Shape is any value.
// Shapes may form cycles.
type Shape struct {
	Kind Kind
	// Fields are an object's known fields. If Closed is set, it has no others.
	Fields map[string]*Shape
	Closed bool
	// Item is the shape of a list's items. It may be nil.
	Item *Shape

	// optional marks what follows a "?." in an expression.
	optional bool
}

// maybe gives the shape of an optional that may hold s. Its fields are still checked.
func maybe(s *Shape) *Shape {
	if s == nil {
		return nil
	}
	return &Shape{Fields: s.Fields, Closed: s.Closed, Item: s.Item, optional: true}
}

// inside gives the shape of a part of s, which is optional if s is.
func (s *Shape) inside(part *Shape) *Shape {
	if s.optional {
		return maybe(part)
	}
	return part
}

// Scope says what an expression may read besides principal, task, history and now.
type Scope struct {
	// Name tells this scope from the others of one expression, in messages.
	Name string
	// Args and Result are nil where there is none.
	Args, Result *Shape
	Facts        map[string]*Shape
	// AnyFacts lets an expression name facts that are not in Facts.
	AnyFacts bool
	// Payload is set for a webhook's delivery. There is no task yet, so only now goes with it, and Headers if set.
	Payload, Headers *Shape
}

func record(fields map[string]*Shape) *Shape {
	return &Shape{Kind: Object, Fields: fields, Closed: true}
}

var (
	textShape      = &Shape{Kind: String}
	principalShape = record(map[string]*Shape{"tenant": textShape, "user": textShape, "roles": {Kind: List, Item: textShape}})
	taskShape      = record(map[string]*Shape{"id": textShape, "conversation": textShape, "input": textShape})
	historyShape   = &Shape{Kind: List, Item: record(map[string]*Shape{
		"task": textShape, "tool": textShape, "args": {}, "result": {}, "time": {Kind: timestamp},
	})}
)

// variables maps the name of each variable to its shape, which is nil if the scope lacks it.
func (s Scope) variables() map[string]*Shape {
	all := map[string]*Shape{
		"args": s.Args, "result": s.Result, "facts": {Kind: Object, Fields: s.Facts, Closed: !s.AnyFacts},
		"principal": principalShape, "task": taskShape, "history": historyShape, "now": {Kind: timestamp},
		"payload": s.Payload, "headers": s.Headers,
	}
	if s.Payload != nil {
		all["facts"], all["principal"], all["task"], all["history"] = nil, nil, nil, nil
	}
	return all
}
