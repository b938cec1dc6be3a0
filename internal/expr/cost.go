package expr

import (
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/functions"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

// maxCost bounds one evaluation. A step costs about 1, as do an item of a list and ten bytes of text.
const maxCost = 1_000_000

// needsMeter reports whether the work of e can grow faster than its input. The rest, which is
// most rules, is bounded by the size of the source and runs without the meter's overhead.
func needsMeter(e ast.Expr) bool {
	needs := false
	ast.PreOrderVisit(e, ast.NewExprVisitor(func(e ast.Expr) {
		name := e.AsCall().FunctionName()
		needs = needs || e.Kind() == ast.ComprehensionKind || quadratic[name] || name == "range"
	}))
	return needs
}

// quadratic holds the functions that compare each item of a list with each item of another.
var quadratic = map[string]bool{"distinct": true, "hasAll": true, "hasAny": true, "hasOnly": true, "hasExactly": true}

// prepaid guards the functions of which a single call can run far past the limit, since the meter
// only charges for a call once it has returned.
func prepaid(stock func(name string) functions.FunctionOp) []*functions.Overload {
	var guarded []*functions.Overload
	guard := func(name string, cost func(args []ref.Val) uint64) {
		call := stock(name)
		guarded = append(guarded, &functions.Overload{Operator: name, Function: func(args ...ref.Val) ref.Val {
			if cost(args) > maxCost {
				return types.NewErr("%s would exceed the cost limit", name)
			}
			return call(args...)
		}})
	}
	product := func(args []ref.Val) uint64 { return size(args[0]) * size(args[len(args)-1]) }
	for name := range quadratic {
		guard(name, product)
	}
	guard("join", func(args []ref.Val) uint64 {
		if len(args) == 1 {
			return 0
		}
		return product(args)
	})
	guard("replace", func(args []ref.Val) uint64 {
		text, _ := args[0].(types.String)
		old, _ := args[1].(types.String)
		return uint64(strings.Count(string(text), string(old))) * size(args[2]) //nolint:gosec // a count is not negative
	})
	return guarded
}

// meter prices a call by the size of what it takes and gives. CEL's own prices go by overload,
// which is not known for calls on JSON.
type meter struct{}

func (meter) CallCost(function, _ string, args []ref.Val, result ref.Val) *uint64 {
	cost := uint64(1)
	switch {
	case len(args) == 0 || function == "size" || function == "cel.@mapInsert":
	case function == operators.Add && result.Type() == types.ListType:
		cost += size(args[1]) // map and filter grow their result in place
	case function == operators.In && args[1].Type() == types.MapType:
	case quadratic[function]:
		cost += size(args[0]) * size(args[len(args)-1])
	default:
		cost += size(result)
		for _, arg := range args {
			cost += size(arg)
		}
	}
	return &cost
}

func size(value ref.Val) uint64 {
	var n int
	switch v := value.(type) {
	case types.String:
		n = len(v) / 10
	case types.Bytes:
		n = len(v) / 10
	case long:
		n = v.NumDigits()
	case traits.Sizer:
		count, _ := v.Size().(types.Int)
		n = int(count)
	}
	return uint64(max(n, 0))
}
