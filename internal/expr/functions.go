package expr

import (
	"math"
	"slices"

	"cel.dev/cel-go/common/functions"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"github.com/shopspring/decimal"
)

// numeric returns the functions that replace CEL's own wherever numbers are involved.
// stock calls the function that one of them replaces.
func numeric(stock func(name string) functions.FunctionOp) []*functions.Overload {
	// unary applies op to a number, and leaves anything else to CEL.
	unary := func(name string, op func(decimal.Decimal) ref.Val) *functions.Overload {
		other := stock(name)
		return &functions.Overload{Operator: name, Unary: func(v ref.Val) ref.Val {
			if d, ok := toDecimal(v); ok {
				return op(d)
			}
			return other(v)
		}}
	}
	exact := func(name string, op func(decimal.Decimal) decimal.Decimal) *functions.Overload {
		return unary(name, func(d decimal.Decimal) ref.Val { return fromDecimal(op(d)) })
	}
	truncate := func(d decimal.Decimal) decimal.Decimal { return d.Truncate(0) }
	format := stock("format")
	return []*functions.Overload{
		{Operator: operators.Add, Binary: add},
		{Operator: operators.Subtract, Binary: arithmetic("-", stock(operators.Subtract), types.Int.Subtract, decimal.Decimal.Sub)},
		{Operator: operators.Multiply, Binary: arithmetic("*", stock(operators.Multiply), types.Int.Multiply, decimal.Decimal.Mul)},
		{Operator: operators.Divide, Binary: division("/", divide)},
		{Operator: operators.Modulo, Binary: division("%", decimal.Decimal.Mod)},
		relation(operators.Less, func(order int) bool { return order < 0 }),
		relation(operators.LessEquals, func(order int) bool { return order <= 0 }),
		relation(operators.Greater, func(order int) bool { return order > 0 }),
		relation(operators.GreaterEquals, func(order int) bool { return order >= 0 }),
		exact(operators.Negate, decimal.Decimal.Neg),
		exact("int", truncate),
		exact("math.trunc", truncate),
		exact("math.abs", decimal.Decimal.Abs),
		exact("math.ceil", decimal.Decimal.Ceil),
		exact("math.floor", decimal.Decimal.Floor),
		exact("math.round", func(d decimal.Decimal) decimal.Decimal { return d.Round(0) }),
		unary("math.sign", func(d decimal.Decimal) ref.Val { return types.Int(d.Sign()) }),
		unary("math.sqrt", squareRoot),
		unary("math.isNaN", func(decimal.Decimal) ref.Val { return types.False }),
		unary("math.isInf", func(decimal.Decimal) ref.Val { return types.False }),
		unary("math.isFinite", func(decimal.Decimal) ref.Val { return types.True }),
		unary("string", func(d decimal.Decimal) ref.Val { return types.String(d.String()) }),
		{Operator: "double", Unary: toNumber},
		{Operator: "uint", Unary: func(ref.Val) ref.Val { return types.NewErr("there is one kind of number: use int()") }},
		extreme("math.@min", -1),
		extreme("math.@max", 1),
		{Operator: "sort", Unary: func(list ref.Val) ref.Val { return sortBy(list, list) }},
		{Operator: "@sortByAssociatedKeys", Binary: sortBy},
		{Operator: "format", Binary: func(text, values ref.Val) ref.Val { return format(text, printable(values)) }},
	}
}

var add = arithmetic("+", func(v ...ref.Val) ref.Val {
	if adder, ok := v[0].(traits.Adder); ok {
		return adder.Add(v[1])
	}
	return mismatch("+", v[0], v[1])
}, types.Int.Add, decimal.Decimal.Add)

// arithmetic tries int64 first, and falls back on decimals where that would overflow.
func arithmetic(symbol string, other functions.FunctionOp, whole func(types.Int, ref.Val) ref.Val, op func(a, b decimal.Decimal) decimal.Decimal) functions.BinaryOp {
	return func(a, b ref.Val) ref.Val {
		if n, ok := a.(types.Int); ok && b.Type() == types.IntType {
			if v := whole(n, b); !types.IsError(v) {
				return v
			}
		}
		x, leftOK := toDecimal(a)
		y, rightOK := toDecimal(b)
		switch {
		case leftOK && rightOK:
			return fromDecimal(op(x, y))
		case leftOK || rightOK:
			return mismatch(symbol, a, b)
		default:
			return other(a, b)
		}
	}
}

func division(symbol string, op func(a, b decimal.Decimal) decimal.Decimal) functions.BinaryOp {
	return func(a, b ref.Val) ref.Val {
		x, leftOK := toDecimal(a)
		y, rightOK := toDecimal(b)
		switch {
		case !leftOK || !rightOK:
			return mismatch(symbol, a, b)
		case y.IsZero():
			return types.NewErr("division by zero")
		default:
			return fromDecimal(op(x, y))
		}
	}
}

func relation(name string, holds func(order int) bool) *functions.Overload {
	symbol, _ := operators.FindReverse(name)
	return &functions.Overload{Operator: name, Binary: func(a, b ref.Val) ref.Val {
		order, ok := compare(a, b)
		if !ok {
			return mismatch(symbol, a, b)
		}
		return types.Bool(holds(order))
	}}
}

func toNumber(v ref.Val) ref.Val {
	if s, ok := v.(types.String); ok {
		return parseNumber(string(s))
	}
	if !isNumber(v) {
		return types.NewErr("%s cannot become a number", typeName(v))
	}
	return v
}

func squareRoot(d decimal.Decimal) ref.Val {
	root := math.Sqrt(d.InexactFloat64())
	if math.IsNaN(root) || math.IsInf(root, 0) {
		return types.WrapErr(errRange)
	}
	return fromDecimal(decimal.NewFromFloat(root))
}

// numbers gives the items of a list of numbers, or else an error value.
func numbers(function string, v ref.Val) ([]ref.Val, ref.Val) {
	list, ok := v.(traits.Lister)
	if !ok {
		return nil, types.NewErr("%s needs a list, not %s", function, typeName(v))
	}
	items := elements(list)
	for _, item := range items {
		if !isNumber(item) {
			return nil, types.NewErr("%s needs numbers, not %s", function, typeName(item))
		}
	}
	return items, nil
}

func sum(list ref.Val) ref.Val {
	items, err := numbers("sum", list)
	if err != nil {
		return err
	}
	var total ref.Val = types.IntZero
	for _, item := range items {
		if total = add(total, item); types.IsError(total) {
			break
		}
	}
	return total
}

// extreme serves math.least and math.greatest, whose macros pass one number, two, or a list.
func extreme(name string, direction int) *functions.Overload {
	of := func(v ref.Val) ref.Val {
		if isNumber(v) {
			return v
		}
		items, err := numbers("least or greatest", v)
		if err != nil {
			return err
		}
		if len(items) == 0 {
			return types.NewErr("an empty list has no least or greatest")
		}
		return slices.MaxFunc(items, func(a, b ref.Val) int {
			order, _ := compare(a, b)
			return order * direction
		})
	}
	return &functions.Overload{Operator: name, Unary: of, Binary: func(a, b ref.Val) ref.Val {
		return of(types.NewRefValList(adapter{}, []ref.Val{a, b}))
	}}
}

// sortBy is stable and, unlike CEL's own, takes whole and fractional keys in one list.
func sortBy(list, by ref.Val) ref.Val {
	items, itemsOK := list.(traits.Lister)
	keyList, keysOK := by.(traits.Lister)
	if !itemsOK || !keysOK {
		return types.NewErr("sort needs a list, not %s", typeName(list))
	}
	keys := elements(keyList)
	positions := make([]int, len(keys))
	for i, key := range keys {
		if _, ok := compare(keys[0], key); !ok {
			return mismatch("sort", keys[0], key)
		}
		positions[i] = i
	}
	slices.SortStableFunc(positions, func(i, j int) int {
		order, _ := compare(keys[i], keys[j])
		return order
	})
	for i, from := range positions {
		keys[i] = items.Get(types.Int(from))
	}
	return types.NewRefValList(adapter{}, keys)
}

// printable swaps long numbers for what format knows: the digits of a whole one, else a double.
func printable(values ref.Val) ref.Val {
	list, ok := values.(traits.Lister)
	if !ok {
		return values
	}
	items := elements(list)
	for i, item := range items {
		if n, ok := item.(long); ok && n.IsInteger() {
			items[i] = types.String(n.String())
		} else if ok {
			items[i] = types.Double(toFloat(n))
		}
	}
	return types.NewRefValList(adapter{}, items)
}

func mismatch(symbol string, a, b ref.Val) ref.Val {
	return types.NewErr("cannot apply %s to %s and %s", symbol, typeName(a), typeName(b))
}

func typeName(v ref.Val) string {
	switch {
	case isNumber(v):
		return Number.String()
	case v == types.NullValue:
		return "null"
	}
	return "a " + plainTypes.Replace(v.Type().TypeName())
}
