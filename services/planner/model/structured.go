package model

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/go-json-experiment/json"

	"github.com/rein-harness/rein/internal/event"
)

// instructions states the answer's schema even where it is enforced: enforcement shapes tokens, but explains nothing.
func instructions(req *Request) string {
	if len(req.AnswerSchema) == 0 {
		return strings.TrimSpace(req.Instructions)
	}
	return strings.TrimSpace(req.Instructions +
		"\n\nYour final answer must be one JSON value that matches this JSON Schema, with no other text and no code fence:\n" +
		string(req.AnswerSchema))
}

// subset is the part of JSON Schema that a provider can enforce. It refuses a request with any more.
type subset struct {
	// keywords are those allowed beside the structural ones.
	keywords    []string
	allRequired bool
}

var (
	openAISubset = subset{allRequired: true, keywords: []string{
		"$ref", "pattern", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minItems", "maxItems",
	}}
	anthropicSubset = subset{keywords: []string{"default"}}
	sharedKeywords  = []string{"type", "title", "description", "enum", "const", "required", "additionalProperties"}
)

func (s subset) holds(schema event.JSON) bool {
	var root map[string]any
	return json.Unmarshal(schema, &root) == nil && root["type"] == "object" && root["anyOf"] == nil && s.holdsNode(root)
}

func (s subset) holdsNode(schema any) bool {
	node, _ := schema.(map[string]any)
	types, several := node["type"].([]any)
	if !several {
		types = []any{node["type"]}
	}
	switch {
	case node["type"] == nil && node["anyOf"] == nil && node["$ref"] == nil,
		slices.Contains(types, any("object")) && node["additionalProperties"] != false,
		slices.Contains(types, any("array")) && node["items"] == nil:
		return false
	}
	required, _ := node["required"].([]any)
	var children []any
	for keyword, value := range node {
		switch keyword {
		case "properties", "$defs":
			named, _ := value.(map[string]any)
			for name, child := range named {
				if keyword == "properties" && s.allRequired && !slices.Contains(required, any(name)) {
					return false
				}
				children = append(children, child)
			}
		case "anyOf":
			choices, _ := value.([]any)
			children = append(children, choices...)
		case "items":
			children = append(children, value)
		default:
			if !slices.Contains(sharedKeywords, keyword) && !slices.Contains(s.keywords, keyword) {
				return false
			}
		}
	}
	return !slices.ContainsFunc(children, func(child any) bool { return !s.holdsNode(child) })
}

// enforcement decides whether to ask the server to enforce an answer's schema.
type enforcement struct {
	subset subset
	// refused is set once the server has turned down a request that the manifest did not insist on.
	refused atomic.Bool
}

func (f *enforcement) wanted(at *endpoint, schema event.JSON) bool {
	if len(schema) == 0 {
		return false
	}
	if stated := at.spec.StructuredOutput; stated != nil {
		return *stated
	}
	return at.dialect.enforcesSchemas && !f.refused.Load() && f.subset.holds(schema)
}

var aboutFormat = regexp.MustCompile(`(?i)response_format|json_schema|output[_ ]format|output_config\.format|structured output`)

// adapt gives up the default for a model that is too old for it. The sensors check the answer either way.
func (f *enforcement) adapt(at *endpoint, body []byte, refusal string) bool {
	if at.spec.StructuredOutput != nil || !bytes.Contains(body, []byte(`"type":"json_schema"`)) || !aboutFormat.MatchString(refusal) {
		return false
	}
	f.refused.Store(true)
	return true
}
