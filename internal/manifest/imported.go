package manifest

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/spelling"
)

// offer is one tool of one server, with the name that it has in Rein.
type offer struct {
	Remote
	name string
}

func (o offer) qualified() string { return o.Server.Name + "." + o.Pinned.Name }
func (o offer) wildcard() string  { return o.Server.Name + ".*" }

// imported compiles tools.mcp, and gives those of its servers' tools that the manifest uses.
// The others are never compiled, so neither their schemas nor the rules can fail on them.
func (c *compiler) imported(tools *node, listings []Imported) (used []preset) {
	offers := c.offers(tools.get("mcp"), listings)
	c.nameOffers(offers, tools.get("define"))
	allow, deny, defined := textsOf(tools.get("allow")), textsOf(tools.get("deny")), c.namedByDefine(tools.get("define"))
	for _, o := range offers {
		in := func(names map[string]bool) bool { return names[o.name] || names[o.qualified()] }
		// Who allows "files.*" and denies write_file means the server's too, though that has an alias.
		denied := in(deny) || deny[o.wildcard()] || deny[o.Pinned.Name] && !in(allow)
		aliases := []string{o.wildcard(), o.qualified()}
		if !in(defined) && (denied || !in(allow) && !allow[o.wildcard()]) {
			for _, alias := range append(aliases, o.name) {
				c.aliases[alias] = []*definition{} // known, so a rule may name it; toolbox adds those in use
			}
			continue
		}
		used = append(used, preset{node: o.node(), aliases: aliases, bind: func(t *Tool) {
			t.MCP, c.byName[t.Name].denied = &o.Remote, denied
		}})
	}
	c.refuseVagueNames(tools, offers)
	return used
}

func (c *compiler) offers(n *node, listings []Imported) (all []offer) {
	c.agent.Servers = map[string]*Server{}
	for _, server := range c.servers(n) {
		c.agent.Servers[server.Name], c.aliases[server.Name+".*"] = server, []*definition{}
		i := slices.IndexFunc(listings, func(l Imported) bool { return l.Server == server.Name })
		if i < 0 {
			c.fail(n.get(server.Name), "its tools have not been listed; publish the manifest with `rein apply`")
			continue
		}
		pinned, _ := event.Marshal(listings[i].Tools) // a bundle holds only valid JSON
		server.Folder, server.Listing = listings[i].Folder, fmt.Sprintf("%x", sha256.Sum256(pinned))
		for _, tool := range listings[i].Tools {
			if tool.Name != "" && tool.Name != "*" {
				all = append(all, offer{Remote: Remote{server, tool}})
			}
		}
	}
	return all
}

var illegalInName = regexp.MustCompile(`[^A-Za-z0-9_-]+`)

// nameOffers gives each tool its own name, or else server_tool, or else that with a hash. No tool wins a
// name by coming first, so the order of servers and of their lists changes nothing.
func (c *compiler) nameOffers(offers []offer, define *node) {
	if len(offers) == 0 {
		return
	}
	claims := map[string]int{event.AnswerTool: 1}
	for _, builtin := range c.builtinNodes() {
		claims[builtin.key]++
	}
	for _, own := range c.entries(define) {
		if slices.ContainsFunc(backends, func(key string) bool { return own.get(key) != nil }) {
			claims[own.key]++
		}
	}
	prefixed := func(o offer) string { return o.Server.Name + "_" + o.Pinned.Name }
	hashed := func(o offer) string {
		sum := sha256.Sum256([]byte(o.qualified()))
		return fmt.Sprintf("%.51s_%x", strings.TrimRight(illegalInName.ReplaceAllString(prefixed(o), "_"), "_"), sum[:6])
	}
	for _, o := range offers {
		claims[hashed(o)]++
	}
	for _, spell := range []func(offer) string{func(o offer) string { return o.Pinned.Name }, prefixed} {
		for _, o := range offers {
			if o.name == "" {
				claims[spell(o)]++
			}
		}
		for i, o := range offers {
			if name := spell(o); o.name == "" && claims[name] == 1 && toolName.MatchString(name) {
				offers[i].name = name
			}
		}
	}
	for i, o := range offers {
		if o.name == "" {
			offers[i].name = hashed(o)
		}
	}
}

// refuseVagueNames refuses a name that several servers have, and a misspelt denial, which would deny nothing.
func (c *compiler) refuseVagueNames(tools *node, offers []offer) {
	var known []string
	renamed := map[string][]string{}
	for _, o := range offers {
		if known = append(known, o.qualified()); o.name != o.Pinned.Name {
			renamed[o.Pinned.Name] = append(renamed[o.Pinned.Name], o.qualified())
		}
	}
	if len(renamed) > 0 {
		for _, taken := range slices.Concat(c.builtinNodes(), c.entries(tools.get("define"))) {
			delete(renamed, taken.key)
		}
	}
	for _, item := range c.list(tools.get("allow")) {
		if meant := renamed[item.text]; meant != nil && !slices.Contains(known, item.text) {
			c.fail(item, "name the server too: %s", strings.Join(meant, " or "))
			c.failed[item] = true
		}
	}
	for _, item := range c.list(tools.get("deny")) {
		if server, tool, dotted := strings.Cut(item.text, "."); dotted && c.agent.Servers[server] != nil && tool != "*" && !slices.Contains(known, item.text) {
			c.fail(item, "%s has no tool %q%s", server, tool, spelling.Hint(item.text, known))
		}
	}
}

func textsOf(list *node) map[string]bool {
	texts := map[string]bool{}
	if list.isList() {
		for _, item := range list.items {
			texts[strings.TrimSpace(item.text)] = true
		}
	}
	return texts
}

// namedByDefine gives the tools that define adds to, and those that its lookups call.
func (c *compiler) namedByDefine(define *node) map[string]bool {
	names := map[string]bool{}
	if !define.isMapping() {
		return names
	}
	for _, tool := range define.items {
		names[tool.key] = true
		lookups := []*node{tool.get("preview"), tool.get("reconcile")}
		if facts := tool.get("facts"); facts != nil {
			lookups = append(lookups, facts.items...)
		}
		for _, lookup := range lookups {
			if target := lookup.get("tool"); target != nil {
				name := strings.TrimSpace(target.text)
				if names[name] = true; strings.HasSuffix(name, ".*") {
					c.fail(target, "%q stands for several tools, and one is needed here", name)
				}
			}
		}
	}
	return names
}
