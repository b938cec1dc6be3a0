package trail

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"math/big"
	"reflect"
	"time"
	"unicode/utf8"

	"github.com/ClickHouse/clickhouse-go/v2/lib/chcol"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/shopspring/decimal"
)

// Table is the result of a query. A cell is nil, a bool, an integer, a finite float, a string,
// a time.Time, a jsontext.Value with a decimal's or a wide integer's digits, or a []any or
// map[string]any of those. A hash or other binary FixedString is a string in hex.
type Table struct {
	Columns []string
	Rows    [][]any
}

// MarshalJSON encodes the table as an array of row objects, with members in column order.
// A name that two columns share is kept apart by a suffix: n, n_2.
func (t *Table) MarshalJSON() ([]byte, error) {
	names, taken := make([]string, len(t.Columns)), map[string]bool{}
	for i, column := range t.Columns {
		names[i] = column
		for n := 2; taken[names[i]]; n++ {
			names[i] = fmt.Sprintf("%s_%d", column, n)
		}
		taken[names[i]] = true
	}
	var out bytes.Buffer
	enc := jsontext.NewEncoder(&out, jsontext.AllowInvalidUTF8(true), json.Deterministic(true))
	err := enc.WriteToken(jsontext.BeginArray)
	for _, row := range t.Rows {
		err = errors.Join(err, enc.WriteToken(jsontext.BeginObject))
		for i, cell := range row {
			err = errors.Join(err, enc.WriteToken(jsontext.String(names[i])), json.MarshalEncode(enc, cell))
		}
		if err = errors.Join(err, enc.WriteToken(jsontext.EndObject)); err != nil {
			return nil, err
		}
	}
	err = errors.Join(err, enc.WriteToken(jsontext.EndArray))
	return bytes.TrimSpace(out.Bytes()), err
}

// plain turns what the driver scanned into a cell. fixed says that its strings may be binary.
func plain(value any, fixed bool) any {
	v := reflect.ValueOf(value)
	if v.Kind() == reflect.Pointer && !v.IsNil() {
		return plain(v.Elem().Interface(), fixed)
	}
	if v.Kind() == reflect.Pointer || !v.IsValid() {
		return nil
	}
	switch x := value.(type) {
	case time.Time:
		return x
	case string:
		if fixed && !utf8.ValidString(x) {
			return hex.EncodeToString([]byte(x))
		}
		return x
	case decimal.Decimal:
		return jsontext.Value(x.String())
	case big.Int:
		return jsontext.Value(x.String())
	case chcol.Variant:
		return plain(x.Any(), fixed)
	case chcol.JSON:
		return plain(x.NestedMap(), fixed)
	case fmt.Stringer:
		return x.String()
	}
	switch v.Kind() {
	case reflect.Float32, reflect.Float64:
		if math.IsNaN(v.Float()) || math.IsInf(v.Float(), 0) {
			return nil
		}
	case reflect.Slice, reflect.Array:
		items := make([]any, v.Len())
		for i := range items {
			items[i] = plain(v.Index(i).Interface(), fixed)
		}
		return items
	case reflect.Map:
		members := make(map[string]any, v.Len())
		for key, member := range v.Seq2() {
			members[memberName(plain(key.Interface(), fixed))] = plain(member.Interface(), fixed)
		}
		return members
	default:
	}
	return value
}

func memberName(key any) string {
	if t, ok := key.(time.Time); ok {
		return t.Format(time.RFC3339Nano)
	}
	return fmt.Sprint(key)
}
