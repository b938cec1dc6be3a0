package manifest

import (
	"bytes"
	"regexp"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"

	"github.com/rein-harness/rein/internal/event"
)

// node spells a server's tool as a manifest would define it. It takes over none of the server's
// hints, so the tool is a high-risk write until the manifest says otherwise.
func (o offer) node() *node {
	n := &node{kind: yaml.MappingNode, key: o.name, path: "tools.mcp." + o.qualified()}
	n.items = []*node{{kind: yaml.ScalarNode, key: "description", text: o.Pinned.Description}}
	for i, schema := range []event.JSON{o.Pinned.Input, o.Pinned.Output} {
		if key := []string{"input", "output"}[i]; schema != nil {
			item := &node{key: key, path: n.path + "." + key}
			item.readJSON(jsontext.NewDecoder(bytes.NewReader(schema)))
			item.keepEnforceable()
			n.items = append(n.items, item)
		}
	}
	n.moveTo(o.Server.Line)
	return n
}

// readJSON fills n with the decoder's next value. What is too deep becomes null, which no schema may be.
func (n *node) readJSON(d *jsontext.Decoder) {
	n.kind, n.tag = yaml.ScalarNode, "!!null"
	if d.StackDepth() >= maxDepth {
		_ = d.SkipValue()
		return
	}
	token, _ := d.ReadToken() // a bundle holds only valid JSON
	switch token.Kind() {
	case '"':
		n.tag, n.text, n.style = "!!str", token.String(), yaml.DoubleQuotedStyle
	case '0':
		n.tag, n.text = "!!float", token.String()
	case 't', 'f':
		n.tag, n.text = "!!bool", token.String()
	case '{', '[':
		if n.kind, n.tag = yaml.SequenceNode, ""; token.Kind() == '{' {
			n.kind = yaml.MappingNode
		}
		for kind := d.PeekKind(); kind != '}' && kind != ']' && kind != 0; kind = d.PeekKind() {
			item := &node{path: n.path}
			if n.isMapping() {
				key, _ := d.ReadToken()
				item.key = key.String()
				item.path += "." + item.key
			}
			item.readJSON(d)
			n.items = append(n.items, item)
		}
		_, _ = d.ReadToken()
	default:
	}
}

// keepEnforceable drops from a schema what only its own server understands: keywords of its own, and
// patterns beyond RE2. In a manifest they would be slips, but here nobody could mend them.
func (n *node) keepEnforceable() {
	if kind := n.get("type"); kind.isScalar() && n.get("nullable") != nil && n.get("nullable").text == "true" { // OpenAPI's spelling
		null := &node{kind: yaml.ScalarNode, text: "null", style: yaml.DoubleQuotedStyle}
		*kind = node{kind: yaml.SequenceNode, key: kind.key, path: kind.path, items: []*node{new(*kind), null}}
	}
	n.items = slices.DeleteFunc(n.items, func(item *node) bool {
		switch {
		case n.isList() || slices.Contains(holdSchemas, item.key):
			item.keepEnforceable()
		case slices.Contains(holdNamedSchemas, item.key):
			for _, named := range item.items {
				named.keepEnforceable()
			}
		case item.key == "pattern":
			_, err := regexp.Compile(item.text)
			return err != nil
		default:
			return !slices.Contains(allKeywords, item.key)
		}
		return false
	})
}
