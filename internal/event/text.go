package event

import (
	"bytes"
	"strings"

	"github.com/go-json-experiment/json"
)

// maxResultDepth keeps a result inside the depth that every encoder on its way accepts.
const maxResultDepth = 200

// ResultOf turns a tool's output into JSON: itself if it is JSON, and else a string.
func ResultOf(output []byte, conceal *strings.Replacer) JSON {
	value := JSON(bytes.TrimPrefix(output, []byte("\ufeff")))
	// Format spells each string one way, so that an escape cannot hide a secret from the concealer.
	if value.Format() == nil && Within(value, maxResultDepth) {
		if value = JSON(conceal.Replace(string(value))); value.IsValid() {
			return value
		}
		return Text(string(value))
	}
	return Text(conceal.Replace(string(value)))
}

// Plain is a string's text, nothing for null, or any other value's JSON.
func Plain(value JSON) string {
	var text string
	if json.Unmarshal(value, &text) != nil {
		return string(value)
	}
	return text
}

// Cut shortens text to limit bytes, and marks that it did.
func Cut(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}
