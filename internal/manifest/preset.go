package manifest

import (
	_ "embed"
	"slices"

	"go.yaml.in/yaml/v3"
)

// The built-in tools.
const (
	ReadFile       = "read_file"
	ListFiles      = "list_files"
	Search         = "search"
	WriteFile      = "write_file"
	EditFile       = "edit_file"
	DeleteFile     = "delete_file"
	GitDiff        = "git_diff"
	RunTests       = "run_tests"
	RunCommand     = "run_command"
	NetworkRequest = "network_request"
	UpdatePlan     = "update_plan"
)

//go:embed builtin.yaml
var builtinText string

// preset is a tool that a manifest uses without defining it. Its define can add to it.
type preset struct {
	// node is the definition, and its key the tool's name.
	node *node
	// aliases are other names by which the manifest may refer to it.
	aliases []string
	// bind gives the tool its backend.
	bind func(*Tool)
}

// backends are the keys that say what carries a tool out.
var backends = []string{"http", "result", "command", "worker", "self_run"}

// builtins gives the built-in tools that the manifest names, and does not replace with its own.
func (c *compiler) builtins(tools *node) []preset {
	var all []preset
	for _, builtin := range c.builtinNodes() {
		at := tools.get("define").get(builtin.key)
		own := func(key string) bool { return at.get(key) != nil && (key != "command" || builtin.key != RunTests) }
		if slices.ContainsFunc(backends, own) {
			continue
		}
		for _, list := range []*node{tools.get("allow"), tools.get("deny")} {
			if list.isList() && at == nil {
				if i := slices.IndexFunc(list.items, func(item *node) bool { return item.text == builtin.key }); i >= 0 {
					at = list.items[i]
				}
			}
		}
		if at != nil {
			builtin.moveTo(at.line)
			all = append(all, preset{node: builtin, bind: func(t *Tool) { t.Builtin = t.Name }})
		}
	}
	return all
}

func (c *compiler) builtinNodes() []*node { return c.parse(builtinText).items }

// moveTo makes a node that the manifest does not hold stand at one of its lines.
func (n *node) moveTo(line int) {
	n.line, n.textLine = line, line
	for _, item := range n.items {
		item.moveTo(line)
	}
}

// with returns the preset's definition with the manifest's own keys over it.
func (c *compiler) with(p preset, own *node) *node {
	if own == nil {
		return p.node
	}
	merged := &node{kind: yaml.MappingNode, key: p.node.key, path: own.path, line: own.line, items: slices.Clone(c.entries(own))}
	for _, item := range p.node.items {
		if own.get(item.key) == nil {
			merged.items = append(merged.items, item)
		}
	}
	return merged
}

// fitBuiltin refuses what would make a built-in tool other than it is.
func (c *compiler) fitBuiltin(d *definition, own *node) {
	for _, key := range []string{"input", "read_only", "idempotent"} {
		if stated := own.get(key); stated != nil && (d.Builtin != RunTests || key == "input") {
			c.fail(stated, "is fixed for a built-in tool")
		}
	}
	d.Guarded = (d.Builtin == DeleteFile || d.Builtin == RunCommand) && !statesRisk(own)
}
