package mcp

import (
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/rein-harness/rein/examples/refunds"
	"github.com/rein-harness/rein/examples/refunds/shop"
	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/reintest"
)

// withShop starts the example's shop, and returns the example's manifest for it, with no name and no model.
func withShop(t testing.TB) (s *shop.Shop, url, manifest string) {
	s = shop.New(secret)
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	_, tools, _ := strings.Cut(refunds.Manifest, "\ntools:")
	return s, server.URL, "tools:" + strings.ReplaceAll(tools, "${SHOP_URL}", server.URL)
}

func onStdioOf(data string, args ...string) sdk.Transport {
	return &sdk.CommandTransport{Command: exec.Command(reintest.Binary, append([]string{"mcp", "--data", data}, args...)...)}
}

func TestEveryRevisionGetsTheAllowedToolsOverBothTransports(t *testing.T) {
	_, _, manifest := withShop(t)
	s := publish(t, manifest)
	for _, revision := range sdk.SupportedProtocolVersions() {
		for _, transport := range []sdk.Transport{s.transport("", nil), onStdioOf(s.Dir, "--agent", s.name, "--token", s.agentsToken)} {
			a := connect(t, transport, revision)
			equal(t, "revision", a.InitializeResult().ProtocolVersion, revision)
			tools := a.tools()
			equal(t, "tools", slices.Sorted(maps.Keys(tools)), []string{"get_order", "submit_refund"})
			equal(t, "hints", []bool{tools["get_order"].Annotations.ReadOnlyHint, tools["submit_refund"].Annotations.ReadOnlyHint}, []bool{true, false})
			equal(t, "arguments", slices.Sorted(maps.Keys(tools["submit_refund"].InputSchema.(object)["properties"].(object))), []string{"amount", "order_id"})
			o := a.expect("ok", "get_order", `{"order_id":"1001"}`)
			equal(t, "structured content", o.whole.StructuredContent.(object)["result"].(object)["item"], "kettle")
		}
	}
}

func TestEveryCallIsDecidedAndRecorded(t *testing.T) {
	paid, _, manifest := withShop(t)
	s := publish(t, manifest)
	a := s.connect()
	a.expect("denied", "refund_status", `{"order_id":"1001"}`)
	a.expect("denied", "no.such/tool", `null`)
	a.expect("denied", "answer", `{}`)
	a.expect("denied", "submit_refund", `{"order_id":"1001","amount":"all"}`)
	a.expect("denied", "submit_refund", `{"order_id":"1001","amount":41}`)
	equal(t, "another's order shows", strings.Contains(a.expect("failed", "get_order", `{"order_id":"1003"}`).text, "telescope"), false)
	equal(t, "trail", s.trail("tool, toString(decision), rule"), []string{
		"refund_status deny tool_not_allowed", "no.such/tool deny unknown_tool", "answer deny unknown_tool",
		"submit_refund deny invalid_arguments", "submit_refund deny refund-within-total", "get_order allow ",
	})
	equal(t, "payments", len(paid.Refunds()), 0)
}

func TestARepeatIsASuccessOnlyWithTheSameArguments(t *testing.T) {
	paid, _, manifest := withShop(t)
	a := publish(t, manifest).connect()
	a.expect("ok", "submit_refund", `{"order_id":"1001","amount":30}`)
	a.expect("duplicate", "submit_refund", `{"amount":30,"order_id":"1001"}`)
	other := a.call("submit_refund", `{"order_id":"1001","amount":10}`)
	equal(t, "with other arguments", []any{other.Status, other.whole.IsError}, []any{"duplicate", true})
	equal(t, "payments", paid.Refunds(), []shop.Refund{{OrderID: "1001", UserID: "customer-1", Amount: 30}})
}

func TestAHeldCallIsCollectedByAskingAgainAndItsAgentCannotConfirmIt(t *testing.T) {
	paid, _, manifest := withShop(t)
	s := publish(t, manifest)
	const bicycle = `{"order_id":"1004","amount":800}`
	held := s.connect().expect("waiting", "submit_refund", bicycle)
	contains(t, held.Next, "has not run")
	equal(t, "the injected argument shows", strings.Contains(held.text, "user_id"), false)
	a := s.connect()
	equal(t, "handle", a.expect("waiting", "submit_refund", bicycle).ID, held.ID)
	a.expect("ok", "get_order", `{"order_id":"1001"}`)

	out, code := rein(t, s.Dir, "approve", held.Approval.ID, "--token", s.agentsToken)
	equal(t, "the agent's confirmation: "+out, code, 1)
	a.expect("waiting", "submit_refund", bicycle)
	equal(t, "payments while held", len(paid.Refunds()), 0)

	_, err := s.Client(s.name, "customer-1").Answer(t.Context(), api.Answer{ID: held.Approval.ID, Decision: "approve"})
	reintest.Must(t, err)
	equal(t, "handle", a.expect("ok", "submit_refund", bicycle).ID, held.ID)
	equal(t, "asked once more, isError", a.call("submit_refund", bicycle).whole.IsError, false)
	equal(t, "payments", len(paid.Refunds()), 1)
}

const echo = "tools:\n  allow: [echo]\n  define: {echo: {read_only: true, input: {type: object}, result: args}}\n"

func TestABudgetHoldsAcrossConnectionsUnlessAConversationIsNamed(t *testing.T) {
	s := publish(t, "turn_policy: {max_tool_calls: 2}\n"+echo)
	s.connect().expect("ok", "echo", `{}`)
	connect(t, onStdioOf(s.Dir, "--agent", s.name, "--token", s.agentsToken), "").expect("ok", "echo", `{}`)
	equal(t, "rule", s.connect().expect("denied", "echo", `{}`).Rule, "max_tool_calls")
	connect(t, s.transport("?conversation=by+query", nil), "").expect("ok", "echo", `{}`)
	connect(t, s.transport("", headers{"Rein-Conversation": "by header"}), "").expect("ok", "echo", `{}`)
	usual := "mcp:" + s.name
	equal(t, "conversations", s.trail("conversation_id"), []string{usual, usual, usual, "by query", "by header"})
}

func TestRequestsThatMayNotPassAreRefusedAndRunNothing(t *testing.T) {
	s := publish(t, echo)
	call := func(args string) string {
		return `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"echo","arguments":` + args + `}}`
	}
	revoked, err := s.Admin().CreateToken(t.Context(), api.TokenRequest{Tenant: s.name, User: "u", Roles: []string{api.RoleAgent}})
	reintest.Must(t, err)
	_, code := rein(t, s.Dir, "token", "revoke", revoked.ID)
	equal(t, "rein token revoke", code, 0)
	for _, c := range []struct {
		header, value, suffix, body string
		status                      int
		says                        string
	}{
		{"Authorization", "", "", call(`{}`), 401, "Bearer"},
		{"Authorization", "Bearer " + revoked.Secret, "", call(`{}`), 401, "unauthorized"},
		{"Authorization", "Bearer " + s.Client(s.name, "person").Token, "", call(`{}`), 403, "role agent"},
		{"Origin", "https://pages.example", "", call(`{}`), 403, "origin"},
		{"Host", "rebound.example", "", call(`{}`), 403, "Host"},
		{"Content-Type", "text/plain", "", call(`{}`), 415, "application/json"},
		{"", "", "-other", call(`{}`), 404, "no agent"},
		{"", "", "?conversation=%00", call(`{}`), 400, "conversation"},
		{"", "", "", call(`{"a":"` + strings.Repeat("a", api.MaxBodyBytes) + `"}`), 413, "limit"},
		{"", "", "", "[" + strings.Repeat(call(`{}`)+",", 100) + call(`{}`) + "]", 413, "batch"},
		{"", "", "", `{"jsonrpc":`, 400, ""},
		{"", "", "", call(`[1]`), 200, "-32602"},
		{"", "", "", call(`{"a":1,"a":2}`), 200, "repeated key"},
		{"", "", "", call(`{"a":` + strings.Repeat("[", 100) + strings.Repeat("]", 100) + `}`), 200, "deeper"},
	} {
		req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, s.url()+c.suffix, strings.NewReader(c.body))
		reintest.Must(t, err)
		req.Header = http.Header{"Authorization": {"Bearer " + s.agentsToken}, "Content-Type": {"application/json"}}
		if c.header == "Host" {
			req.Host = c.value
		} else if c.header != "" {
			req.Header.Set(c.header, c.value)
		}
		resp, err := http.DefaultClient.Do(req)
		reintest.Must(t, err)
		body, _ := io.ReadAll(resp.Body)
		reintest.Must(t, resp.Body.Close())
		equal(t, c.says+": status", resp.StatusCode, c.status)
		equal(t, c.says+": a challenge", strings.HasPrefix(resp.Header.Get("WWW-Authenticate"), "Bearer"), c.status == 401)
		contains(t, string(body), c.says)
	}
	equal(t, "trail", len(s.trail("tool")), 0)
}

func TestARevokedTokenEndsACallThatIsUnderWay(t *testing.T) {
	server, entry := onStdio(t)
	s := publish(t, using(entry, aRead+", timeout: 1h"))
	token, err := s.Admin().CreateToken(t.Context(), api.TokenRequest{Tenant: s.name, User: "u", Roles: []string{api.RoleAgent}})
	reintest.Must(t, err)
	s.agentsToken = token.Secret
	a, ended := s.connect(), make(chan error, 1)
	go func() {
		_, err := a.CallTool(t.Context(), &sdk.CallToolParams{Name: "do", Arguments: object{"fault": "hang"}})
		ended <- err
	}()
	reintest.Eventually(t, "the call is under way", func() bool { return server.read("calls") != "" })
	rein(t, s.Dir, "token", "revoke", token.ID)
	reintest.Eventually(t, "the call has ended", func() bool { return len(ended) > 0 })
	equal(t, "it got a result", <-ended == nil, false)
}

func TestReinMCPHostsASystemAndItsPeerTakesOverWhenItEnds(t *testing.T) {
	data := t.TempDir()
	file := reintest.File(t, "h.yaml", "name: a\ntools:\n  allow: [who]\n  define: {who: {requires_confirmation: true, result: principal}}")
	host := connect(t, onStdioOf(data, "-f", file), "")
	peer := connect(t, onStdioOf(data, "-f", file), "")
	held := host.expect("waiting", "who", `{}`)
	equal(t, "handle", peer.expect("waiting", "who", `{}`).ID, held.ID)
	reintest.Must(t, host.Close())

	peer.expect("waiting", "who", `{}`)
	out, code := rein(t, data, "approve", held.Approval.ID)
	equal(t, "rein approve: "+out, code, 0)
	var who object
	reintest.Must(t, json.Unmarshal(peer.expect("ok", "who", `{}`).Result, &who))
	equal(t, "principal", who, object{"tenant": "local", "user": "local", "roles": []any{"agent"}})
	reintest.Must(t, peer.Close())
}

func TestReinMCPSaysAtOnceWhatIsWrong(t *testing.T) {
	s := publish(t, echo)
	for says, args := range map[string][]string{
		`there is no agent "nobody"`: {"--agent", "nobody"},
		"role agent":                 {"--agent", s.name, "--token", s.Client(s.name, "person").Token},
		"only the administrator":     {"-f", s.file, "--token", s.agentsToken},
	} {
		out, code := rein(t, s.Dir, append([]string{"mcp"}, args...)...)
		contains(t, out, says)
		equal(t, "exit code", code, 1)
	}
}
