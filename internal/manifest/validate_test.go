package manifest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/expr"
)

func TestValidation(t *testing.T) {
	const (
		amount = `input: {required: [n], properties: {n: {type: integer, maximum: 9007199254740992}}}`
		items  = `input: {properties: {items: {items: {properties: {price: {minimum: 0, multipleOf: 0.01}}}}}}`
		split  = `input: {properties: {a: {}}, allOf: [{properties: {b: {}}}]}`
	)
	for _, c := range []struct{ tool, args, where, detail string }{
		{"", `{}`, "", ""},
		{"", `{"a":1}`, "additionalProperties", `unknown field "a"`},
		{"input: {type: object}", `{"a":1}`, "", ""},
		{"input: {properties: {}, additionalProperties: true}", `{"a":1}`, "", ""},
		{split, `{"a":1,"b":1}`, "", ""},
		{split, `{"c":1}`, "*: not allowed", "c: not allowed"},
		{amount, `{"n":4.0}`, "", ""},
		{amount, `[]`, "type", "must be object, not array"},
		{amount, `{"m":1}`, `required "n"`, `missing "n"; unknown field "m"`},
		{amount, `{"n":"4"}`, "n: type", "n: must be integer, not string"},
		{amount, `{"n":9007199254740993}`, "n: maximum", "n: must be at most 9007199254740992"},
		{amount, `{"n":1e999999999}`, "not usable as JSON", "unusable JSON: a number is out of range"},
		{amount + ", inject: {n: 1}", `{}`, "", ""},
		{items, `{"items":[{"price":19.99,"other":1},{"price":0.07}]}`, "", ""},
		{items, `{"items":[{},{"price":0.001}]}`, "items[].price: multipleOf", "items[1].price: must be a multiple of 0.01"},
		{`input: {additionalProperties: {type: number}}`, `{"ann@host.test":"x"}`, "*: type", "ann@host.test: must be number, not string"},
		{`input: {properties: {c: {enum: [no, 2026-01-02]}}}`, `{"c":"x"}`, "c: enum", "c: value must be one of 'no', '2026-01-02'"},
		{`input: {properties: {c: {anyOf: [{type: string}, {required: [a]}]}}}`, `{"c":{}}`, "c: anyOf", `c: fits no alternative (must be string, not object, or missing "a")`},
	} {
		where, err := toolWith(t, c.tool).Input.Fault(expr.NewDoc(event.JSON(c.args)))
		detail := ""
		if err != nil {
			detail = err.Error()
		}
		equal(t, c.tool+" "+c.args, []string{where, detail}, []string{c.where, c.detail})
	}
}

func TestValidationErrorsAreShort(t *testing.T) {
	schema := toolWith(t, `input: {properties: {l: {items: {format: date}}}}`).Input
	item := fmt.Sprintf("%q", strings.Repeat("é", 5000))
	err := schema.Validate(expr.NewDoc(event.JSON(`{"l":[` + strings.Repeat(item+",", 99) + item + `]}`)))
	if err == nil || len(err.Error()) > 1024 || !strings.HasPrefix(err.Error(), "l[0]: ") || !strings.HasSuffix(err.Error(), "and 96 more") {
		t.Errorf("got %.2000v", err)
	}
}

func TestSchemasTypeExpressions(t *testing.T) {
	const tree = `input: {properties: {root: {$ref: "#/$defs/n"}}, $defs: {n: {properties: {name: {type: string}, kids: {items: {$ref: "#/$defs/n"}}}}}}`
	for _, c := range []struct {
		tool, expect string
		loads        bool
	}{
		{tree, `args.root.kids[0].kids[0].name == ""`, true},
		{tree, `args.root.kids[0].kids[0].nam == ""`, false},
		{tree, `args.root.name > 1`, false},
		{"input: {type: object}", `args.any.thing`, true},
		{"input: {properties: {a: {}}, additionalProperties: true}", `args.b`, true},
		{"input: {properties: {a: {}}, oneOf: [{properties: {b: {}}}]}", `args.b`, true},
		{"input: {properties: {a: {}}, oneOf: [{properties: {b: {}}}]}", `args.c`, false},
		{`input: {properties: {a: {type: [string, "null"]}}}`, `args.a == null`, true},
		{"inject: {a: 1}", `args.a == 1`, true},
		{"output: {properties: {a: {}}}", `result.b`, true},
		{"output: {properties: {a: {}}, additionalProperties: false}", `result.b`, false},
	} {
		_, err := Compile(Bundle{Text: fmt.Sprintf("name: a\ntools: {define: {t: {result: args, %s, verify: [{expect: '%s', reason: r}]}}}", c.tool, c.expect)})
		if (err == nil) != c.loads {
			t.Errorf("%s with %s: %v", c.expect, c.tool, err)
		}
	}
}

func BenchmarkDecodeAndValidate(b *testing.B) {
	schema := load(b, read(b, "testdata/refunds.yaml")).Tools["submit_refund"].Input
	args := event.JSON(`{"order_id":"A-1001","amount":19.99}`)
	b.ReportAllocs()
	for b.Loop() {
		if err := schema.Validate(expr.NewDoc(args)); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkCompile(b *testing.B) {
	bundle := read(b, "testdata/refunds.yaml")
	for b.Loop() {
		load(b, bundle)
	}
}
