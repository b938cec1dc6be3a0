package manifest

import (
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/expr"
	"github.com/rein-harness/rein/internal/spelling"
)

var (
	inboundKeys = section{keys: []string{"signature", "secret", "tenant", "roles", "when", "user", "input", "id", "conversation", "reply"}}
	replyKeys   = section{keys: []string{"method", "url", "headers", "args", "into", "format"}}
)

// The schemes by which a sender signs.
const (
	SignedBySlack  = "slack"
	SignedByGitHub = "github"
	SignedStandard = "standard"
)

// The ways in which the reader of a reply treats text.
const (
	FormatSlack    = "slack"
	FormatMarkdown = "markdown"
	FormatPlain    = "plain"
)

// Inbound is a webhook that opens tasks.
type Inbound struct {
	Name      string
	Signature string
	Secret    Template
	Tenant    string
	Roles     []string
	// When, ID and Conversation may be nil.
	When, User, Input, ID, Conversation *expr.Expr
	// Reply may be nil.
	Reply *Reply
}

// Reply is the request that posts a task's answer back.
type Reply struct {
	HTTP
	// Args are evaluated when the payload arrives. Into is the place among them that the text takes.
	Args   []Binding
	Into   []string
	Format string
}

// Templates lists all of the reply that may hold a variable.
func (r *Reply) Templates() []Template {
	return append(slices.Collect(maps.Values(r.Headers)), r.URL)
}

// payloadScope has no headers, since no scheme signs them: whoever replays a delivery could choose them.
var payloadScope = expr.Scope{Payload: &expr.Shape{}}

func (c *compiler) inbound(n *node) {
	for _, item := range c.entries(n) {
		if !identifier.MatchString(item.key) || strings.Trim(item.key, ".") == "" {
			c.fail(item, `a webhook's name is 1 to 64 letters, digits, ".", "_" or "-"`)
		}
		if !c.mapping(item, inboundKeys, "signature", "secret", "tenant", "user", "input") {
			continue
		}
		text := func(key string) *expr.Expr { return c.expression(item.get(key), expr.String, payloadScope) }
		hook := &Inbound{
			Name:      item.key,
			Signature: c.choice(item.get("signature"), "", SignedBySlack, SignedByGitHub, SignedStandard),
			Secret:    c.secret(item.get("secret")),
			Tenant:    c.fixedName(item.get("tenant")),
			When:      c.expression(item.get("when"), expr.Bool, expr.Scope{Payload: &expr.Shape{}, Headers: &expr.Shape{Kind: expr.Object}}),
			User:      text("user"), Input: text("input"), ID: text("id"), Conversation: text("conversation"),
			Reply: c.reply(item.get("reply")),
		}
		for _, role := range c.list(item.get("roles")) {
			name := c.fixedName(role)
			if name == api.RoleApprover || name == api.RoleAuditor || name == api.RoleAgent {
				c.fail(role, "a webhook cannot grant %q: everyone who can write a message would have it", name)
			}
			hook.Roles = append(hook.Roles, name)
		}
		if c.agent.Inbound == nil {
			c.agent.Inbound = map[string]*Inbound{}
		}
		c.agent.Inbound[item.key] = hook
	}
}

// fixedName reads a tenant or a role.
func (c *compiler) fixedName(n *node) string {
	name := c.words(n)
	if name == "" {
		return ""
	}
	if strings.HasPrefix(name, "payload.") || strings.Contains(name, "${") {
		c.fail(n, "must be a fixed name: neither the payload nor a variable can set it")
	} else if err := api.CheckName("the name", name); err != nil {
		c.fail(n, "%v", err)
	}
	return name
}

func (c *compiler) reply(n *node) *Reply {
	if !c.mapping(n, replyKeys, "url", "format") {
		return nil
	}
	r := &Reply{
		HTTP: HTTP{
			Method: c.choice(n.get("method"), http.MethodPost, http.MethodPost, http.MethodPut, http.MethodPatch),
			URL:    c.url(n.get("url")), Headers: c.headers(n.get("headers")),
		},
		Args:   c.bindings(n.get("args"), payloadScope),
		Into:   []string{"text"},
		Format: c.choice(n.get("format"), "", FormatSlack, FormatMarkdown, FormatPlain),
	}
	var names []string
	for _, arg := range r.Args {
		names = append(names, arg.Name)
	}
	bare := variable.ReplaceAllString(string(r.URL), "")
	for _, m := range placeholder.FindAllStringSubmatch(bare, -1) {
		if r.PathArgs = append(r.PathArgs, m[1]); !slices.Contains(names, m[1]) {
			c.fail(n.get("url"), "{%s} is not one of args%s", m[1], spelling.Hint(m[1], names))
		}
	}
	if strings.ContainsAny(placeholder.ReplaceAllString(bare, ""), "{}") {
		c.fail(n.get("url"), "has a brace that is not part of an {argument}")
	}
	if into := n.get("into"); into != nil {
		if r.Into = strings.Split(c.words(into), "."); slices.Contains(r.Into, "") {
			c.mustBe(into, "a field of the body, such as text or ticket.comment.body")
		}
	}
	// On the way to the text's place, args may have only mappings.
	at := n.get("args")
	for i, name := range r.Into {
		if at = at.get(name); at != nil && (i == len(r.Into)-1 || !at.isMapping() || slices.Contains(r.PathArgs, r.Into[0])) {
			c.fail(at, "is where the answer goes; name another place with into")
			break
		}
	}
	return r
}

func (a *Agent) inboundTemplates() []Template {
	var all []Template
	for _, hook := range a.Inbound {
		if all = append(all, hook.Secret); hook.Reply != nil {
			all = append(all, hook.Reply.Templates()...)
		}
	}
	return all
}
