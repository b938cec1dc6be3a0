package expr_test

import (
	"strings"
	"testing"

	"github.com/rein-harness/rein/internal/expr"
)

type fields = map[string]*expr.Shape

func object(f fields) *expr.Shape { return &expr.Shape{Kind: expr.Object, Fields: f, Closed: true} }

var (
	number = &expr.Shape{Kind: expr.Number}
	text   = &expr.Shape{Kind: expr.String}
	refund = expr.Scope{Name: "refund", Facts: fields{"order": {}}, Args: object(fields{
		"id": text, "amount": number, "extra": {},
		"to":    object(fields{"city": text}),
		"items": {Kind: expr.List, Item: object(fields{"price": number})},
	})}
	lookup = expr.Scope{Name: "lookup", Args: object(fields{"id": number})}
)

func problems(source string, scopes ...expr.Scope) string {
	if _, err := expr.Compile(source, expr.Bool, scopes...); err != nil {
		return err.Error()
	}
	return ""
}

func TestChecking(t *testing.T) {
	for _, c := range []struct{ source, want string }{
		{`args.amount + 0.5 > size(args.items) * 1.5`, ""},
		{`has(args.to) && args.?to.city.orValue("") == "Oslo" && args.?to["city"].hasValue()`, ""},
		{`args.extra.any.thing && facts.order.any && size(args) > 0 && args.to == {"city": "Oslo"}`, ""},
		{`args.items[?0].price.orValue(0) > 1 && args.items.first().hasValue()`, ""},
		{`args.items.map(i, i.price).sum() > 1 && args.all(k, k != "")`, ""},
		{`args.items.map(i, {"n": i.price}).all(i, i.n > 1)`, ""},
		{`args.amuont > 1`, `args has no field "amuont" (did you mean "amount"?)`},
		{`has(args.amont)`, `args has no field "amont" (did you mean "amount"?)`},
		{`args["ID"] == ""`, `args has no field "ID" (did you mean "id"?)`},
		{`args.to.zip == ""`, `args.to has no field "zip" (known: city)`},
		{`args.?to.zip.hasValue()`, `args.to has no field "zip" (known: city)`},
		{`args.items[0].prize > 1`, `args.items[] has no field "prize" (did you mean "price"?)`},
		{`args.items.filter(i, true).exists(n, i, i.prize > n)`, `i has no field "prize" (did you mean "price"?)`},
		{`cel.bind(a, args.to, a.zip == "")`, `a has no field "zip" (known: city)`},
		{`facts.ordr.total > 1`, `facts has no field "ordr" (did you mean "order"?)`},
		{`principal.name == task.idd`, `principal has no field "name" (known: roles, tenant, user); task has no field "idd" (did you mean "id"?)`},
		{`history.exists(h, h.tol == "x")`, `h has no field "tol" (did you mean "tool"?)`},
		{`result.ok`, "there is no result here"},
		{`amount > 1`, "undeclared reference to 'amount'"},
		{`args.amount == "5"`, "cannot apply == to (number, string)"},
		{`args.id > 5.5`, "cannot apply > to (string, number)"},
		{`now > 5`, "cannot apply > to (timestamp, number)"},
		{`args.amount`, "the expression must give a bool, not a number"},
		{`args.to`, "the expression must give a bool, not an object"},
		{`args.id.matches("(")`, "invalid matches argument"},
		{`duration("2 days") > duration("1h")`, "type conversion error from 'string' to 'duration'"},
		{`args.amount = 1`, "syntax error at column 13: token recognition error at: '= '"},
		{`1e-2000 > 0`, "a number is out of range"},
		{strings.Repeat("true && ", 2000) + "true", "the expression is longer than 8 KiB"},
	} {
		if got := problems(c.source, refund); got != c.want {
			t.Errorf("%.80s\n got: %s\nwant: %s", c.source, got, c.want)
		}
	}
}

func TestCheckingInSeveralScopes(t *testing.T) {
	for _, c := range []struct{ source, want string }{
		{`has(args.amount) && args.amount > 5`, ""},
		{`args.?amount.orValue(0) > 5`, ""},
		{`has(facts.order) && facts.order.total > 5`, ""},
		{`args.amount > 5`, `for lookup, args has no field "amount" (known: id)`},
		{`args.id == "x"`, "for lookup, cannot apply == to (number, string)"},
		{`has(args.amont)`, `args has no field "amont" (did you mean "amount"?)`},
	} {
		if got := problems(c.source, refund, lookup); got != c.want {
			t.Errorf("%s\n got: %s\nwant: %s", c.source, got, c.want)
		}
	}
}
