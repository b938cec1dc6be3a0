package expr_test

import (
	"flag"
	"fmt"
	"math/big"
	"os"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/expr"
)

// TestMain fixes the seed. Flags on the command line are parsed later, and win.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "2000", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

// numbers crowd the edges between the forms that a number can take.
var numbers = rapid.OneOf(
	rapid.StringMatching(`-?(0|[1-9][0-9]{0,3})(\.[0-9]{1,2})?`),
	rapid.StringMatching(`-?(0|[1-9][0-9]{0,24})(\.[0-9]{1,24})?([eE][-+]?[0-9]{1,2})?`),
	rapid.StringMatching(`-?(922337203685477580|900719925474099)[0-9](\.[05])?`),
	rapid.StringMatching(`0\.10{13,16}[01]`),
)

func rational(t *rapid.T, text string) *big.Rat {
	r, ok := new(big.Rat).SetString(text)
	if !ok {
		t.Fatalf("%q is not a number", text)
	}
	return r
}

func TestArithmeticAgreesWithRationals(t *testing.T) {
	operations := map[*expr.Expr]func(z, x, y *big.Rat) *big.Rat{
		compile(t, `args.a + args.b`): (*big.Rat).Add,
		compile(t, `args.a - args.b`): (*big.Rat).Sub,
		compile(t, `args.a * args.b`): (*big.Rat).Mul,
	}
	relations := compile(t, `[args.a < args.b, args.a <= args.b, args.a == args.b, args.a in [args.b], args.a > args.b, args.a + args.b - args.b == args.a]`)
	quotient := compile(t, `args.a / args.b`)
	rapid.Check(t, func(t *rapid.T) {
		a, b := numbers.Draw(t, "a"), numbers.Draw(t, "b")
		x, y := rational(t, a), rational(t, b)
		run := func(e *expr.Expr) string {
			got, err := e.JSON(&expr.Vars{Args: doc(fmt.Sprintf(`{"a":%s,"b":%s}`, a, b))})
			if err != nil {
				t.Fatalf("%s: %v", e, err)
			}
			return string(got)
		}
		for e, op := range operations {
			if got := run(e); rational(t, got).Cmp(op(new(big.Rat), x, y)) != 0 {
				t.Fatalf("%s gave %s", e, got)
			}
		}
		order := x.Cmp(y)
		if got, want := run(relations), fmt.Sprintf("[%v,%v,%v,%v,%v,true]", order < 0, order <= 0, order == 0, order == 0, order > 0); got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
		if x.Sign() != 0 && y.Sign() != 0 {
			ratio := new(big.Rat).Quo(rational(t, run(quotient)), new(big.Rat).Quo(x, y))
			if off := ratio.Sub(ratio, big.NewRat(1, 1)); off.Abs(off).Cmp(rational(t, "1e-33")) > 0 {
				t.Fatalf("the quotient %s is off by %s", run(quotient), off.FloatString(40))
			}
		}
	})
}

func TestCanonicalNumbersAreExactAndUnique(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := numbers.Draw(t, "number")
		value := rational(t, text)
		places, _ := value.FloatPrec()
		want := value.FloatString(places)
		for _, spelling := range []string{text, value.FloatString(places + 3)} {
			if got, err := expr.Canonical(event.JSON(spelling)); string(got) != want || err != nil {
				t.Fatalf("%s became %s, %v; want %s", spelling, got, err, want)
			}
		}
	})
}

func TestCanonical(t *testing.T) {
	for _, c := range []struct{ raw, want string }{
		{`[40, 40.0, 4e1, 400E-1, -0, -0.0, 0e9]`, `[40,40,40,40,0,0,0]`},
		{` {"b": {"y": [], "x": {}}, "\u0061": "\u00e9\/", "c": [null, true]} `, `{"a":"é/","b":{"x":{},"y":[]},"c":[null,true]}`},
		{`{"a": 1, "a": 2}`, ""},
		{`{"a": 1} 2`, ""},
		{`{"a":`, ""},
		{`[1,`, ""},
		{``, ""},
		{`1e999999999`, ""},
		{`1e-99999999999`, ""},
		{strings.Repeat("9", 1001), ""},
		{strings.Repeat("[", 201) + strings.Repeat("]", 201), ""},
	} {
		if got, err := expr.Canonical(event.JSON(c.raw)); string(got) != c.want || (err != nil) != (c.want == "") {
			t.Errorf("%.60s became %.60s, %v; want %s", c.raw, got, err, c.want)
		}
	}
}

func BenchmarkCanonical(b *testing.B) {
	raw := event.JSON(`{"order_id": "A-1001", "amount": 19.99, "user_id": "ann"}`)
	b.ReportAllocs()
	for b.Loop() {
		if _, err := expr.Canonical(raw); err != nil {
			b.Fatal(err)
		}
	}
}
