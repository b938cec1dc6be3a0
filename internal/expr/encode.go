package expr

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/rein-harness/rein/internal/event"
)

// maxJSONBytes bounds a result, which can repeat one large value many times at little cost.
const maxJSONBytes = 64 << 20

// Canonical spells raw so that equal values have equal bytes: no spaces, sorted keys, minimal
// escapes and plain decimal numbers. Unlike RFC 8785, it never rounds a number.
func Canonical(raw event.JSON) (event.JSON, error) {
	tree, err := decode(raw)
	if err != nil {
		return nil, err
	}
	return appendTree(make([]byte, 0, len(raw)), tree)
}

// appendTree encodes decoded JSON without making CEL values of its objects.
func appendTree(b []byte, tree any) ([]byte, error) {
	object, ok := tree.(map[string]any)
	if !ok {
		return appendValue(b, adapter{}.NativeToValue(tree))
	}
	names := slices.AppendSeq(make([]string, 0, len(object)), maps.Keys(object))
	slices.Sort(names)
	b = append(b, '{')
	for i, name := range names {
		if i > 0 {
			b = append(b, ',')
		}
		var err error
		if b, err = appendTree(append(appendString(b, name), ':'), object[name]); err != nil {
			return nil, err
		}
	}
	return append(b, '}'), nil
}

func appendValue(b []byte, value ref.Val) ([]byte, error) {
	if len(b) > maxJSONBytes {
		return nil, fmt.Errorf("the value is larger than %d MiB", maxJSONBytes>>20)
	}
	switch v := value.(type) {
	case *types.Err:
		return nil, v
	case types.Null:
		return append(b, "null"...), nil
	case types.Bool:
		return strconv.AppendBool(b, bool(v)), nil
	case types.Int:
		return strconv.AppendInt(b, int64(v), 10), nil
	case types.String:
		return appendString(b, string(v)), nil
	case types.Timestamp, types.Duration:
		return appendValue(b, v.ConvertToType(types.StringType))
	case *types.Optional:
		if !v.HasValue() {
			return appendValue(b, types.NullValue)
		}
		return appendValue(b, v.GetValue())
	case traits.Mapper:
		return appendMap(b, v)
	case traits.Lister:
		return appendList(b, v)
	}
	if d, ok := toDecimal(value); ok {
		return append(b, d.String()...), nil
	}
	return nil, fmt.Errorf("%s has no JSON form", typeName(value))
}

func appendMap(b []byte, m traits.Mapper) ([]byte, error) {
	if object, ok := m.Value().(map[string]any); ok {
		return appendTree(b, object)
	}
	object := map[string]any{}
	for _, key := range elements(m) {
		name, ok := key.(types.String)
		if !ok {
			return nil, fmt.Errorf("a key in JSON must be a string, not %s", typeName(key))
		}
		object[string(name)] = m.Get(key)
	}
	return appendTree(b, object)
}

func appendList(b []byte, list traits.Lister) ([]byte, error) {
	b = append(b, '[')
	for i, item := range elements(list) {
		if i > 0 {
			b = append(b, ',')
		}
		var err error
		if b, err = appendValue(b, item); err != nil {
			return nil, err
		}
	}
	return append(b, ']'), nil
}

func appendString(b []byte, s string) []byte {
	b, _ = jsontext.AppendQuote(b, s) // the only error is invalid UTF-8, which it mends
	return b
}
