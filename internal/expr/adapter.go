package expr

import (
	stdjson "encoding/json"
	"slices"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

// adapter turns a decoded tree into CEL values, one level at a time and only where it is read.
type adapter struct{}

func (a adapter) NativeToValue(value any) ref.Val {
	switch v := value.(type) {
	case nil:
		return types.NullValue
	case ref.Val:
		return v
	case *Doc:
		return a.NativeToValue(v.operand())
	case stdjson.Number:
		return parseNumber(string(v))
	case map[string]any:
		return sortedMap{types.NewStringInterfaceMap(a, v)}
	case map[string]string:
		return sortedMap{types.NewStringStringMap(a, v)}
	case map[ref.Val]ref.Val:
		return sortedMap{types.NewRefValMap(a, v)}
	case []any:
		return types.NewList(a, v)
	default:
		return types.DefaultTypeAdapter.NativeToValue(v)
	}
}

// sortedMap iterates in key order, so that every replica builds the same effect key from it.
type sortedMap struct{ traits.Mapper }

func (m sortedMap) Iterator() traits.Iterator {
	keys := elements(m.Mapper)
	slices.SortFunc(keys, func(a, b ref.Val) int {
		order, _ := compare(a, b)
		return order
	})
	return types.NewRefValList(adapter{}, keys).Iterator()
}

func (m sortedMap) IsZeroValue() bool { return m.Size() == types.IntZero }

func elements(of traits.Iterable) []ref.Val {
	var all []ref.Val
	for it := of.Iterator(); it.HasNext() == types.True; {
		all = append(all, it.Next())
	}
	return all
}
