package model

import (
	"bytes"
	"context"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"

	"github.com/rein-harness/rein/internal/event"
)

// chat speaks OpenAI's chat completions. The SDK sends the request, but the bodies are our own:
// its types drop the fields that other servers demand back, and round the numbers in a schema.
type chat struct {
	*endpoint
	service openai.ChatCompletionService
	schemas enforcement
	// completionTokens says which name the server knows the output limit by.
	completionTokens atomic.Bool
}

func newChat(at *endpoint) *chat {
	// Not openai.NewClient, which would add the environment's key, organization and project.
	options := []option.RequestOption{option.WithBaseURL(at.base.String()), option.WithHTTPClient(client), option.WithMaxRetries(0)}
	if at.key != "" {
		options = append(options, option.WithAPIKey(at.key))
	}
	for name, values := range at.base.Query() {
		options = append(options, option.WithQuery(name, values[0]))
	}
	c := &chat{endpoint: at, service: openai.NewChatCompletionService(options...), schemas: enforcement{subset: openAISubset}}
	c.completionTokens.Store(at.dialect.completionTokens)
	return c
}

type chatMessage struct {
	Role             string           `json:"role"`
	Content          string           `json:"content"`
	ToolCallID       string           `json:"tool_call_id,omitempty"`
	ToolCalls        []chatCall       `json:"tool_calls,omitempty"`
	ReasoningContent *string          `json:"reasoning_content,omitzero"`
	ReasoningDetails []map[string]any `json:"reasoning_details,omitempty"`
	ExtraContent     event.JSON       `json:"extra_content,omitzero"`
}

type chatCall struct {
	ID           string       `json:"id"`
	Type         string       `json:"type"`
	Function     chatFunction `json:"function"`
	ExtraContent event.JSON   `json:"extra_content,omitzero"`
}

type chatTool struct {
	Type     string       `json:"type"`
	Function chatFunction `json:"function"`
}

type chatFunction struct {
	Name        string     `json:"name"`
	Description string     `json:"description,omitempty"`
	Parameters  event.JSON `json:"parameters,omitzero"`
	Arguments   string     `json:"arguments,omitempty"`
}

func (c *chat) request(req *Request) ([]byte, error) {
	body := map[string]any{"model": c.name, "messages": c.messages(req)}
	if len(req.Tools) > 0 {
		tools := make([]chatTool, len(req.Tools))
		for i, t := range req.Tools {
			tools[i] = chatTool{"function", chatFunction{Name: t.Name, Description: t.Description, Parameters: inputOf(t)}}
		}
		body["tools"] = tools
	}
	if limit := c.outputLimit(req); limit > 0 && c.completionTokens.Load() {
		body[maxCompletionTokens] = limit
	} else if limit > 0 {
		body[maxTokens] = limit
	}
	if c.spec.Stream {
		body["stream"], body["stream_options"] = true, map[string]bool{"include_usage": true}
	}
	if c.schemas.wanted(c.endpoint, req.AnswerSchema) {
		body["response_format"] = map[string]any{"type": "json_schema", "json_schema": map[string]any{
			"name": "answer", "schema": req.AnswerSchema, "strict": openAISubset.holds(req.AnswerSchema),
		}}
	}
	return c.encode(body)
}

func (c *chat) messages(req *Request) []chatMessage {
	var out []chatMessage
	if system := instructions(req); system != "" {
		out = append(out, chatMessage{Role: "system", Content: system})
	}
	for _, m := range c.transcript(req) {
		if m.Turn == nil {
			out = append(out, chatMessage{Role: "user", Content: m.Text})
			continue
		}
		back := c.echoOf(&m)
		turn := chatMessage{
			Role: "assistant", Content: m.Text,
			ReasoningContent: back.ReasoningContent, ReasoningDetails: back.ReasoningDetails, ExtraContent: back.ExtraContent,
		}
		for i, call := range m.Calls {
			turn.ToolCalls = append(turn.ToolCalls, chatCall{
				ID: call.CallID, Type: "function", ExtraContent: back.Calls[i],
				Function: chatFunction{Name: call.Tool, Arguments: string(call.Args)},
			})
		}
		out = append(out, turn)
		for _, call := range m.Calls {
			out = append(out, chatMessage{Role: "tool", ToolCallID: call.CallID, Content: string(call.Outcome)})
		}
	}
	return out
}

func (c *chat) post(ctx context.Context, body []byte) (*http.Response, error) {
	var res *http.Response
	_, err := c.service.New(ctx, openai.ChatCompletionNewParams{},
		option.WithRequestBody("application/json", body), option.WithResponseBodyInto(&res))
	return res, err
}

func (c *chat) adapt(body []byte, refusal string) bool {
	// A proxy hides which server is behind it, until that server asks for the other name.
	if strings.Contains(refusal, maxCompletionTokens) {
		sentNew := bytes.Contains(body, []byte(`"`+maxCompletionTokens+`":`))
		if !sentNew && strings.Contains(refusal, maxTokens) {
			c.completionTokens.Store(true)
			return true
		}
	}
	return c.schemas.adapt(c.endpoint, body, refusal)
}

func (c *chat) reader(d *draft) reader { return &chatReader{draft: d} }
