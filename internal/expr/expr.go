// Package expr compiles and evaluates the CEL expressions of a manifest.
//
// It differs from plain CEL in one way: there is one kind of number, and it is decimal. So an
// expression is type-checked on a copy in which every number is an int (check.go), and then run
// with operators that take any mix of numbers (functions.go).
package expr

import (
	"errors"
	"fmt"
	"math"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/rein-harness/rein/internal/event"
)

// Expr is a compiled expression. It is safe for concurrent use.
type Expr struct {
	source  string
	program cel.Program
	facts   []string
	history bool
}

// String returns the source.
func (e *Expr) String() string { return e.source }

// Facts lists the facts that e may read, sorted.
func (e *Expr) Facts() []string { return e.facts }

// ReadsHistory reports whether e may read history. A nil Expr does not.
func (e *Expr) ReadsHistory() bool { return e != nil && e.history }

// Bool evaluates a condition.
func (e *Expr) Bool(vars *Vars) (bool, error) {
	v, err := e.eval(vars)
	if err != nil {
		return false, err
	}
	b, ok := v.(types.Bool)
	if !ok {
		return false, wrongResult(v, Bool)
	}
	return bool(b), nil
}

// Text evaluates to a string. A number gives its digits, since ids come as either.
func (e *Expr) Text(vars *Vars) (string, error) {
	v, err := e.eval(vars)
	if err != nil {
		return "", err
	}
	if s, ok := v.(types.String); ok {
		return string(s), nil
	}
	if d, ok := toDecimal(v); ok {
		return d.String(), nil
	}
	return "", wrongResult(v, String)
}

// Number evaluates to the nearest float64, which is always finite.
func (e *Expr) Number(vars *Vars) (float64, error) {
	v, err := e.eval(vars)
	if err != nil {
		return 0, err
	}
	if !isNumber(v) {
		return 0, wrongResult(v, Number)
	}
	f := toFloat(v)
	if math.IsInf(f, 0) {
		return 0, errRange
	}
	return f, nil
}

// JSON evaluates to a JSON value, with sorted keys and exact numbers.
func (e *Expr) JSON(vars *Vars) (event.JSON, error) {
	v, err := e.eval(vars)
	if err != nil {
		return nil, err
	}
	out, err := appendValue(make([]byte, 0, 128), v)
	if err != nil {
		return nil, bounded(err)
	}
	return out, nil
}

func (e *Expr) eval(vars *Vars) (ref.Val, error) {
	v, _, err := e.program.Eval((*activation)(vars))
	if err != nil {
		return nil, bounded(err)
	}
	return v, nil
}

func wrongResult(v ref.Val, want Kind) error {
	return fmt.Errorf("the expression gave %s, not %s", typeName(v), want)
}

// maxErrorBytes bounds an error, which can quote a key or a string of any size.
const maxErrorBytes = 300

func bounded(err error) error {
	text := err.Error()
	if len(text) <= maxErrorBytes {
		return err
	}
	return errors.New(strings.ToValidUTF8(text[:maxErrorBytes], "") + "...")
}
