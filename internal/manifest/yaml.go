package manifest

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// These bound a manifest once its aliases are expanded.
const (
	maxNodes         = 200_000
	maxExpandedBytes = 16 * MaxBytes
	maxDepth         = 100
)

// node is a YAML value with aliases and merges resolved. A nil node is a key that is absent.
type node struct {
	kind yaml.Kind
	// tag, text and style are those of a scalar.
	tag, text string
	style     yaml.Style
	// items are a list's, or the values of a mapping in their order.
	items []*node
	// key and path say where the node stands. line is that of its key, if it has one.
	key, path      string
	line, textLine int
}

// get returns the value of a mapping's key.
func (n *node) get(key string) *node {
	if n.isMapping() {
		for _, item := range n.items {
			if item.key == key {
				return item
			}
		}
	}
	return nil
}

func (n *node) isMapping() bool { return n != nil && n.kind == yaml.MappingNode }
func (n *node) isList() bool    { return n != nil && n.kind == yaml.SequenceNode }
func (n *node) isNull() bool    { return n != nil && n.tag == "!!null" }
func (n *node) isScalar() bool  { return n != nil && n.kind == yaml.ScalarNode && !n.isNull() }

// parse gives the manifest's one document, or nil if it cannot be read at all.
func (c *compiler) parse(text string) *node {
	if len(text) > MaxBytes {
		c.failAt(1, tooLarge)
		return nil
	}
	x := &expander{compiler: c, lines: strings.Split(text, "\n")}
	for i, line := range x.lines {
		if !utf8.ValidString(line) || strings.ContainsRune(line, 0) {
			c.failAt(i+1, "the text is not UTF-8; save the file as UTF-8")
			return nil
		}
		if strings.HasPrefix(line, "```") {
			c.failAt(i+1, "this line is a Markdown fence, not YAML; remove it")
			return nil
		}
	}
	var root *yaml.Node
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			c.failAt(explainSyntax(err, x.lines))
			return nil
		}
		if document.Content[0].ShortTag() == "!!null" {
			continue
		}
		if root != nil {
			c.failAt(document.Line, "a second YAML document starts here; a manifest is one document")
			return nil
		}
		root = document.Content[0]
	}
	if root == nil {
		c.failAt(1, "the manifest is empty; it needs at least a name")
		return nil
	}
	tree := x.expand(root, "", 0)
	if x.exhausted {
		return nil
	}
	return tree
}

// expander turns the parser's nodes into a tree of bounded size.
type expander struct {
	*compiler
	lines        []string
	nodes, bytes int
	exhausted    bool
}

func (x *expander) expand(y *yaml.Node, path string, depth int) *node {
	n := &node{kind: y.Kind, path: path, line: y.Line, textLine: y.Line}
	x.nodes++
	x.bytes += len(y.Value) + len(path)
	if !x.exhausted && (x.nodes > maxNodes || x.bytes > maxExpandedBytes || depth > maxDepth) {
		x.exhausted = true
		x.failAt(y.Line, "the manifest is too large or too deep once its aliases are expanded")
	}
	if x.exhausted {
		return n
	}
	x.checkTag(y, n)
	switch y.Kind {
	case yaml.AliasNode:
		return x.expand(y.Alias, path, depth+1)
	case yaml.SequenceNode:
		for i, item := range y.Content {
			n.items = append(n.items, x.expand(item, fmt.Sprintf("%s[%d]", path, i), depth+1))
		}
	case yaml.MappingNode:
		x.expandMapping(y, n, depth)
	default:
		n.tag, n.text, n.style = y.ShortTag(), y.Value, y.Style
	}
	return n
}

// checkTag refuses tags. YAML reads the "!" of `when: ! args.ok` as one, and drops it in silence.
func (x *expander) checkTag(y *yaml.Node, n *node) {
	explicit := y.Style&yaml.TaggedStyle != 0
	tagged := explicit && y.Tag != "!!str"
	if !explicit && y.Kind == yaml.ScalarNode && y.Line <= len(x.lines) && strings.Contains(x.lines[y.Line-1], "!") {
		rest := x.lines[y.Line-1]
		for column := 1; column < y.Column && rest != ""; column++ {
			_, width := utf8.DecodeRuneInString(rest)
			rest = rest[width:]
		}
		tagged = strings.HasPrefix(strings.TrimLeft(strings.TrimPrefix(rest, "&"+y.Anchor), " "), "!")
	}
	if tagged {
		x.fail(n, `YAML reads a leading "!" as a tag; put the value in quotes`)
		x.failed[n] = true
	}
}

func (x *expander) expandMapping(y *yaml.Node, n *node, depth int) {
	var merged []*node
	lines := map[string]int{}
	for pair := range slices.Chunk(y.Content, 2) {
		key, value, line := pair[0], pair[1], pair[0].Line
		if key.Kind == yaml.AliasNode {
			key = key.Alias
		}
		switch first, repeated := lines[key.Value]; {
		case key.Kind != yaml.ScalarNode:
			x.failAt(line, "a key must be plain text; put a value that holds braces in quotes")
		case key.ShortTag() == "!!merge":
			merged = append(merged, x.mergeSources(value, n.path, depth)...)
		case repeated:
			x.failAt(line, fmt.Sprintf("the key %q is already set on line %d", key.Value, first))
		default:
			lines[key.Value] = line
			item := x.expand(value, strings.TrimPrefix(n.path+"."+key.Value, "."), depth+1)
			item.key, item.line = key.Value, line
			n.items = append(n.items, item)
		}
	}
	for _, item := range merged {
		if _, set := lines[item.key]; !set {
			lines[item.key] = item.line
			n.items = append(n.items, item)
		}
	}
}

// mergeSources gives the entries that `<<: value` brings, those that win first.
func (x *expander) mergeSources(value *yaml.Node, path string, depth int) []*node {
	sources := []*yaml.Node{value}
	if value.Kind == yaml.SequenceNode {
		sources = value.Content
	}
	var entries []*node
	for _, source := range sources {
		if from := x.expand(source, path, depth+1); from.isMapping() {
			entries = append(entries, from.items...)
		} else if !x.exhausted {
			x.failAt(source.Line, "<< merges a mapping, or a list of mappings")
		}
	}
	return entries
}
