package model

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rein-harness/rein/internal/event"
)

// chatReply is a whole completion, or one chunk of a stream.
type chatReply struct {
	Model   string     `json:"model"`
	Object  string     `json:"object"`
	Error   event.JSON `json:"error"`
	Choices []struct {
		Index        int        `json:"index"`
		Message      *chatDelta `json:"message"`
		Delta        *chatDelta `json:"delta"`
		FinishReason string     `json:"finish_reason"`
		Error        event.JSON `json:"error"`
	} `json:"choices"`
	Usage *chatUsage `json:"usage"`
	// Timings is where llama.cpp reports its cache.
	Timings struct {
		Cached float64 `json:"cache_n"`
	} `json:"timings"`
}

type chatDelta struct {
	Content          any              `json:"content"`
	Refusal          string           `json:"refusal"`
	Reasoning        event.JSON       `json:"reasoning"`
	ReasoningContent *string          `json:"reasoning_content"`
	ReasoningDetails []map[string]any `json:"reasoning_details"`
	ExtraContent     event.JSON       `json:"extra_content"`
	ToolCalls        []callDelta      `json:"tool_calls"`
}

type callDelta struct {
	Index    *int `json:"index"`
	ID       any  `json:"id"`
	Function struct {
		Name      string     `json:"name"`
		Arguments event.JSON `json:"arguments"`
	} `json:"function"`
	ExtraContent event.JSON `json:"extra_content"`
}

type chatUsage struct {
	Prompt     float64 `json:"prompt_tokens"`
	Completion float64 `json:"completion_tokens"`
	Total      float64 `json:"total_tokens"`
	Details    struct {
		Cached     float64 `json:"cached_tokens"`
		CacheWrite float64 `json:"cache_write_tokens"`
	} `json:"prompt_tokens_details"`
	DeepSeekCached float64 `json:"prompt_cache_hit_tokens"`
	MistralCached  float64 `json:"num_cached_tokens"`
}

// tokens takes the cache's share out of the prompt, which includes it in this protocol.
func (u *chatUsage) tokens(alsoCached float64) tokens {
	prompt := count(u.Prompt)
	t := tokens{cached: min(prompt, count(max(u.Details.Cached, u.DeepSeekCached, u.MistralCached, alsoCached)))}
	t.cacheWrite = min(prompt-t.cached, count(u.Details.CacheWrite))
	t.input = prompt - t.cached - t.cacheWrite
	// Gemini and xAI bill reasoning, but count it only in the total.
	t.output = max(count(u.Completion), count(u.Total)-prompt)
	return t
}

type chatReader struct {
	*draft
	reasoning *strings.Builder
	details   []map[string]any
}

func (r *chatReader) read(data []byte) error {
	var reply chatReply
	if err := decode(data, &reply); err != nil {
		return err
	}
	r.model = cmp.Or(reply.Model, r.model)
	if reply.Usage != nil {
		r.tokens = cmp.Or(reply.Usage.tokens(reply.Timings.Cached), r.tokens)
	}
	if isError(reply.Error) || reply.Object == "error" {
		return classify(0, data)
	}
	for _, choice := range reply.Choices {
		switch {
		case choice.Index != 0 && len(reply.Choices) > 1, choice.Index != 0 && choice.Delta != nil:
			continue // only the first of several choices counts
		case isError(choice.Error):
			return classify(0, choice.Error)
		case choice.Delta != nil:
			r.add(choice.Delta, true)
		case choice.Message != nil:
			r.add(choice.Message, false)
		}
		// Once cut off, a turn stays so, whatever a later chunk calls it.
		if !r.cutOff() {
			r.finish = cmp.Or(choice.FinishReason, r.finish)
		}
	}
	return nil
}

func isError(field event.JSON) bool {
	return len(field) > len(`""`) && (field.Kind() == '{' || field.Kind() == '"')
}

func (r *chatReader) add(delta *chatDelta, streamed bool) {
	r.begun = true
	r.write(textOf(delta.Content))
	r.write(delta.Refusal)
	if delta.Reasoning.Kind() == '"' {
		r.size += len(delta.Reasoning) - len(`""`)
	}
	if delta.ReasoningContent != nil {
		if r.reasoning == nil {
			r.reasoning = new(strings.Builder)
		}
		r.reasoning.WriteString(*delta.ReasoningContent)
		r.size += len(*delta.ReasoningContent)
	}
	for _, detail := range delta.ReasoningDetails {
		r.details = append(r.details, detail)
		r.size += len(textOf(detail["text"])) + len(textOf(detail["summary"])) + len(textOf(detail["data"]))
	}
	if delta.ExtraContent.Kind() == '{' {
		r.echo.ExtraContent = delta.ExtraContent
		r.size += len(delta.ExtraContent)
	}
	for _, piece := range delta.ToolCalls {
		var call *draftCall
		id, name := words(piece.ID), piece.Function.Name
		if streamed {
			call = r.continued(piece.Index, id, name)
		}
		if call == nil {
			call = r.open(piece.Index, id, name)
		}
		call.args.add(piece.Function.Arguments)
		if piece.ExtraContent.Kind() == '{' {
			call.signature = piece.ExtraContent
		}
		r.size += len(name) + len(piece.Function.Arguments) + len(piece.ExtraContent)
	}
}

// textOf reads content that is a string or a list of parts. Parts that hold reasoning are no answer.
func textOf(content any) string {
	switch c := content.(type) {
	case string:
		return c
	case []any:
		var text strings.Builder
		for _, part := range c {
			text.WriteString(textOf(part))
		}
		return text.String()
	case map[string]any:
		switch c["type"] {
		case "text", "output_text", nil:
			return textOf(c["text"])
		case "refusal":
			return textOf(c["refusal"])
		}
	}
	return ""
}

func (r *chatReader) open(index *int, id, name string) *draftCall {
	call := &draftCall{id: id, name: name}
	if index != nil {
		call.index = *index
	}
	r.calls = append(r.calls, call)
	return call
}

// continued finds the call that a streamed piece belongs to, or nil if the piece opens one.
// Neither index nor id can be trusted alone: servers leave them out, repeat them, or renew them in each piece.
func (r *chatReader) continued(index *int, id, name string) *draftCall {
	var call *draftCall
	for _, c := range slices.Backward(r.calls) {
		if index != nil && c.index != *index {
			continue
		}
		if id != "" && c.id == id {
			call = c
			break
		}
		call = cmp.Or(call, c)
	}
	switch {
	case call == nil:
		return nil
	case name == "" || call.name == "":
		call.id, call.name = cmp.Or(call.id, id), cmp.Or(call.name, name)
	case id != "" && call.id != "" && id != call.id:
		return nil
	case name != call.name && id == "" && call.id != "" && call.args.empty():
		call.name += name
	case name != call.name:
		return nil
	case call.args.complete():
		call = r.open(index, id, name)
		call.repeat = true
	}
	return call
}

func (r *chatReader) close() {
	r.calls = slices.DeleteFunc(r.calls, func(c *draftCall) bool { return c.repeat && c.args.empty() && !r.cutOff() })
	for i, call := range r.calls {
		if call.signature != nil {
			if r.echo.Calls == nil {
				r.echo.Calls = map[int]event.JSON{}
			}
			r.echo.Calls[i] = call.signature
		}
	}
	if r.reasoning != nil {
		r.echo.ReasoningContent = new(r.reasoning.String())
	}
	r.echo.ReasoningDetails = joinDetails(r.details)
}

// joinDetails puts the pieces of each reasoning block together again: its signature covers the whole.
func joinDetails(pieces []map[string]any) []map[string]any {
	var blocks []map[string]any
	var text strings.Builder
	for _, piece := range pieces {
		kind := words(piece["type"])
		field := strings.TrimPrefix(kind, "reasoning.")
		var block map[string]any
		if len(blocks) > 0 {
			block = blocks[len(blocks)-1]
		}
		sameBlock := words(block["type"]) == kind && words(block["index"]) == words(piece["index"]) && words(block["signature"]) == ""
		if !sameBlock || (field != "text" && field != "summary") {
			blocks = append(blocks, piece)
			text.Reset()
			text.WriteString(textOf(piece[field]))
			continue
		}
		text.WriteString(textOf(piece[field]))
		for name, value := range piece {
			if words(value) != "" {
				block[name] = value
			}
		}
		block[field] = text.String()
	}
	return blocks
}
