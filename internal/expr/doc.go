package expr

import (
	"bytes"
	stdjson "encoding/json" // only for Number, the type by which the schema validator knows exact digits
	"errors"
	"fmt"
	"io"
	"sync"

	"cel.dev/cel-go/common/types"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/rein-harness/rein/internal/event"
)

// Doc is a JSON value that is decoded when it is first read. One goroutine uses it at a time.
type Doc struct {
	raw     event.JSON
	decoded bool
	value   any
	err     error
}

// NewDoc wraps raw, which must not change afterwards. Empty input reads as null.
func NewDoc(raw event.JSON) *Doc { return &Doc{raw: raw} }

// Value returns the decoded tree, which callers must not change. It is made of map[string]any,
// []any, string, bool and nil. A number is an int64 or a float64 where that spells it exactly,
// and otherwise a json.Number. A repeated key is an error, since readers disagree on its value.
func (d *Doc) Value() (any, error) {
	if d == nil || len(d.raw) == 0 {
		return nil, nil
	}
	if !d.decoded {
		d.value, d.err = decode(d.raw)
		d.decoded = true
	}
	return d.value, d.err
}

// operand gives the tree, or an error as CEL carries it.
func (d *Doc) operand() any {
	v, err := d.Value()
	if err != nil {
		return types.WrapErr(err)
	}
	return v
}

// maxDepth bounds the recursion of all that walks a tree.
const maxDepth = 200

var decoders = sync.Pool{New: func() any { return new(jsontext.Decoder) }}

func decode(raw event.JSON) (any, error) {
	dec := decoders.Get().(*jsontext.Decoder)
	defer decoders.Put(dec)
	dec.Reset(bytes.NewBuffer(raw))
	v, err := decodeValue(dec)
	if err == nil {
		if _, end := dec.ReadToken(); !errors.Is(end, io.EOF) {
			err = errors.New("more follows the value")
		}
	}
	if err != nil {
		return nil, bounded(fmt.Errorf("unusable JSON: %w", err))
	}
	return v, nil
}

func decodeValue(dec *jsontext.Decoder) (any, error) {
	token, err := dec.ReadToken()
	if err != nil {
		return nil, err
	}
	if dec.StackDepth() > maxDepth {
		return nil, fmt.Errorf("nested more than %d deep", maxDepth)
	}
	switch token.Kind() {
	case '{':
		return decodeObject(dec)
	case '[':
		return decodeArray(dec)
	case '"':
		return token.String(), nil
	case '0':
		return decodeNumber(token.String())
	case 't', 'f':
		return token.Bool(), nil
	default:
		return nil, nil
	}
}

func decodeObject(dec *jsontext.Decoder) (any, error) {
	object := map[string]any{}
	for dec.PeekKind() != '}' {
		token, err := dec.ReadToken()
		if err != nil {
			return nil, err
		}
		name := token.String()
		if object[name], err = decodeValue(dec); err != nil {
			return nil, err
		}
	}
	_, err := dec.ReadToken()
	return object, err
}

func decodeArray(dec *jsontext.Decoder) (any, error) {
	array := []any{}
	for dec.PeekKind() != ']' {
		item, err := decodeValue(dec)
		if err != nil {
			return nil, err
		}
		array = append(array, item)
	}
	_, err := dec.ReadToken()
	return array, err
}

func decodeNumber(text string) (any, error) {
	switch n := parseNumber(text).(type) {
	case types.Int:
		return int64(n), nil
	case types.Double:
		return float64(n), nil
	case long:
		return stdjson.Number(text), nil
	default:
		return nil, errRange
	}
}
