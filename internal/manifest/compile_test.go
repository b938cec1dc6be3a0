package manifest

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/expr"
)

func read(t testing.TB, path string) Bundle {
	t.Helper()
	b, err := Read(path)
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func load(t testing.TB, b Bundle) *Agent {
	t.Helper()
	a, err := Compile(b)
	if err != nil {
		t.Fatal(err)
	}
	return a
}

// toolWith loads a tool that has the given keys.
func toolWith(t testing.TB, keys string) *Tool {
	t.Helper()
	return load(t, Bundle{Text: "name: a\ntools: {define: {t: {result: args, " + keys + "}}}"}).Tools["t"]
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s\n got: %+v\nwant: %+v", what, got, want)
	}
}

func each[T any](items []T, describe func(T) string) string {
	var all []string
	for _, item := range items {
		all = append(all, describe(item))
	}
	return strings.Join(all, "; ")
}

func rulesOf(tool *Tool) string {
	return each(tool.Rules, func(r *Rule) string { return fmt.Sprint(r.ID, " ", r.Then, " if ", r.When) })
}

func TestRefunds(t *testing.T) {
	a := load(t, read(t, "testdata/refunds.yaml"))
	refund := a.Tools["submit_refund"]
	equal(t, "variables", a.Variables(), []string{"MODEL", "MODEL_KEY", "MODEL_URL", "SHOP_TOKEN", "SHOP_URL"})
	equal(t, "stated limits are the defaults", a.Limits, load(t, Bundle{Text: "name: a"}).Limits)
	equal(t, "harness's own tool", a.Tools["refund_status"].Allowed, false)
	equal(t, "settle", refund.Reconcile.Settle, 30*time.Second)
	vars := &expr.Vars{
		Args:  expr.NewDoc(event.JSON(`{"order_id":"A","amount":500.01}`)),
		Facts: map[string]*expr.Doc{"order": expr.NewDoc(event.JSON(`{"total":500}`))},
	}
	equal(t, "rules", each(refund.Rules, func(r *Rule) string {
		holds, err := r.When.Bool(vars)
		return fmt.Sprintln(r.ID, holds, err)
	}), "requires_confirmation true <nil>\n; requires_approval false <nil>\n; refund-within-total true <nil>\n")
}

func TestEveryKey(t *testing.T) {
	a := load(t, read(t, "testdata/every-key.yaml"))
	equal(t, "model", *a.Model, Model{ //nolint:gosec // the name of a variable
		Provider: Anthropic, Name: "${MODEL}", BaseURL: "https://models.test/${REGION}", APIKey: "${MODEL_KEY}",
		MaxOutputTokens: 1000, Timeout: 45 * time.Second, Stream: true, StructuredOutput: new(false), Price: &Price{2, 2, 2.5, 10},
		Params: map[string]event.JSON{"temperature": event.JSON("0.10"), "metadata": event.JSON(`{"since":"2026-01-02"}`)},
		Fallback: &Model{Provider: Script, MaxOutputTokens: 4096, Timeout: 2 * time.Minute, Price: &Price{}, Turns: []ScriptTurn{
			{Calls: []ScriptCall{{"order", event.JSON(`{"id":"A"}`)}, {"ping", event.JSON(`{}`)}}},
			{Answer: `{"paid":true}`},
		}},
	})
	equal(t, "limits", a.Limits, event.Limits{
		MaxTurns: 80, MaxToolCalls: 20, MaxDurationMS: 36 * 3600_000, MaxTaskTokens: 250_000, MaxCostUSD: 0.5, MaxParallelTools: 1, MaxSameFailure: 2,
	})
	equal(t, "approval timeout", a.ApprovalTimeout, 7*day)
	equal(t, "variables", a.Variables(), []string{"HOOK", "HOOK_SECRET", "MODEL", "MODEL_KEY", "REGION", "SHOP", "TOKEN"})
	equal(t, "offered", each(a.Offered, func(t *Tool) string { return t.Name }), "pay; order")
	equal(t, "answer", fmt.Sprint(a.Answer.Checks), "[{result.paid Pay first. every-key.yaml:85}]")

	pay, order, customer := a.Tools["pay"], a.Tools["order"], a.Tools["customer"]
	equal(t, "merged", []time.Duration{order.Timeout, customer.Timeout, pay.Timeout}, []time.Duration{5 * time.Second, 2 * time.Second, 30 * time.Second})
	equal(t, "input", string(pay.Input.Raw), `{"type":"object","required":["id","amount"],"properties":{"id":{"type":"string"},"amount":{"type":"number"}}}`)
	equal(t, "facts", each(pay.Facts, func(f *Fact) string { return fmt.Sprint(*f) }), "{order {order [{id args.id}]} []}; {customer {customer [{id facts.order.owner}]} [order]}")
	equal(t, "rules", each(pay.Rules, func(r *Rule) string { return r.ID }), "requires_confirmation; requires_approval; large; look-first")
	equal(t, "history", []bool{pay.ReadsHistory, order.ReadsHistory}, []bool{true, false})
	equal(t, "retries", []int{pay.Retries, order.Retries}, []int{1, -1})
	equal(t, "effect", fmt.Sprint(pay.Effect, pay.EffectLifetime, *pay.Reconcile, *pay.Preview), `"pay:" + args.id 720h0m0s {{order [{id args.id}]} result.paid 1m0s} {order [{id args.id}]}`)
	equal(t, "access", slices.Concat(pay.AllowedRoles, pay.AllowedTenants), []string{"buyer", "acme"})
	equal(t, "http", *pay.HTTP, HTTP{"POST", "${SHOP}/users/{user}/payments", []string{"user"}, map[string]Template{"Authorization": "Bearer ${TOKEN}"}})
	result, err := customer.Result.JSON(&expr.Vars{Args: expr.NewDoc(event.JSON(`{"id":"c"}`))})
	equal(t, "result", fmt.Sprint(result, err), `{"id":"c","orders":[1,2],"vip":false} <nil>`)

	quota := func(q *Quota) string {
		return fmt.Sprintf("%s %s %v %v %d $%v", q.ID, q.Per, q.Max, q.Every, q.Concurrent, q.MaxCostUSD)
	}
	equal(t, "agent's quotas", each(a.Quotas, quota), "tasks user 100 1h0m0s 0 $0; spend tenant 0 0s 0 $50")
	equal(t, "order's quotas", each(order.Quotas[:2], quota), "order/rate_limit tenant 10 1m0s 0 $0; order/concurrency agent 0 0s 4 $0")
	equal(t, "pay's quotas", each(pay.Quotas, quota), "pay/rate_limit user 3 1h0m0s 0 $0; pay/concurrency tenant 0 0s 1 $0; "+
		"daily-total user 999.5 24h0m0s 0 $0; calls task 5 0s 0 $0; in-flight tenant 0 0s 8 $0")
	equal(t, "sum", pay.Quotas[2].Sum.String(), "args.amount")
	equal(t, "shared quotas", pay.Quotas[3] == order.Quotas[2] && pay.Quotas[4] == customer.Quotas[0], true)
}

func TestToolCallsFollowAStatedMaxTurns(t *testing.T) {
	for policy, want := range map[string]int{"{}": 50, "{max_turns: 5}": 50, "{max_turns: 60}": 60, "{max_turns: 60, max_tool_calls: 9}": 9} {
		equal(t, policy, load(t, Bundle{Text: "name: a\nturn_policy: " + policy}).Limits.MaxToolCalls, want)
	}
}

func TestRiskDefaults(t *testing.T) {
	const approval = "requires_approval needs_approval if true"
	for keys, want := range map[string]string{
		"":                                 approval,
		"idempotent: true":                 approval,
		"risk: HIGH, read_only: yes":       approval,
		"risk: low, requires_approval: on": approval,
		"read_only: true":                  "",
		"risk: Medium":                     "",
		"requires_approval: False":         "",
		"requires_confirmation: 1 < 2":     "requires_confirmation needs_confirmation if 1 < 2",
	} {
		equal(t, keys, rulesOf(toolWith(t, keys)), want)
	}
}

func TestModelOverride(t *testing.T) {
	const text = `{name: a, model: {provider: openai, name: one, base_url: "http://host.test", api_key: "${K}", top_p: 1, price: {input: 1, output: 2}, max_output_tokens: 9}}`
	describe := func(b Bundle) string {
		a, err := Compile(b)
		if err != nil {
			return err.Error()
		}
		m := a.Model
		return fmt.Sprint([]any{m.Provider, m.Name, m.BaseURL, m.APIKey, len(m.Params), m.Price != nil, m.MaxOutputTokens})
	}
	for _, c := range []struct{ text, model, want string }{
		{text, "openai/one", "[openai one http://host.test ${K} 1 true 9]"},
		{text, "OpenAI/org/two", "[openai org/two http://host.test ${K} 1 false 9]"},
		{text, "anthropic/one", "[anthropic one   0 false 9]"},
		{"name: a", "openai/one", "[openai one   0 false 4096]"},
		{"{name: a, model: {top_p: 1}}", "openai/one", "[openai one   1 false 4096]"},
		{"{name: a, model: {provider: script, turns: [answer: a]}}", "openai/one", "[openai one   0 false 4096]"},
		{text, "script/x", "manifest:1: --model script/x: the script provider needs model.turns in the manifest"},
		{text, "gpt-5", "manifest:1: --model gpt-5: must be PROVIDER/NAME, where the provider is openai (any compatible server), anthropic or script"},
		{"{name: a, turn_policy: {max_cost_usd: 1}}", "openai/one", `manifest:1: --model openai/one: max_cost_usd cannot be enforced, because "one" has no built-in price; state price: {input, output} in USD per million tokens`},
	} {
		equal(t, c.model, describe(Bundle{Text: c.text, Model: c.model}), c.want)
	}
}

func TestPriceOf(t *testing.T) {
	for name, want := range map[string]*Price{
		"gpt-5":                      {1.25, 0.125, 1.25, 10},
		"gpt-5-mini-2025-08-07":      {0.25, 0.025, 0.25, 2},
		"gpt-4o-2024-05-13":          {5, 5, 5, 15},
		"claude-sonnet-4-5-20250929": {3, 0.3, 3.75, 15},
		"gpt-5-pro":                  nil,
		"":                           nil,
	} {
		equal(t, name, (&Model{Provider: OpenAI}).PriceOf(name), want)
	}
	equal(t, "stated", (&Model{Price: &Price{Input: 7}}).PriceOf("gpt-5"), &Price{Input: 7})
	equal(t, "script", (&Model{Provider: Script}).PriceOf("gpt-5"), &Price{})
}

func TestYAMLBecomesJSONExactly(t *testing.T) {
	a := load(t, Bundle{Text: `
name: a
model:
  provider: openai
  name: m
  v: [123456789012345678901234567890, 0.1000000000000000000001, 1e400, +.5, 1_000, 0x1F, 5., "7", !!str 8, yes, No, True, ~, 2026-01-02, 12:30, 1.2.3, {1: a}]`})
	equal(t, "JSON", string(a.Model.Params["v"]),
		`[123456789012345678901234567890,0.1000000000000000000001,1e400,0.5,1000,31,5,"7","8","yes","No",true,null,"2026-01-02","12:30","1.2.3",{"1":"a"}]`)
}

func TestDurations(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"90s": 90 * time.Second, "1h 30m": 90 * time.Minute, "1.5d": 36 * time.Hour, "2d3h": 51 * time.Hour,
		"": 0, "5": 0, "1d5": 0, "-1s": 0, "1d-1h": 0, "1w": 0, "3651d": 0, "999999999999d": 0,
	} {
		if got, ok := parseDuration(text); got != want || ok != (want != 0) {
			t.Errorf("%q gave %v, %v", text, got, ok)
		}
	}
}

func TestVersionIgnoresHowTheFileWasSaved(t *testing.T) {
	original := read(t, "testdata/refunds.yaml")
	windows := strings.ReplaceAll(original.Text, "\n", "\r\n")
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{"bom": "\ufeff" + original.Text, "crlf": windows, "utf16": wide} {
		path := filepath.Join(t.TempDir(), name)
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		equal(t, name, read(t, path).Version(), original.Version())
	}
	for _, other := range []Bundle{{Text: original.Text + "#"}, {Text: original.Text, Model: "openai/a"}} {
		equal(t, "another bundle has the same version", other.Version() == original.Version(), false)
	}
}

func TestNoRuleCanTakeAReasonCode(t *testing.T) {
	source, err := os.ReadFile("../event/codes.go")
	if err != nil {
		t.Fatal(err)
	}
	var codes []string
	for _, m := range regexp.MustCompile(`Code\w+ += "(.*?)"`).FindAllStringSubmatch(string(source), -1) {
		codes = append(codes, m[1])
	}
	equal(t, "reasonCodes in rule.go", slices.Sorted(slices.Values(reasonCodes)), slices.Sorted(slices.Values(codes)))
}

// Every value of a full manifest is swapped for one of each wrong kind.
func TestNoWrongValueCrashesTheLoader(t *testing.T) {
	var root yaml.Node
	if err := yaml.Unmarshal([]byte(read(t, "testdata/every-key.yaml").Text), &root); err != nil {
		t.Fatal(err)
	}
	null := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null"}
	wrong := []*yaml.Node{null, {Kind: yaml.ScalarNode, Value: "-1"}, {Kind: yaml.MappingNode}, {Kind: yaml.SequenceNode, Content: []*yaml.Node{null}}}
	var visit func(*yaml.Node)
	visit = func(parent *yaml.Node) {
		for i, child := range parent.Content {
			if parent.Kind == yaml.MappingNode && i%2 == 0 {
				continue
			}
			for _, parent.Content[i] = range wrong {
				text, err := yaml.Marshal(&root)
				if err != nil {
					t.Fatal(err)
				}
				if a, err := Compile(Bundle{Text: string(text)}); (a == nil) == (err == nil) {
					t.Errorf("line %d gave %v and %v", child.Line, a, err)
				}
			}
			parent.Content[i] = child
			visit(child)
		}
	}
	visit(&root)
}
