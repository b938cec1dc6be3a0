package api

import (
	"bytes"
	"errors"
	"fmt"
	"mime"
	"reflect"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/charmap"
)

// UTF8 returns a body in UTF-8, from the charset that its media type states.
func UTF8(contentType string, body []byte) ([]byte, error) {
	_, parameters, _ := mime.ParseMediaType(contentType) // a type that cannot be read states no charset
	switch charset := strings.ToLower(parameters["charset"]); charset {
	case "", "utf-8", "utf8", "us-ascii":
		return body, nil
	case "iso-8859-1":
		return charmap.ISO8859_1.NewDecoder().Bytes(body)
	default:
		return nil, Unsupported.Errorf("the charset %.32q is not supported: send UTF-8", charset)
	}
}

// Decode reads a request's JSON. Its problem names the field and never quotes a value.
func Decode(body []byte, into any) error {
	err := json.Unmarshal(bytes.TrimPrefix(body, []byte("\ufeff")), into, json.RejectUnknownMembers(true))
	if err == nil {
		return nil
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return Blame(fieldAt(syntax.JSONPointer), Invalid.Errorf("the JSON is not valid at byte %d: %v", syntax.ByteOffset, syntax.Err))
	}
	wrong, ok := errors.AsType[*json.SemanticError](err)
	switch {
	case !ok || wrong.JSONPointer == "":
		return Invalid.Errorf("the body must be a JSON object")
	case errors.Is(err, json.ErrUnknownName):
		return Blame(fieldAt(wrong.JSONPointer), Invalid.Errorf("unknown field %.64q", wrong.JSONPointer.LastToken()))
	}
	return Invalid.At(fieldAt(wrong.JSONPointer), "must be %s", kindName(wrong.GoType))
}

// fieldAt spells a place as a dotted path, cut short if it is long.
func fieldAt(pointer jsontext.Pointer) string {
	return fmt.Sprintf("%.64s", strings.Join(slices.Collect(pointer.Tokens()), "."))
}

func kindName(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice:
		return "a list"
	case reflect.Int, reflect.Int64:
		return "a whole number"
	case reflect.Float64:
		return "a number"
	default:
		return "an object"
	}
}
