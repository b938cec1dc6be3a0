package manifest

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v3"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/expr"
	"github.com/rein-harness/rein/internal/spelling"
)

// Schema is a compiled JSON Schema. It is safe for concurrent use.
type Schema struct {
	// Raw is the schema as it was written, less any injected arguments.
	Raw      event.JSON
	compiled *jsonschema.Schema
	// names holds the property names that the schema itself spells.
	names map[string]bool
}

// schemaURL is the address that a schema's own references are relative to.
const schemaURL = "rein:///schema"

// noLoader keeps a $ref from reading files or the network.
type noLoader struct{}

func (noLoader) Load(string) (any, error) {
	return nil, errors.New("a reference may only point inside its own schema")
}

// inputSchema compiles the schema of the arguments that a caller gives to a tool.
func (c *compiler) inputSchema(tool *node, injected []string) *Schema {
	n := tool.get("input")
	if n == nil && tool.get("self_run") != nil {
		n = &node{kind: yaml.MappingNode} // its arguments are the outside agent's affair
	} else if n == nil {
		n = &node{kind: yaml.MappingNode, items: []*node{{key: "properties", kind: yaml.MappingNode}}}
	}
	if !n.isMapping() {
		c.mustBe(n, "a JSON Schema of an object")
		return nil
	}
	visible := *n
	visible.items = nil
	if stated := n.get("type"); stated == nil { // providers refuse a tool without it
		visible.items = append(visible.items, &node{key: "type", kind: yaml.ScalarNode, text: "object"})
	} else if stated.text != "object" {
		c.fail(stated, `must be "object", since a tool's arguments have names`)
		return nil
	}
	for _, item := range n.items {
		if item.key == "properties" || item.key == "required" {
			item = new(*item)
			item.items = slices.DeleteFunc(slices.Clone(item.items), func(entry *node) bool {
				return slices.Contains(injected, entry.key) || item.isList() && slices.Contains(injected, entry.text)
			})
		}
		visible.items = append(visible.items, item)
	}
	s := c.schema(&visible, refuseUnlisted)
	if properties := visible.get("properties"); s != nil && s.compiled.AdditionalProperties == false && visible.get("patternProperties") == nil {
		for _, name := range c.list(visible.get("required")) {
			if properties.get(name.text) == nil {
				c.fail(name, "%q is not among the properties, so no call could pass", name.text)
			}
		}
	}
	return s
}

// combinators are the keywords through which an object can gain properties.
var combinators = []string{"$ref", "$dynamicRef", "allOf", "anyOf", "oneOf", "if", "dependentSchemas"}

// refuseUnlisted closes an object that lists its properties and says nothing of others.
func refuseUnlisted(schema map[string]any) {
	has := func(keyword string) bool { return schema[keyword] != nil }
	switch {
	case !has("properties") || has("additionalProperties") || has("unevaluatedProperties"):
	case slices.ContainsFunc(combinators, has) && !strings.Contains(fmt.Sprint(schema["$schema"]), "draft-0"):
		schema["unevaluatedProperties"] = false
	default:
		schema["additionalProperties"] = false
	}
}

// schema compiles n, after adjust has changed what is enforced. It gives nil for a faulty schema.
func (c *compiler) schema(n *node, adjust func(map[string]any)) *Schema {
	if !n.isMapping() {
		c.mustBe(n, "a JSON Schema")
		return nil
	}
	s := &Schema{Raw: c.json(n), names: map[string]bool{}}
	c.keywords(n, s.names)
	tree, err := expr.NewDoc(s.Raw).Value()
	if err != nil {
		c.fail(n, "%v", err)
		return nil
	}
	if object, ok := tree.(map[string]any); ok && adjust != nil {
		adjust(object)
	}
	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(jsonschema.Draft2020)
	compiler.UseLoader(noLoader{})
	compiler.AssertFormat()
	if err = compiler.AddResource(schemaURL, tree); err == nil {
		s.compiled, err = compiler.Compile(schemaURL)
	}
	if err != nil {
		c.schemaError(n, err)
		return nil
	}
	return s
}

func (c *compiler) schemaError(n *node, err error) {
	var invalid *jsonschema.SchemaValidationError
	var load *jsonschema.LoadURLError
	var cause *jsonschema.ValidationError
	switch {
	case errors.As(err, &invalid) && errors.As(invalid.Err, &cause):
		seen := map[*node]bool{}
		for _, f := range failures(cause, true) {
			if at := n.at(f.InstanceLocation); !seen[at] {
				seen[at] = true
				c.fail(at, "invalid JSON Schema: %s", explain(f))
			}
		}
	case errors.As(err, &load):
		c.fail(n, "cannot use %q: %v", strings.TrimPrefix(load.URL, "rein:///"), load.Err)
	default:
		c.fail(n, "invalid JSON Schema: %s", strings.ReplaceAll(err.Error(), schemaURL, ""))
	}
}

// at follows a path of keys and indexes as far as it leads.
func (n *node) at(path []string) *node {
	for _, step := range path {
		next := n.get(step)
		if i, err := strconv.Atoi(step); err == nil && n.isList() && i < len(n.items) {
			next = n.items[i]
		}
		if next == nil {
			break
		}
		n = next
	}
	return n
}

// The keywords of JSON Schema, by what they hold.
var (
	holdSchemas = strings.Fields(`items prefixItems additionalItems unevaluatedItems contains additionalProperties
		unevaluatedProperties propertyNames allOf anyOf oneOf not if then else contentSchema`)
	holdNamedSchemas = strings.Fields(`properties patternProperties dependentSchemas $defs definitions`)
	allKeywords      = slices.Concat(holdSchemas, holdNamedSchemas, strings.Fields(`type enum const required
		minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength pattern format
		minItems maxItems uniqueItems minContains maxContains minProperties maxProperties dependentRequired dependencies
		title description default examples example deprecated readOnly writeOnly contentEncoding contentMediaType
		$schema $id $ref $anchor $dynamicRef $dynamicAnchor $comment $vocabulary discriminator`))
)

// keywords refuses unknown keywords, and gathers the names of properties. JSON Schema ignores
// what it does not know, so `maximun: 100` would be a guard that guards nothing.
func (c *compiler) keywords(schema *node, names map[string]bool) {
	if schema.isList() {
		for _, item := range schema.items {
			c.keywords(item, names)
		}
		return
	}
	for _, item := range schema.items {
		switch {
		case slices.Contains(holdSchemas, item.key):
			c.keywords(item, names)
		case slices.Contains(holdNamedSchemas, item.key):
			for _, named := range item.items {
				names[named.key] = true
				c.keywords(named, names)
			}
		case slices.Contains(allKeywords, item.key) || strings.HasPrefix(item.key, "x-"):
		case item.key == "nullable":
			c.fail(item, `is not JSON Schema; write type: [string, "null"] or the like`)
		default:
			if _, slip := spelling.Nearest(item.key, allKeywords); !slip && item.isMapping() {
				c.fail(item, `is not a JSON Schema keyword; fields go under "properties"`)
			} else {
				c.unknownKey(schema, item, allKeywords)
			}
		}
	}
}

// required lists the properties that a valid object surely has.
func (s *Schema) required() []string {
	if s == nil {
		return nil
	}
	var names []string
	for _, part := range append([]*jsonschema.Schema{s.compiled, s.compiled.Ref}, s.compiled.AllOf...) {
		if part != nil {
			names = append(names, part.Required...)
		}
	}
	return names
}
