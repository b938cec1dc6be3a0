package expr

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"github.com/shopspring/decimal"
)

// Each number has exactly one form, which lets CEL's own ==, in and indexing work on them:
// an Int if it is whole and fits, else a Double if that double's shortest spelling is the
// number, else a long. A Double stands for that spelling, not for its binary value.

const (
	// maxDigits bounds a number's digits and its exponent. Without it, 1e999999999 fills memory.
	maxDigits = 1000
	// quotientDigits is the least number of significant digits that a division keeps.
	quotientDigits = 34
	// floatDigits is how many significant digits always survive a trip through a float64.
	floatDigits = 15
)

var errRange = errors.New("a number is out of range")

// long is a number that neither an int64 nor a float64 can spell.
type long struct{ decimal.Decimal }

var longType = types.NewOpaqueType("decimal")

func (l long) Type() ref.Type { return longType }
func (l long) Value() any     { return l.Decimal }

func (l long) Equal(other ref.Val) ref.Val {
	d, ok := toDecimal(other)
	return types.Bool(ok && l.Cmp(d) == 0)
}

func (l long) ConvertToNative(to reflect.Type) (any, error) {
	return nil, fmt.Errorf("a long number cannot become %v", to)
}

func (l long) ConvertToType(to ref.Type) ref.Val {
	if to == types.TypeType {
		return types.DoubleType
	}
	return types.NewErr("a long number cannot become %s", to.TypeName())
}

// parseNumber gives the number that text spells, or an error value.
func parseNumber(text string) ref.Val {
	if !strings.ContainsAny(text, ".eE") {
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			return types.Int(n)
		}
	} else if len(text) <= floatDigits && strings.Trim(text, "-.0123456789") == "" {
		if f, err := strconv.ParseFloat(text, 64); err == nil {
			if f == math.Trunc(f) {
				return types.Int(f)
			}
			return types.Double(f)
		}
	}
	if len(text) > 2*maxDigits+3 {
		return types.WrapErr(errRange)
	}
	d, err := decimal.NewFromString(text)
	if err != nil {
		return types.NewErr("the text is not a number")
	}
	return fromDecimal(d)
}

func fromDecimal(d decimal.Decimal) ref.Val {
	if d.IsZero() {
		return types.IntZero
	}
	if exp := int(d.Exponent()); exp < -maxDigits || exp+d.NumDigits() > maxDigits {
		return types.WrapErr(errRange)
	}
	text := d.String()
	if !strings.Contains(text, ".") {
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			return types.Int(n)
		}
		return long{d} // as a Double, -2^63 less a little would equal the lowest Int
	}
	if f, err := strconv.ParseFloat(text, 64); err == nil && strconv.FormatFloat(f, 'f', -1, 64) == text {
		return types.Double(f)
	}
	return long{d}
}

func isNumber(v ref.Val) bool {
	switch v.(type) {
	case types.Int, types.Double, long:
		return true
	}
	return false
}

func toDecimal(v ref.Val) (decimal.Decimal, bool) {
	switch n := v.(type) {
	case types.Int:
		return decimal.NewFromInt(int64(n)), true
	case types.Double:
		d, err := decimal.NewFromString(strconv.FormatFloat(float64(n), 'e', -1, 64))
		return d, err == nil
	case long:
		return n.Decimal, true
	}
	return decimal.Decimal{}, false
}

// toFloat rounds a number to the nearest float64.
func toFloat(v ref.Val) float64 {
	switch n := v.(type) {
	case types.Int:
		return float64(n)
	case types.Double:
		return float64(n)
	}
	d, _ := toDecimal(v)
	return d.InexactFloat64()
}

// compare orders two values, and reports whether they have an order.
func compare(a, b ref.Val) (int, bool) {
	if isNumber(a) && isNumber(b) {
		// Rounding keeps order, so only a tie needs the digits.
		if order := cmp.Compare(toFloat(a), toFloat(b)); order != 0 || a == b {
			return order, true
		}
		x, _ := toDecimal(a)
		y, _ := toDecimal(b)
		return x.Cmp(y), true
	}
	if c, ok := a.(traits.Comparer); ok {
		order, ok := c.Compare(b).(types.Int)
		return int(order), ok
	}
	return 0, false
}

func divide(a, b decimal.Decimal) decimal.Decimal {
	magnitude := a.NumDigits() + int(a.Exponent()) - b.NumDigits() - int(b.Exponent())
	places := min(quotientDigits+max(0, -magnitude), 2*maxDigits)
	return a.DivRound(b, int32(places))
}
