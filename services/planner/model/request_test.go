package model

import (
	"fmt"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/manifest"
)

// bodyFor builds a request for a host without sending it.
func bodyFor(t *testing.T, provider, host string, req *Request, change ...func(*manifest.Model)) received {
	t.Helper()
	spec := &manifest.Model{Provider: provider, Name: "m", BaseURL: manifest.Template("https://" + host)}
	for _, c := range change {
		c(spec)
	}
	r, err := newRemote(spec, false)
	if err != nil {
		t.Fatal(err)
	}
	body, err := r.protocol.request(req)
	if err != nil {
		t.Fatal(err)
	}
	return received{body: body}
}

func called(ids ...string) Message {
	m := Message{Turn: &event.Turn{}}
	for i, id := range ids {
		m.Calls = append(m.Calls, Answered{Action: fmt.Sprint("act_", id, i), CallID: id, Tool: "f", Outcome: event.JSON(`{"status":"ok"}`)})
	}
	return m
}

// replayed is a reply as the planner gives it back.
func replayed(reply *Reply) Message {
	m := Message{Turn: &reply.Turn, Text: reply.Turn.Text}
	for _, c := range reply.Calls {
		m.Calls = append(m.Calls, Answered{Action: "act", CallID: c.ID, Tool: c.Tool, Args: c.Args, Outcome: event.JSON(`1`)})
	}
	return m
}

func TestAnyTranscriptBecomesLegal(t *testing.T) {
	flawed := called("a")
	flawed.Calls[0].Tool, flawed.Calls[0].Failed = "no such.tool", true
	req := ask(Message{Text: "one"}, Message{Text: "two"}, flawed, Message{Text: "three"}, Message{Turn: &event.Turn{}, Text: " "})

	equal(t, "openai", bodyFor(t, manifest.OpenAI, "host.test", req).field("messages"), `[{"role":"user","content":"one\n\ntwo"},`+
		`{"role":"assistant","content":"","tool_calls":[{"id":"a","type":"function","function":{"name":"no_such_tool","arguments":"{}"}}]},`+
		`{"role":"tool","content":"{\"status\":\"ok\"}","tool_call_id":"a"},{"role":"user","content":"three"},`+
		`{"role":"assistant","content":"(empty)"},{"role":"user","content":"Continue."}]`)
	equal(t, "anthropic", bodyFor(t, manifest.Anthropic, "host.test", req).field("messages"), `[{"role":"user","content":[{"type":"text","text":"one\n\ntwo"}]},`+
		`{"role":"assistant","content":[{"type":"tool_use","id":"a","name":"no_such_tool","input":{}}]},`+
		`{"role":"user","content":[{"type":"tool_result","tool_use_id":"a","content":"{\"status\":\"ok\"}","is_error":true},`+
		`{"type":"text","text":"three","cache_control":{"type":"ephemeral"}}]},{"role":"assistant","content":[{"type":"text","text":"(empty)"}]},`+
		`{"role":"user","content":[{"type":"text","text":"Continue.","cache_control":{"type":"ephemeral"}}]}]`)
	equal(t, "mistral, after a result", bodyFor(t, manifest.OpenAI, "api.mistral.ai", req).field("messages", 3, "role"), `"assistant"`)
	equal(t, "the caller's own messages", flawed.Calls[0].Tool, "no such.tool")
}

func TestCallIDsAreUniqueAndValidForTheHost(t *testing.T) {
	ids := []string{"KikbB849t", "KikbB849t", "", "", "functions.f:0", strings.Repeat("x", 46)}
	for _, c := range []struct {
		provider, host string
		kept           []int
	}{
		{manifest.OpenAI, "host.test", []int{0, 4, 5}},
		{manifest.OpenAI, "api.openai.com", []int{0, 4}},
		{manifest.OpenAI, "api.mistral.ai", []int{0}},
		{manifest.Anthropic, "host.test", []int{0, 5}},
	} {
		at := &endpoint{dialect: dialectOf(c.provider, c.host)}
		out := at.transcript(ask(Message{Text: "hello"}, called(ids...), called(ids...)))
		seen, kept := map[string]bool{}, []int{}
		for i, call := range append(out[1].Calls, out[2].Calls...) {
			if seen[call.CallID] || !at.dialect.callID.MatchString(call.CallID) {
				t.Errorf("%s would refuse %q", c.host, call.CallID)
			}
			seen[call.CallID] = true
			if call.CallID == ids[i%len(ids)] {
				kept = append(kept, i)
			}
		}
		equal(t, "ids kept for "+c.host, fmt.Sprint(kept), fmt.Sprint(c.kept))
	}
}

func TestALaterTurnKeepsThePrefix(t *testing.T) {
	history := []Message{{Text: "hello"}, called("", "a"), called("a", "")}
	for _, provider := range protocols {
		prompt := func(messages []Message) string {
			req := ask(messages...)
			req.Instructions, req.Tools = "Be brief.", []Tool{{Name: "f", Input: event.JSON(`{"properties":{"b":{},"a":{}}}`)}}
			body := bodyFor(t, provider, "host.test", req)
			text := body.field("tools") + body.field("system") + strings.TrimSuffix(body.field("messages"), "]")
			if provider == manifest.Anthropic {
				equal(t, "breakpoints", strings.Count(text, "cache_control"), 3)
				equal(t, "type of the input", body.field("tools", 0, "input_schema", "type"), `"object"`)
			}
			return strings.ReplaceAll(text, `,"cache_control":{"type":"ephemeral"}`, "")
		}
		if before, after := prompt(history[:2]), prompt(history); !strings.HasPrefix(after, before) {
			t.Errorf("%s\ndoes not begin with\n%s", after, before)
		}
	}
}

var thinkingStream = stream(
	`{"type":"content_block_start","index":0,"content_block":{"type":"thinking","thinking":""}}`,
	`{"type":"content_block_delta","index":0,"delta":{"thinking":"h"}}`,
	`{"type":"content_block_delta","index":0,"delta":{"thinking":"m"}}`,
	`{"type":"content_block_delta","index":0,"delta":{"signature":"SIGNED"}}`,
	`{"type":"content_block_start","index":1,"content_block":{"type":"text","text":"so"}}`,
	`{"type":"content_block_start","index":2,"content_block":{"type":"redacted_thinking","data":"SIGNED"}}`,
	`{"type":"content_block_start","index":3,"content_block":{"type":"tool_use","id":"a","name":"f","input":{}}}`,
	`{"type":"content_block_delta","index":3,"delta":{"partial_json":"{\"n\":1}"}}`,
	`{"type":"message_delta","delta":{"stop_reason":"tool_use"}}`)

func TestAnEchoGoesBackOnlyToItsOwnModel(t *testing.T) {
	for provider, c := range map[string]struct{ body, want string }{
		manifest.Anthropic: {thinkingStream, `{"role":"assistant","content":[{"type":"thinking","thinking":"hm","signature":"SIGNED"},` +
			`{"type":"text","text":"so"},{"type":"redacted_thinking","data":"SIGNED"},{"type":"tool_use","id":"a","name":"f","input":{"n":1}}]}`},
		manifest.OpenAI: {stream(
			chunk(`"reasoning":"not wanted","reasoning_content":"SIG","reasoning_details":[{"type":"reasoning.text","index":0,"text":"h"}]`),
			chunk(`"reasoning_content":"NED","reasoning_details":[{"type":"reasoning.text","index":0,"text":"m","signature":"SIGNED"}]`),
			chunk(`"reasoning_details":[{"type":"reasoning.encrypted","data":"SIGNED"}]`),
			piece(`"id":"a","function":{"name":"f"},"extra_content":{"google":"SIGNED"}`), finished("tool_calls"),
		), `{"role":"assistant","content":"","tool_calls":[{"id":"a","type":"function","function":{"name":"f","arguments":"{}"},"extra_content":{"google":"SIGNED"}}],` +
			`"reasoning_content":"SIGNED","reasoning_details":[{"index":0,"signature":"SIGNED","text":"hm","type":"reasoning.text"},{"data":"SIGNED","type":"reasoning.encrypted"}]}`},
	} {
		s := serve(t, canned{body: c.body})
		m := s.model(s.spec(provider))
		next := ask(Message{Text: "hello"}, replayed(mustTurn(t, m, ask())))
		mustTurn(t, m, next)
		equal(t, "the turn, sent back", s.last().field("messages", 1), c.want)
		for _, other := range protocols {
			if body := bodyFor(t, other, "127.0.0.1", next).body; strings.Contains(string(body), "SIGNED") {
				t.Errorf("another model got %s", body)
			}
		}
		equal(t, "echo of a plain turn", string(replyTo(t, provider, answer(provider).body).Turn.Echo), "")
	}
}

func TestHostsThatDemandAnEchoGetOneForAForeignTurn(t *testing.T) {
	req := ask(Message{Text: "hello"}, called("a"))
	equal(t, "deepseek", bodyFor(t, manifest.OpenAI, "api.deepseek.com", req).field("messages", 1, "reasoning_content"), `""`)
	contains(t, bodyFor(t, manifest.OpenAI, "generativelanguage.googleapis.com", req).field("messages", 1, "tool_calls", 0), "thought_signature")
}

func params(text string) func(*manifest.Model) {
	return func(m *manifest.Model) {
		if err := json.Unmarshal([]byte(text), &m.Params); err != nil {
			panic(err)
		}
	}
}

func TestParamsPassThroughButLiftNoLimit(t *testing.T) {
	req := ask()
	req.MaxOutputTokens = 100
	body := bodyFor(t, manifest.OpenAI, "host.test", req,
		params(`{"temperature":0.10,"a.b":{"c":1},"model":"other","max_tokens":900}`),
		func(m *manifest.Model) { m.Stream, m.MaxOutputTokens = true, 500 })
	equal(t, "body", string(body.body),
		`{"a.b":{"c":1},"max_tokens":100,"messages":[{"role":"user","content":"hello"}],"model":"m",`+
			`"stream":true,"stream_options":{"include_usage":true},"temperature":0.10}`)
}

func TestTheOutputLimitHasTheNameThatTheServerKnows(t *testing.T) {
	req := ask()
	req.MaxOutputTokens = 100
	equal(t, "openai", bodyFor(t, manifest.OpenAI, "api.openai.com", req).field(maxCompletionTokens), "100")
	equal(t, "anthropic, with none stated", bodyFor(t, manifest.Anthropic, "host.test", ask()).field(maxTokens), "4096")

	s := serve(t, canned{status: 400, body: `{"error":{"message":"'max_tokens' is not supported. Use 'max_completion_tokens'."}}`}, answer(manifest.OpenAI))
	m := s.model(s.spec(manifest.OpenAI))
	mustTurn(t, m, req)
	mustTurn(t, m, req)
	var sent []string
	for _, r := range s.seen() {
		sent = append(sent, r.field(maxTokens)+"/"+r.field(maxCompletionTokens))
	}
	equal(t, "behind a proxy", fmt.Sprint(sent), "[100/ /100 /100]")
}

const closedSchema = `{"type":"object","additionalProperties":false,"required":["a"],"properties":{"a":{"type":"string"}}}`

func TestAnAnswersSchemaIsEnforcedWhereItCanBe(t *testing.T) {
	optional := strings.Replace(closedSchema, `["a"]`, `[]`, 1)
	bounded := strings.Replace(closedSchema, `"string"`, `"number","minimum":1`, 1)
	for _, c := range []struct {
		provider, host, schema string
		stated                 *bool
		enforced               bool
	}{
		{manifest.OpenAI, "api.openai.com", closedSchema, nil, true},
		{manifest.OpenAI, "api.openai.com", bounded, nil, true},
		{manifest.OpenAI, "api.openai.com", optional, nil, false},
		{manifest.OpenAI, "api.openai.com", `{"type":"object"}`, nil, false},
		{manifest.OpenAI, "api.openai.com", `{"type":"string"}`, nil, false},
		{manifest.OpenAI, "api.openai.com", closedSchema, new(false), false},
		{manifest.OpenAI, "host.test", closedSchema, nil, false},
		{manifest.OpenAI, "host.test", optional, new(true), true},
		{manifest.Anthropic, "api.anthropic.com", optional, nil, true},
		{manifest.Anthropic, "api.anthropic.com", bounded, nil, false},
	} {
		req := ask()
		req.AnswerSchema = event.JSON(c.schema)
		body := bodyFor(t, c.provider, c.host, req, params(`{"output_config":{"effort":"low"}}`), func(m *manifest.Model) { m.StructuredOutput = c.stated })
		sent := body.field("response_format", "json_schema", "schema") + body.field("output_config", "format", "schema")
		equal(t, c.host+" "+c.schema, sent == c.schema, c.enforced)
		equal(t, "effort", body.field("output_config", "effort"), `"low"`)
		contains(t, body.field("messages", 0)+body.field("system"), strings.Trim(string(event.Text(c.schema)), `"`))
	}
}

func TestAModelTooOldForStructuredOutputIsAskedWithout(t *testing.T) {
	for _, provider := range protocols {
		s := serve(t, canned{status: 400, body: `{"error":{"message":"This model does not support output format json_schema."}}`}, answer(provider))
		r, err := newRemote(s.spec(provider), false)
		if err != nil {
			t.Fatal(err)
		}
		r.dialect.enforcesSchemas = true
		req := ask()
		req.AnswerSchema = event.JSON(closedSchema)
		mustTurn(t, r, req)
		contains(t, string(s.seen()[0].body), "json_schema")
		equal(t, "format of the second request", s.last().field("response_format")+s.last().field("output_config"), "")
	}
}
