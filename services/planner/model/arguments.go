package model

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/rein-harness/rein/internal/event"
)

// Limits of one call's arguments.
const (
	maxArgumentBytes = 1 << 20
	maxDepth         = 64
	// maxEncodings is how many further layers of string are taken off.
	maxEncodings = 2
)

// arguments collects what a server sends for one call: a JSON value, or pieces of a string that holds one.
type arguments struct {
	value []byte
	// escaped stays undecoded until it is whole, since a stream can split a character between pieces.
	escaped []byte
}

func (a *arguments) add(piece event.JSON) {
	switch piece.Kind() {
	case '"':
		a.escaped = append(a.escaped, piece[1:len(piece)-1]...)
	case 'n', 0:
	default:
		a.value = append(a.value, piece...)
	}
}

func (a *arguments) empty() bool { return len(a.value)+len(a.escaped) == 0 }

func (a *arguments) text() (event.JSON, error) {
	if len(a.escaped) == 0 {
		return bytes.TrimSpace(a.value), nil
	}
	var text []byte
	// Anthropic opens a streamed call with {}. Any other value beside the pieces stays, and fails to parse.
	if len(bytes.Trim(a.value, "{} \t\r\n")) > 0 {
		text = slices.Clone(a.value)
	}
	text, err := jsontext.AppendUnquote(text, slices.Concat([]byte{'"'}, a.escaped, []byte{'"'}))
	return bytes.TrimSpace(text), err
}

// complete reports whether a whole JSON value has arrived.
func (a *arguments) complete() bool {
	// A stream may ask after each piece, so a glance at the end spares most of the parsing.
	if tail := a.escaped[max(0, len(a.escaped)-32):]; len(tail) > 0 && !bytes.Contains(tail, []byte("}")) {
		return false
	}
	text, _ := a.text() // bad characters are mended, and parse reports them
	return text.IsValid(lenient)
}

// parse returns a compact JSON object, or says why there is none.
func (a *arguments) parse() (event.JSON, *event.Flaw) {
	text, err := a.text()
	for range maxEncodings {
		if err == nil && text.Kind() == '"' && text.IsValid(lenient) {
			text, err = jsontext.AppendUnquote(nil, text)
			text = bytes.TrimSpace(text)
		}
	}
	switch {
	case len(text) > maxArgumentBytes:
		return nil, invalid("are larger than %d MiB", maxArgumentBytes>>20)
	case err != nil || !utf8.Valid(text):
		return nil, invalid("hold text that is not valid UTF-8")
	case len(text) == 0 || string(text) == "null":
		return event.JSON("{}"), nil
	case text.Kind() != '{':
		return nil, invalid("are not a JSON object")
	}
	if flaw := scan(text); flaw != nil {
		return nil, flaw
	}
	text = text.Clone()
	_ = text.Compact() // it was just scanned
	return text, nil
}

// scan refuses whatever two JSON parsers could read differently, since rules and tools use different ones.
func scan(text []byte) *event.Flaw {
	dec := jsontext.NewDecoder(bytes.NewBuffer(text))
	for {
		_, err := dec.ReadToken()
		syntax, malformed := errors.AsType[*jsontext.SyntacticError](err)
		switch {
		case malformed && errors.Is(err, jsontext.ErrDuplicateName):
			return invalid("name the key %q twice", clip(syntax.JSONPointer.LastToken(), maxNameBytes))
		case errors.Is(err, io.ErrUnexpectedEOF):
			return invalid("end before their JSON is closed")
		case malformed:
			return invalid("are not valid JSON at byte %d (%s)", syntax.ByteOffset, clip(syntax.Err.Error(), maxNameBytes))
		case err != nil:
			return invalid("are not valid JSON")
		case dec.StackDepth() > maxDepth:
			return invalid("nest deeper than %d levels", maxDepth)
		case dec.StackDepth() > 0:
		case dec.InputOffset() < int64(len(text)):
			return invalid("go on after their closing brace")
		default:
			return nil
		}
	}
}

func invalid(format string, args ...any) *event.Flaw {
	return &event.Flaw{
		Code:   event.CodeInvalidArguments,
		Reason: "The arguments " + fmt.Sprintf(format, args...) + ". Call the tool again with one JSON object that matches its schema.",
	}
}
