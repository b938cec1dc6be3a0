package expr_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/expr"
)

// open is a scope that knows nothing of its values.
var open = expr.Scope{Args: &expr.Shape{}, Result: &expr.Shape{}, Facts: map[string]*expr.Shape{"order": {}, "broken": {}}}

func doc(text string) *expr.Doc { return expr.NewDoc(event.JSON(text)) }

func compile(t testing.TB, source string) *expr.Expr {
	t.Helper()
	e, err := expr.Compile(source, expr.Any, open)
	if err != nil {
		t.Fatalf("compile %s: %v", source, err)
	}
	return e
}

func sample() *expr.Vars {
	now := time.Date(2026, 5, 15, 15, 0, 0, 0, time.UTC)
	return &expr.Vars{
		Args: doc(`{"n": 4, "one": 1.0, "price": 19.99, "id": "A-1", "none": null, "big": 123456789012345678901234567890,
			"fine": 0.1000000000000000000001, "tags": ["b", "a"], "items": [{"p": 0.1}, {"p": 0.2}, {"p": 3}]}`),
		Result:    doc(`{"ok": true}`),
		Facts:     map[string]*expr.Doc{"order": doc(`{"total": 59.97, "at": "2026-05-14T16:00:00Z"}`), "broken": doc(`{`)},
		Principal: event.Principal{Tenant: "acme", User: "ann", Roles: []string{"staff"}},
		Task:      expr.Task{ID: "t2", Conversation: "c1", Input: "Refund A-1"},
		Now:       now,
		History: func() []expr.Past {
			return []expr.Past{
				{Task: "t1", Tool: "get", Args: event.JSON(`{"id":"A-1"}`), Result: event.JSON(`{"total":2.5}`), Time: now.Add(-time.Hour)},
				{Task: "t2", Tool: "pay", Args: event.JSON(`{"id":"B-2"}`), Time: now},
			}
		},
	}
}

func TestEvaluation(t *testing.T) {
	for _, c := range []struct{ source, want string }{
		{`5 / 2`, `2.5`},
		{`1 / 3`, `0.3333333333333333333333333333333333`},
		{`args.n + 0.5`, `4.5`},
		{`args.n-0.5`, `3.5`},
		{`"é€" + string(-0.25 + .5e1)`, `"é€4.75"`},
		{`19.99 * 3 == 59.97 && args.price * 3 == facts.order.total`, `true`},
		{`0.1 + 0.2 == 0.3`, `true`},
		{`1 == 1.0 && 1u == 1 && 2.0 in [1, 2] && args.one in [1, 2.5] && args.price in [1, 19.99]`, `true`},
		{`[1, 2.0] == [1.0, 2] && {"a": args.one} == {"a": 1}`, `true`},
		{`[args.tags[args.n / 4], args.tags[args.one], args.tags[0.5 * 2]]`, `["a","a","a"]`},
		{`[(args.n * 2.5) % 3, args.price % 0.01, -7 % 2]`, `[1,0,-1]`},
		{`args.n > 3 ? 1 : 2.5`, `1`},
		{`9223372036854775807 + 1`, `9223372036854775808`},
		{`-(-9223372036854775807 - 1)`, `9223372036854775808`},
		{`9007199254740993 > 9007199254740992.0`, `true`},
		{`[args.big + 1, -args.big]`, `[123456789012345678901234567891,-123456789012345678901234567890]`},
		{`args.fine > 0.1 && 0.1 != args.fine && args.fine == 0.1000000000000000000001`, `true`},
		{`args.big in [1, 123456789012345678901234567890.0] && !(args.big in [1, 2])`, `true`},
		{`[int(2.9), int(-10 / 3), int("12"), double("19.90") + 1, double(3) / 2]`, `[2,-3,12,20.9,1.5]`},
		{`[string(args.big), string(1234567.5), string(true)]`, `["123456789012345678901234567890","1234567.5","true"]`},
		{`[math.round(10 / 3), math.round(2.5), math.ceil(args.n), math.floor(-0.5), math.trunc(1.9), math.abs(-1.5), math.sign(-0.2), math.sqrt(6.25)]`, `[3,3,4,-1,1,1.5,-1,2.5]`},
		{`[math.greatest(1, 2.5), math.least(3, 1 / 4, 2), math.greatest(args.items.map(i, i.p)), math.least(7)]`, `[2.5,0.25,3,7]`},
		{`[args.items.map(i, i.p).sum(), [].sum()]`, `[3.3,0]`},
		{`[[3, 0.5, 2].sort(), args.tags.sort(), args.items.sortBy(i, -i.p).map(i, i.p)]`, `[[0.5,2,3],["a","b"],[3,0.2,0.1]]`},
		{`"%s %.2f %d".format([args.big, 10 / 3, args.n])`, `"123456789012345678901234567890 3.33 4"`},
		{`args.id.lowerAscii().split("-").join("+") + args.id.substring(args.n / 2)`, `"a+11"`},
		{`[args.id.replace("-", ""), args.tags.join(), [1, 1.0, 2].distinct(), args.tags.hasAll(["a"])]`, `["A1","ba",[1,2],true]`},
		{`args.id.matches("^A-[0-9]+$") && size(args.tags) / 4 == 0.5`, `true`},
		{`[has(args.n), has(args.x), "n" in args, args.none == null, args.?x.orValue(7), args.?n, args.?x]`, `[true,false,true,true,7,4,null]`},
		{`cel.bind(x, args.n * 2, x + x)`, `16`},
		{`args.tags.all(i, v, i < 2 && v != "") && args.items[0].exists(k, v, k == "p" && v == 0.1)`, `true`},
		{`args.tags.transformMap(i, v, v).size()`, `2`},
		{`args.map(k, k).slice(0, 4)`, `["big","fine","id","items"]`},
		{`{"z": args.items[0], "a": args.fine}`, `{"a":0.1000000000000000000001,"z":{"p":0.1}}`},
		{`[principal, task, result]`, `[{"roles":["staff"],"tenant":"acme","user":"ann"},{"conversation":"c1","id":"t2","input":"Refund A-1"},{"ok":true}]`},
		{`"staff" in principal.roles && has(facts.order) && type(args.id) == string`, `true`},
		{`[now, now - timestamp(facts.order.at), now - timestamp(facts.order.at) < duration("24h")]`, `["2026-05-15T15:00:00Z","82800s",true]`},
		{`history.filter(h, has(h.result)).map(h, [h.tool, h.args.id, h.result.total, h.time < now])`, `[["get","A-1",2.5,true]]`},
		{`history[1]`, `{"args":{"id":"B-2"},"task":"t2","time":"2026-05-15T15:00:00Z","tool":"pay"}`},
		{`has(args.x) ? "x" : null`, `null`},
		{`"${HOME}"`, `"${HOME}"`},
	} {
		t.Run(c.source, func(t *testing.T) {
			if got, err := compile(t, c.source).JSON(sample()); err != nil || string(got) != c.want {
				t.Errorf("got %s, %v; want %s", got, err, c.want)
			}
		})
	}
}

func TestEvaluationErrors(t *testing.T) {
	for _, c := range []struct{ source, want string }{
		{`args.x > 1`, "no such key: x"},
		{`args.id > 1`, "cannot apply > to a string and a number"},
		{`args.none < 1`, "cannot apply < to null and a number"},
		{`args.n + args.id`, "cannot apply + to a number and a string"},
		{`args.id * args.id`, "cannot apply * to a string"},
		{`1 / (args.n - 4)`, "division by zero"},
		{`1.5 % (args.n - 4)`, "division by zero"},
		{`args.tags.sum()`, "sum needs numbers, not a string"},
		{`[args.n, args.id].sort()`, "cannot apply sort to a number and a string"},
		{`math.greatest(args.tags.filter(t, false))`, "an empty list"},
		{`math.sqrt(-args.n)`, "out of range"},
		{`double(args.id)`, "not a number"},
		{`double("NaN" + args.id.substring(3))`, "not a number"},
		{`1e300 * 1e300 * 1e300 * 1e300`, "out of range"},
		{`args.tags[args.price]`, "index"},
		{`facts.broken.x`, "unusable JSON"},
		{`has(facts.broken.x)`, "unusable JSON"},
		{`{1: 2}`, "must be a string"},
		{`lists.range(2000).all(a, lists.range(2000).all(b, a + b >= 0)) || true`, "cost limit"},
		{`lists.range(5000).distinct()`, "cost limit"},
		{`cel.bind(s, lists.range(5000).map(i, "xxxx").join(), s.replace("x", s))`, "cost limit"},
		{`cel.bind(l, lists.range(5000), l.all(a, a in l))`, "cost limit"},
	} {
		t.Run(c.source, func(t *testing.T) {
			if got, err := compile(t, c.source).JSON(sample()); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %s, %v; want an error with %q", got, err, c.want)
			}
		})
	}
}

func TestALongListFitsTheCostLimit(t *testing.T) {
	vars := &expr.Vars{Args: doc(`{"l": [` + strings.Repeat("0.1,", 19_999) + `0.1]}`)}
	if got, err := compile(t, `args.l.filter(x, x > 0).map(x, x * 2).sum()`).Number(vars); got != 4000 || err != nil {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestOneCallCannotOutrunTheMeter(t *testing.T) {
	vars := &expr.Vars{Args: doc(`{"s": "` + strings.Repeat("x", 20_000) + `"}`)}
	for _, source := range []string{`args.s.replace("x", args.s)`, `args.s.split("").join(args.s)`} {
		if _, err := compile(t, source).Text(vars); err == nil || !strings.Contains(err.Error(), "would exceed the cost limit") {
			t.Errorf("%s: %v", source, err)
		}
	}
}

func TestErrorsAreBounded(t *testing.T) {
	vars := &expr.Vars{Args: doc(`{"k": "` + strings.Repeat("é", 50_000) + `"}`)}
	if _, err := compile(t, `args[args.k]`).Bool(vars); err == nil || len(err.Error()) > 310 {
		t.Errorf("got %.400v", err)
	}
}

func TestResultKinds(t *testing.T) {
	if got, err := compile(t, `args.big`).Text(sample()); got != "123456789012345678901234567890" || err != nil {
		t.Errorf("Text of a number: %q, %v", got, err)
	}
	if got, err := compile(t, `args.n`).Bool(sample()); err == nil {
		t.Errorf("Bool of a number: %v", got)
	}
	if got, err := compile(t, `args.none`).Text(sample()); err == nil {
		t.Errorf("Text of null: %q", got)
	}
	if got, err := compile(t, `args.id`).Number(sample()); err == nil {
		t.Errorf("Number of a string: %v", got)
	}
	if got, err := compile(t, `1e300 * 1e300`).Number(sample()); err == nil {
		t.Errorf("Number beyond a float64: %v", got)
	}
}

func TestEmptyVars(t *testing.T) {
	got, err := compile(t, `[args, result, facts, history, principal.roles]`).JSON(&expr.Vars{})
	if want := `[{},null,{},[],[]]`; string(got) != want || err != nil {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
}

func TestHistoryIsFetchedOnceAndOnlyWhenRead(t *testing.T) {
	calls := 0
	vars := &expr.Vars{History: func() []expr.Past { calls++; return nil }}
	for i, source := range []string{`true || size(history) == 0`, `size(history) == 0`, `history == []`} {
		if ok, err := compile(t, source).Bool(vars); !ok || err != nil || calls != min(i, 1) {
			t.Errorf("%s: %v, %v after %d calls", source, ok, err, calls)
		}
	}
}

func TestReads(t *testing.T) {
	for _, c := range []struct {
		source  string
		facts   []string
		history bool
	}{
		{`args.history`, nil, false},
		{`facts.order.x + size(history)`, []string{"order"}, true},
		{`facts["broken"]`, []string{"broken"}, false},
		{`facts[args.k]`, []string{"broken", "order"}, false},
		{`[1].map(history, history) + [args].map(facts, facts.order)`, nil, false},
	} {
		if e := compile(t, c.source); !slices.Equal(e.Facts(), c.facts) || e.ReadsHistory() != c.history {
			t.Errorf("%s reads %v and history %v", c.source, e.Facts(), e.ReadsHistory())
		}
	}
}

func TestConcurrentUse(t *testing.T) {
	e := compile(t, `lists.range(10).map(i, args.n * 0.1).sum()`)
	var wg sync.WaitGroup
	for n := range 200 {
		wg.Go(func() {
			if got, err := e.Number(&expr.Vars{Args: doc(fmt.Sprintf(`{"n":%d}`, n))}); got != float64(n) || err != nil {
				t.Errorf("got %v, %v; want %d", got, err, n)
			}
		})
	}
	wg.Wait()
}

func BenchmarkEvaluation(b *testing.B) {
	for _, c := range []struct{ name, source string }{
		{"compare", `args.n > 100`},
		{"fact", `args.price > facts.order.total`},
		{"principal", `args.id == principal.user`},
		{"decimal", `args.price * 3 > 100`},
		{"history", `history.exists(h, h.tool == "pay" && h.args.id == args.id)`},
	} {
		b.Run(c.name, func(b *testing.B) {
			e, vars := compile(b, c.source), sample()
			b.ReportAllocs()
			for b.Loop() {
				if got, err := e.Bool(vars); got || err != nil {
					b.Fatal(got, err)
				}
			}
		})
	}
}
