package model

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/go-json-experiment/json"

	"github.com/rein-harness/rein/internal/event"
)

// defaultOutputLimit serves where nothing states a limit, because Anthropic requires one.
const defaultOutputLimit = 4096

// messages speaks Anthropic's Messages API.
type messages struct {
	*endpoint
	client  anthropic.Client
	schemas enforcement
}

func newMessages(at *endpoint) *messages {
	// The SDK adds /v1, which those who know the other protocol will have written too.
	base := *at.base
	base.Path, base.RawPath = strings.TrimSuffix(strings.TrimSuffix(base.Path, "/"), "/v1"), ""
	options := []option.RequestOption{
		option.WithoutEnvironmentDefaults(), option.WithoutOpenTelemetry(),
		option.WithBaseURL(base.String()), option.WithHTTPClient(client), option.WithMaxRetries(0),
	}
	if at.key != "" {
		options = append(options, option.WithAPIKey(at.key))
	}
	for name, values := range base.Query() {
		options = append(options, option.WithQuery(name, values[0]))
	}
	return &messages{endpoint: at, client: anthropic.NewClient(options...), schemas: enforcement{subset: anthropicSubset}}
}

type blockMessage struct {
	Role    string  `json:"role"`
	Content []block `json:"content"`
}

// block is any block of a request, or a tool.
type block struct {
	Type string `json:"type,omitempty"`
	Text string `json:"text,omitempty"`

	ID          string     `json:"id,omitempty"`
	Name        string     `json:"name,omitempty"`
	Input       event.JSON `json:"input,omitzero"`
	Description string     `json:"description,omitempty"`
	InputSchema event.JSON `json:"input_schema,omitzero"`

	ToolUseID string `json:"tool_use_id,omitempty"`
	Content   string `json:"content,omitempty"`
	IsError   bool   `json:"is_error,omitzero"`

	Thinking  *string `json:"thinking,omitzero"`
	Signature string  `json:"signature,omitempty"`
	Data      string  `json:"data,omitempty"`

	CacheControl event.JSON `json:"cache_control,omitzero"`
}

// cacheUpTo puts a cache breakpoint after the last block. A request may have four.
func cacheUpTo(blocks []block) []block {
	blocks[len(blocks)-1].CacheControl = event.JSON(`{"type":"ephemeral"}`)
	return blocks
}

func (m *messages) request(req *Request) ([]byte, error) {
	body := map[string]any{"model": m.name, maxTokens: cmp.Or(m.outputLimit(req), defaultOutputLimit), "messages": m.turns(req)}
	var tools []block
	for _, t := range req.Tools {
		tools = append(tools, block{Name: t.Name, Description: t.Description, InputSchema: objectSchema(inputOf(t))})
	}
	if tools != nil {
		body["tools"] = tools
	}
	// Tools come before the instructions in the prompt, so one breakpoint covers what all tasks share.
	if system := instructions(req); system != "" {
		body["system"] = cacheUpTo([]block{{Type: "text", Text: system}})
	} else if tools != nil {
		cacheUpTo(tools)
	}
	if m.spec.Stream {
		body["stream"] = true
	}
	if m.schemas.wanted(m.endpoint, req.AnswerSchema) {
		body["output_config"] = map[string]any{"format": map[string]any{"type": "json_schema", "schema": req.AnswerSchema}}
	}
	return m.encode(body)
}

// objectSchema states the type that Anthropic requires and JSON Schema lets a manifest leave out.
func objectSchema(schema event.JSON) event.JSON {
	var fields map[string]event.JSON
	if json.Unmarshal(schema, &fields) != nil || fields["type"] != nil {
		return schema
	}
	typed := map[string]event.JSON{"type": event.Text("object")}
	maps.Copy(typed, fields)
	encoded, _ := event.Marshal(typed) // its parts were just decoded
	return encoded
}

func (m *messages) turns(req *Request) []blockMessage {
	var out []blockMessage
	user := func(b block) {
		if len(out) == 0 || out[len(out)-1].Role != "user" {
			out = append(out, blockMessage{Role: "user"})
		}
		last := &out[len(out)-1]
		last.Content = append(last.Content, b)
	}
	for _, message := range m.transcript(req) {
		if message.Turn == nil {
			user(block{Type: "text", Text: message.Text})
			continue
		}
		out = append(out, blockMessage{Role: "assistant", Content: assistantBlocks(&message, m.echoOf(&message).Thoughts)})
		for _, call := range message.Calls {
			user(block{Type: "tool_result", ToolUseID: call.CallID, Content: string(call.Outcome), IsError: call.Failed})
		}
	}
	// The last breakpoint writes the cache. The one before reads what the previous turn wrote,
	// which the server would not look back for past 20 blocks.
	for _, i := range []int{len(out) - 1, len(out) - 3} {
		if i >= 0 {
			cacheUpTo(out[i].Content)
		}
	}
	return out
}

// assistantBlocks puts each thought back where it stood, since the server checks their order.
func assistantBlocks(m *Message, thoughts []thought) []block {
	var blocks []block
	var text, calls int
	upTo := func(textEnd, callsEnd int) {
		if textEnd = min(textEnd, len(m.Text)); textEnd > text && strings.TrimSpace(m.Text[text:textEnd]) != "" {
			blocks = append(blocks, block{Type: "text", Text: m.Text[text:textEnd]})
			text = textEnd
		}
		for ; calls < min(callsEnd, len(m.Calls)); calls++ {
			call := m.Calls[calls]
			blocks = append(blocks, block{Type: "tool_use", ID: call.CallID, Name: call.Tool, Input: call.Args})
		}
	}
	for _, t := range thoughts {
		upTo(t.AfterText, t.AfterCalls)
		if t.Redacted != "" {
			blocks = append(blocks, block{Type: "redacted_thinking", Data: t.Redacted})
		} else {
			blocks = append(blocks, block{Type: "thinking", Thinking: &t.Thinking, Signature: t.Signature})
		}
	}
	upTo(len(m.Text), len(m.Calls))
	// A message may not end in a thought.
	for i, b := range slices.Backward(blocks) {
		if b.Type == "text" || b.Type == "tool_use" {
			return blocks[:i+1]
		}
	}
	return blocks
}

func (m *messages) post(ctx context.Context, body []byte) (*http.Response, error) {
	var res *http.Response
	err := m.client.Post(ctx, "v1/messages", nil, &res, option.WithRequestBody("application/json", body))
	return res, err
}

func (m *messages) adapt(body []byte, refusal string) bool {
	return m.schemas.adapt(m.endpoint, body, refusal)
}

func (m *messages) reader(d *draft) reader { return &blockReader{draft: d, open: map[int]*openBlock{}} }
