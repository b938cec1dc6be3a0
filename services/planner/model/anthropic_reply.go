package model

import (
	"cmp"

	"github.com/rein-harness/rein/internal/event"
)

// blockReply is a whole message, or one event of a stream.
type blockReply struct {
	Type       string       `json:"type"`
	Error      event.JSON   `json:"error"`
	Model      string       `json:"model"`
	Content    []blockDelta `json:"content"`
	StopReason string       `json:"stop_reason"`
	Usage      struct {
		Input      float64 `json:"input_tokens"`
		Cached     float64 `json:"cache_read_input_tokens"`
		CacheWrite float64 `json:"cache_creation_input_tokens"`
		Output     float64 `json:"output_tokens"`
	} `json:"usage"`

	Message *blockReply `json:"message"`
	Index   int         `json:"index"`
	Block   blockDelta  `json:"content_block"`
	Delta   blockDelta  `json:"delta"`
}

// blockDelta is a block, or a piece of one.
type blockDelta struct {
	Type        string     `json:"type"`
	Text        string     `json:"text"`
	ID          string     `json:"id"`
	Name        string     `json:"name"`
	Input       event.JSON `json:"input"`
	PartialJSON event.JSON `json:"partial_json"`
	Thinking    string     `json:"thinking"`
	Signature   string     `json:"signature"`
	Data        string     `json:"data"`
	StopReason  string     `json:"stop_reason"`
}

// openBlock is where the pieces of a block go. Text goes straight to the draft.
type openBlock struct {
	call     *draftCall
	thought  *thought
	thinking []byte
}

type blockReader struct {
	*draft
	open     map[int]*openBlock
	thoughts []*openBlock
}

func (r *blockReader) read(data []byte) error {
	var reply blockReply
	if err := decode(data, &reply); err != nil {
		return err
	}
	r.note(&reply)
	switch {
	case reply.Type == "error" || isError(reply.Error):
		return classify(0, data)
	case reply.Type == "content_block_start":
		r.start(reply.Index, &reply.Block)
	case reply.Type == "content_block_delta":
		into := r.open[reply.Index]
		if into == nil {
			return notProtocol()
		}
		r.add(into, &reply.Delta)
	case reply.Message != nil:
		r.note(reply.Message)
	}
	return nil
}

// note takes what a message or an event says of the whole turn. Its counts are running totals, and do not overlap.
func (r *blockReader) note(reply *blockReply) {
	r.model = cmp.Or(reply.Model, r.model)
	r.finish = cmp.Or(reply.StopReason, reply.Delta.StopReason, r.finish)
	r.tokens = tokens{
		input:      cmp.Or(count(reply.Usage.Input), r.tokens.input),
		cached:     cmp.Or(count(reply.Usage.Cached), r.tokens.cached),
		cacheWrite: cmp.Or(count(reply.Usage.CacheWrite), r.tokens.cacheWrite),
		output:     cmp.Or(count(reply.Usage.Output), r.tokens.output),
	}
	r.begun = r.begun || reply.Content != nil
	for i := range reply.Content {
		r.start(i, &reply.Content[i])
	}
}

func (r *blockReader) start(index int, b *blockDelta) {
	into := new(openBlock)
	switch b.Type {
	case "tool_use":
		into.call = &draftCall{id: b.ID, name: b.Name}
		r.calls = append(r.calls, into.call)
	case "thinking", "redacted_thinking":
		into.thought = &thought{AfterText: len(r.text), AfterCalls: len(r.calls), Redacted: b.Data}
		r.thoughts = append(r.thoughts, into)
	}
	r.open[index] = into
	r.add(into, b)
}

func (r *blockReader) add(into *openBlock, b *blockDelta) {
	switch {
	case into.call != nil:
		into.call.args.add(b.Input)
		into.call.args.add(b.PartialJSON)
		r.size += len(b.Name) + len(b.Input) + len(b.PartialJSON)
	case into.thought != nil:
		into.thinking = append(into.thinking, b.Thinking...)
		into.thought.Signature = cmp.Or(b.Signature, into.thought.Signature)
		r.size += len(b.Thinking) + len(b.Signature) + len(b.Data)
	default:
		r.write(b.Text)
	}
}

func (r *blockReader) close() {
	for _, b := range r.thoughts {
		// A thought that was cut off has no signature, and would be refused.
		if b.thought.Signature != "" || b.thought.Redacted != "" {
			b.thought.Thinking = string(b.thinking)
			r.echo.Thoughts = append(r.echo.Thoughts, *b.thought)
		}
	}
}
