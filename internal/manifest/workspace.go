package manifest

import (
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/host"
	"github.com/rein-harness/rein/internal/scope"
)

// Workspace says how an agent may use the folder that its task runs in.
type Workspace struct {
	Scope scope.Rules
	// Exclusive is set for an agent that works on the files, and not only runs commands beside them.
	Exclusive bool
	Gates     []Gate
	Sandbox   Sandbox
	// Trace is a path from the root, or empty.
	Trace string
	// Source and FilesSource are where the scope and max_files_changed are stated.
	Source, FilesSource string
}

// Gate is a command that must succeed before a task's changes stand.
type Gate struct {
	// Name is its place in the list, from "1".
	Name           string
	Command        *Command
	OnFail, Source string
	Timeout        time.Duration
}

// Sandbox is what every command of an agent gets beyond the default.
type Sandbox struct {
	Network host.List
	// Read lists absolute paths, or ones that start with "~/" or "../".
	Read []string
	Env  map[string]Template
	// Memory is in bytes. Zero takes the default.
	Memory uint64
}

const (
	defaultMaxFiles = 1000
	maxGates        = 32
)

// secretFiles are denied by a manifest that states no deny_paths.
var secretFiles = []string{".env", ".env.*"}

// workspace compiles the keys about the agent's folder. It follows the tools, which decide whether there is one.
func (c *compiler) workspace(root *node) {
	stated, files, gates := root.get("scope"), root.get("turn_policy").get("max_files_changed"), root.get("quality_gates")
	c.mapping(stated, scopeKeys)
	c.agent.Hosts = c.hosts(stated.get("allowed_hosts"))
	w := &Workspace{Gates: c.gates(gates), Sandbox: c.sandbox(root.get("sandbox")), Trace: c.trace(root.get("observability"))}
	w.Scope = scope.Rules{
		Allowed: c.patterns(stated.get("allowed_paths"), []string{"**"}), ReadOnly: c.patterns(stated.get("read_only_paths"), nil),
		Denied: c.patterns(stated.get("deny_paths"), secretFiles), MaxFiles: c.count(files, defaultMaxFiles, 0),
	}
	if stated != nil {
		w.Source = c.source(stated)
	}
	if files != nil {
		w.FilesSource = c.source(files)
	}
	commands := false
	w.Exclusive = len(w.Gates) > 0 || stated.get("allowed_paths") != nil
	for _, d := range c.tools {
		w.Exclusive = w.Exclusive || !d.denied && d.Builtin != "" && d.InWorkspace()
		commands = commands || !d.denied && d.Command != nil
		if d.Builtin == RunTests && d.Command == nil && len(w.Gates) > 0 {
			if d.Command = w.Gates[0].Command; root.get("tools").get("define").get(RunTests).get("timeout") == nil {
				d.Timeout = w.Gates[0].Timeout
			}
		}
		// With no network, a command has no effect but through the journal, which applies each action once.
		d.Idempotent = d.Idempotent || d.Builtin == RunCommand && len(w.Sandbox.Network) == 0
	}
	if !w.Exclusive {
		w.Scope.Allowed = nil
	}
	for _, guide := range c.agent.Guides {
		w.Scope.Guides = append(w.Scope.Guides, guide.Paths()...)
	}
	for _, skill := range c.agent.Skills {
		w.Scope.Guides = append(w.Scope.Guides, skill.Paths()...)
	}
	if w.Exclusive || commands || w.Trace != "" {
		c.agent.Workspace = w
	}
}

// InWorkspace reports whether the tool touches the task's folder.
func (t *Tool) InWorkspace() bool {
	return t.Command != nil || t.Builtin != "" && t.Builtin != NetworkRequest && t.Builtin != UpdatePlan
}

// Alters reports whether a call may change the folder's files, if only those that git ignores.
func (t *Tool) Alters() bool { return t.Command != nil || t.InWorkspace() && !t.ReadOnly }

func (c *compiler) patterns(n *node, fallback []string) []string {
	if n == nil {
		return fallback
	}
	var all []string
	for _, item := range c.list(n) {
		pattern := c.words(item)
		if err := scope.CheckPattern(pattern); err != nil {
			c.fail(item, "%s: %v", describe(item), err)
		}
		all = append(all, pattern)
	}
	return all
}

func (c *compiler) hosts(n *node) (all host.List) {
	for _, item := range c.list(n) {
		pattern, err := host.Parse(c.words(item))
		if err != nil {
			c.fail(item, "%v", err)
		}
		all = append(all, pattern)
	}
	return all
}

func (c *compiler) gates(n *node) (all []Gate) {
	if len(c.list(n)) > maxGates {
		c.fail(n, "an agent may have at most %d gates", maxGates)
	}
	for _, item := range c.list(n) {
		if c.mapping(item, gateKeys, "command") {
			all = append(all, Gate{
				Name: strconv.Itoa(len(all) + 1), Command: c.command(item.get("command"), nil), Source: c.source(item), Timeout: c.timeout(item.get("timeout"), 10*time.Minute),
				OnFail: c.choice(item.get("on_fail"), event.OnFailRollback, event.OnFailRollback, event.OnFailStop),
			})
		}
	}
	return all
}

func (c *compiler) sandbox(n *node) Sandbox {
	c.mapping(n, sandboxKeys)
	s := Sandbox{Network: c.hosts(n.get("network")), Env: c.environment(n.get("env"))}
	for _, item := range c.list(n.get("read")) {
		folder := c.words(item)
		if first, _, _ := strings.Cut(folder, "/"); folder != "" && !slices.Contains([]string{"", "~", ".."}, first) {
			c.fail(item, `must start with "/", "~/" or "../": commands can read the workspace already`)
		}
		s.Read = append(s.Read, folder)
	}
	if memory := n.get("memory"); memory != nil {
		var err error
		if s.Memory, err = humanize.ParseBytes(c.text(memory)); err != nil || s.Memory < 32<<20 {
			c.mustBe(memory, "a size of at least 32MiB, such as 4GiB")
		}
	}
	return s
}

func (c *compiler) trace(n *node) string {
	c.mapping(n, observabilityKeys)
	stated := n.get("trace")
	if stated == nil {
		return ""
	}
	written := c.words(stated)
	file, err := scope.Clean("", written)
	if err != nil || file == "." || strings.HasSuffix(written, "/") || strings.Contains(written, `\`) || strings.EqualFold(strings.Split(file, "/")[0], ".git") {
		c.mustBe(stated, `a file inside the workspace, such as "logs/trace.jsonl"`)
	}
	return path.Clean(file)
}
