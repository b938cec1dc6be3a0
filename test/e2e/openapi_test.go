package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/reintest"
	"github.com/rein-harness/rein/schemas"
)

// description is a part of openapi.yaml or asyncapi.yaml, and where it stands.
type description struct {
	value    any
	location string
	root     any
}

func describe(t *testing.T, file string) description {
	t.Helper()
	var root any
	reintest.Must(t, schemas.Read(file, &root))
	return description{root, file + "#", root}
}

// at goes down a path, and through a reference within the file. Its value is nil if there is no such part.
func (d description) at(path ...string) description {
	for _, name := range path {
		members, _ := d.value.(object)
		d.value, d.location = members[name], d.location+"/"+url.PathEscape(strings.ReplaceAll(name, "/", "~1"))
		members, _ = d.value.(object)
		if ref, _ := members["$ref"].(string); strings.HasPrefix(ref, "#/") {
			file, _, _ := strings.Cut(d.location, "#")
			d = description{d.root, file + "#", d.root}.at(strings.Split(ref[2:], "/")...)
		}
	}
	return d
}

func (d description) members() object {
	members, _ := d.value.(object)
	return members
}

// admits checks a body against the schema that an OpenAPI request or response gives its media type.
func (d description) admits(t *testing.T, contentType, body string) {
	t.Helper()
	media, _, _ := strings.Cut(contentType, ";")
	if content := d.at("content", media); content.value == nil && (body != "" || d.at("content").value != nil) {
		t.Errorf("%s has no content of type %q", d.location, media)
	} else if strings.HasSuffix(media, "json") {
		if err := schemas.Validate(content.at("schema").location, []byte(body)); err != nil {
			t.Errorf("%.500s: %v", body, err)
		}
	}
}

// contract makes requests, and holds each with its answer to openapi.yaml.
type contract struct {
	*scene
	paths  description
	router *http.ServeMux
	// owed holds each documented success, and each operation's refusal, that has not been seen yet.
	owed map[string]bool
}

func newContract(s *scene) *contract {
	c := &contract{s, describe(s.T, "openapi.yaml").at("paths"), http.NewServeMux(), map[string]bool{}}
	for path := range c.paths.members() {
		for method := range c.paths.at(path).members() {
			pattern := strings.ToUpper(method) + " " + path
			if method != "parameters" {
				c.router.Handle(pattern, http.NotFoundHandler())
			}
			for status := range c.paths.at(path, method, "responses").members() {
				c.owed[pattern+" "+status] = status[0] != '5'
			}
		}
	}
	return c
}

// ask returns the body of the answer to a line such as "GET /v1/tasks 200".
func (c *contract) ask(token, line, body string, header ...string) string {
	c.Helper()
	words := strings.Fields(line)
	method, target, status := words[0], words[1], words[2]
	if body != "" && !slices.Contains(header, "Content-Type") {
		header = append(header, "Content-Type", "application/json")
	}
	sent := httptest.NewRequestWithContext(c.Context(), method, target, nil)
	_, pattern := c.router.Handler(sent)
	operation := c.paths.at(strings.TrimPrefix(pattern, method+" "), strings.ToLower(method))
	got := c.http(token, method, target, body, header...)
	if fmt.Sprint(got.status) != status {
		c.Fatalf("%s: got %d %s", line, got.status, got.body)
	}
	if operation.at("responses", status).value == nil {
		status = status[:1] + "XX"
	}
	response := operation.at("responses", status)
	if response.value == nil {
		c.Fatalf("%s is not documented", line)
	}
	response.admits(c.T, got.header.Get("Content-Type"), got.body)
	for _, name := range []string{"Link", "Location", "Retry-After"} {
		equal(c, line+": "+name+" is absent or documented", got.header.Get(name) == "" || response.at("headers", name).value != nil, true)
	}
	if got.status < 300 && body != "" {
		operation.at("requestBody").admits(c.T, header[slices.Index(header, "Content-Type")+1], body)
	}
	delete(c.owed, pattern+" "+status)
	return got.body
}

func idOf(t testing.TB, body string) string {
	t.Helper()
	return decode[object](t, body)["id"].(string)
}

// everyState is an agent whose tasks can be held, escalated or left with an unknown write.
const everyState = `
turn_policy: {max_turns: 2}
tools:
  allow: [look, ask, pay]
  define:
    look: {read_only: true, result: "1"}
    ask: {requires_approval: true, result: "1"}
    pay: {risk: low, http: {method: POST, url: "$SHOP/pay"}}
webhook: {url: $SHOP/notices, secret: "${HOOK_SECRET}"}
inbound:
  issues: {signature: github, secret: "${HOOK_SECRET}", tenant: $TENANT, user: payload.sender.login, input: payload.comment.body}
`

func stageEveryState(t *testing.T) *scene {
	t.Helper()
	s := stage(t, "")
	s.publish(strings.Replace(everyState, "$TENANT", s.tenant, 1))
	s.shop.on("pay", drop)
	return s
}

func TestEveryHTTPOperationIsAsOpenAPIDescribesIt(t *testing.T) {
	s := stageEveryState(t)
	c := newContract(s)
	alice, bob, agent, admin := s.alice.Token, s.user("bob", api.RoleApprover).Token, s.user("alice", api.RoleAgent).Token, s.sys.Token
	open := func(turns ...turn) (string, result) {
		id := idOf(t, c.ask(alice, "POST /v1/tasks 202", encode(t, s.ask(turns...))))
		c.ask(alice, "GET /v1/tasks/"+id+"?wait=1m 200", "")
		return "/v1/tasks/" + id, s.rest(s.alice, id)
	}
	held, first := open(call("ask", `{}`))
	spent, _ := open(numbered("look", 2)...)
	lost, doubt := open(call("pay", `{}`))
	unwanted, _ := open(call("ask", `{}`))
	c.ask(bob, "GET /v1/approvals?limit=1 200", "")
	c.ask(bob, "POST /v1/approvals/"+first.Approvals[0].ID+" 200", `{"decision":"approve","comment":"Fine.","args":{}}`)
	c.ask(bob, "POST "+spent+"/resume 200", `{"max_turns":5,"note":"Go on."}`)
	c.ask(bob, "POST "+lost+"/resolve 200", encode(t, object{"action": doubt.Report.NotDone[0].Action, "happened": true}))
	c.ask(alice, "POST "+unwanted+"/cancel 200", `{"reason":"No."}`)
	c.ask(alice, "POST "+held+"/feedback 200", `{"rating":5}`)
	for _, task := range []string{held, spent, lost, unwanted} {
		c.ask(alice, "GET "+task+"?wait=1m&until=end 200", "")
		c.ask(s.audit.Token, "GET "+task+"/events 200", "")
	}
	events := decode[[]object](t, c.ask(alice, "GET "+unwanted+"/events 200", ""))
	c.ask(alice, "GET "+unwanted+"/events 200", "", "Accept", "text/event-stream")
	c.ask(alice, "GET "+unwanted+"/events 204", "", "Accept", "text/event-stream", "Last-Event-ID", events[len(events)-1]["id"].(string))
	c.ask(alice, "GET /v1/tasks?limit=2 200", "")
	c.ask(alice, "POST /v1/events 202", submitted(t, s.ask()), "Content-Type", "application/cloudevents+json")
	c.ask(alice, "POST /v1/events 200", cloudEvent(api.StateRequested, "s", encode(t, object{"task": first.ID})), "Content-Type", "application/cloudevents+json")
	body := comment(s.ask().Input)
	c.ask("", "POST /v1/inbound/"+s.agent+"/issues 200", body, signed(body, hookSecret)...)

	act := func(tool string) string { return encode(t, object{"agent": s.agent, "tool": tool, "args": object{}}) }
	c.ask(agent, "GET /v1/actions/"+idOf(t, c.ask(agent, "POST /v1/actions 200", act("look")))+" 200", "")
	c.ask(agent, "GET /v1/actions/"+idOf(t, c.ask(agent, "POST /v1/actions?wait=1m 202", act("ask")))+" 202", "")
	c.ask(agent, "POST /v1/actions 200", act("invented"))
	c.ask(agent, "GET /v1/agents/"+s.agent+"/bounds 200", "")
	accept := []string{"Accept", "application/json, text/event-stream", "Mcp-Protocol-Version", "2025-06-18"}
	c.ask(agent, "POST /mcp/"+s.agent+" 202", `{"jsonrpc":"2.0","method":"notifications/initialized"}`, accept...)
	contains(t, "the tools", c.ask(agent, "POST /mcp/"+s.agent+" 200", `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`, accept...), "look")

	idle := s.sys.Client(s.tenant+"-idle", "bob", api.RoleApprover).Token
	freeze := idOf(t, c.ask(idle, "POST /v1/freezes 200", `{"tool":"pay","reason":"A drill."}`))
	c.ask(idle, "POST /v1/tripwires/"+freeze+"/reset 200", `{"note":"Over."}`)
	c.ask(idle, "GET /v1/tripwires 200", "")

	c.ask(admin, "POST /v1/agents?current=false 200", encode(t, object{"file": "h.yaml", "text": "name: " + s.agent}))
	token := idOf(t, c.ask(admin, "POST /v1/tokens 201", encode(t, object{"tenant": s.tenant, "user": "carol", "roles": []string{"staff"}})))
	for _, line := range []string{"GET /v1/tokens", "DELETE /v1/tokens/" + token, "POST /v1/audit/sync", "GET /debug/pprof/heap"} {
		c.ask(admin, line+" 200", "")
	}
	c.ask(admin, "GET /v1/audit/heads 200", "")
	s.user("carol").Run(s.ask())
	c.ask(admin, "POST /v1/audit/erasures 200", encode(t, object{"tenant": s.tenant, "user": "carol"}))
	c.ask(alice, "GET /v1/stats?from=1h 200", "")
	c.ask(alice, "GET /v1/search?limit=1 200", "")
	for _, path := range []string{"/healthz", "/readyz", "/metrics"} {
		c.ask("", "GET "+path+" 200", "")
	}

	c.ask(alice, "POST /v1/tasks 400", `{"agent":1}`)
	c.ask(alice, "POST /v1/agents 403", `{}`)
	c.ask(alice, "GET /v1/actions/none 404", "")
	c.ask(alice, "POST "+held+"/cancel 409", "")
	c.ask(alice, "POST "+held+"/feedback 413", encode(t, object{"comment": strings.Repeat("x", api.MaxNoteBytes+1)}))
	c.ask(alice, "POST /v1/events 415", "[]", "Content-Type", "application/cloudevents-batch+json")
	// With neither a token nor a signature, every other operation is refused.
	for line := range c.owed {
		if operation, ok := strings.CutSuffix(line, "4XX"); ok {
			c.ask("", strings.NewReplacer("{id}", "x", "{agent}", s.agent, "{name}", "issues", "{profile}", "heap").Replace(operation)+"401", "")
		}
	}
	for line, owed := range c.owed {
		equal(t, line+" was never seen", owed, false)
	}

	notice, kinds := describe(t, "openapi.yaml").at("webhooks", "notice", "post", "requestBody"), map[event.Type]bool{}
	for _, got := range s.shop.await("notices", 5) {
		notice.admits(t, got.Header.Get("Content-Type"), got.body)
		kinds[decode[event.Event](t, got.body).Type] = true
	}
	equal(t, "the kinds of notice", len(kinds), 2)
}
