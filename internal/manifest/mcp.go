package manifest

import (
	"cmp"
	"maps"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/rein-harness/rein/internal/event"
)

// Server is an MCP server that tools come from. It has a Command or a URL.
type Server struct {
	Name    string
	Command []Template
	Env     map[string]Template
	// Cwd is where the command runs. If it is relative, it starts from Folder.
	Cwd     Template
	Folder  string
	URL     Template
	Headers map[string]Template
	// Listing is a hash of its pinned tools. A process that started before they changed may be of an older program.
	Listing string
	// Line is where the manifest states the server. Servers that differ only in that are one.
	Line int `json:"-"`
}

// Imported is what an MCP server offered when the manifest was read.
type Imported struct {
	Server string `json:"server"`
	// Folder is the manifest's, if the server's own depends on it.
	Folder string   `json:"folder,omitempty"`
	Tools  []Listed `json:"tools"`
}

// Listed is a tool as its server described it. The schemas have their keys sorted.
type Listed struct {
	Name        string     `json:"name"`
	Description string     `json:"description,omitempty"`
	Input       event.JSON `json:"input,omitzero"`
	Output      event.JSON `json:"output,omitzero"`
}

// Remote says which tool of which MCP server carries a tool out.
type Remote struct {
	Server *Server
	Pinned Listed
}

const maxServers = 32

var (
	serverKeys = section{keys: []string{"command", "env", "cwd", "url", "headers"}}
	// A server's name has no dot, so that "server.tool" can be read only one way.
	serverName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,32}$`)
)

// Servers reads only tools.mcp, so that the servers' tools can be listed before Compile needs them.
func Servers(b Bundle) ([]*Server, error) {
	c := &compiler{file: cmp.Or(b.File, "manifest"), failed: map[*node]bool{}}
	servers := c.servers(c.parse(b.Text).get("tools").get("mcp"))
	if len(c.errors) > 0 && len(servers) > 0 { // with none, Compile says all that is wrong
		return nil, c.errors
	}
	return servers, nil
}

func (c *compiler) servers(n *node) (all []*Server) {
	if len(c.entries(n)) > maxServers {
		c.fail(n, "an agent may have at most %d servers", maxServers)
	}
	for _, item := range c.entries(n) {
		if !serverName.MatchString(item.key) {
			c.fail(item, `a server's name is 1 to 32 letters, digits, "_" or "-"`)
		}
		all = append(all, c.server(item))
	}
	return all
}

func (c *compiler) server(n *node) *Server {
	s := &Server{Name: n.key, Line: n.line}
	command, url := n.get("command"), n.get("url")
	if n.get("args") != nil { // as other programs' settings have it
		c.fail(n.get("args"), `put the program and its arguments in one list, as in command: [npx, -y, some-server]`)
		return s
	}
	if !c.mapping(n, serverKeys) && !n.isNull() {
		return s
	}
	refuse := func(needs string, keys ...string) {
		for _, key := range keys {
			if stated := n.get(key); stated != nil {
				c.fail(stated, "needs %q", needs)
			}
		}
	}
	switch {
	case (command == nil) == (url == nil):
		c.fail(n, `needs either "command" or "url"`)
	case url != nil:
		refuse("command", "env", "cwd")
		s.URL, s.Headers = c.url(url), c.headers(n.get("headers"))
		for _, header := range c.entries(n.get("headers")) {
			if strings.HasPrefix(http.CanonicalHeaderKey(header.key), "Mcp-") {
				c.fail(header, "Rein sets this itself")
			}
		}
	default:
		refuse("url", "headers")
		for _, word := range c.filledList(command) {
			s.Command = append(s.Command, c.template(word))
		}
		s.Env, s.Cwd = c.environment(n.get("env")), c.template(n.get("cwd"))
	}
	return s
}

// NeedsFolder reports whether the server may run in, or relative to, the manifest's folder.
func (s *Server) NeedsFolder() bool { return s.Command != nil && !path.IsAbs(string(s.Cwd)) }

// Templates lists all of the server's settings that may hold a variable.
func (s *Server) Templates() []Template {
	return slices.Concat(s.Command, []Template{s.Cwd, s.URL}, slices.Collect(maps.Values(s.Env)), slices.Collect(maps.Values(s.Headers)))
}

func (a *Agent) serverTemplates() (all []Template) {
	for _, s := range a.Servers {
		all = append(all, s.Templates()...)
	}
	return all
}
