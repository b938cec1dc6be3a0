package mcpserver

import (
	"bytes"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/task"
)

// telling is what Rein's own model would be told, and the names by which a program or a person can follow it up.
type telling struct {
	task.Telling
	ID       string `json:"id,omitempty"`
	Rule     string `json:"rule,omitempty"`
	Approval *hold  `json:"approval,omitzero"`
}

// hold leaves out what the person sees, such as injected arguments.
type hold struct {
	ID    string `json:"id"`
	Level string `json:"level"`
}

func told(o *task.Outcome) *mcp.CallToolResult {
	t := telling{Telling: o.Telling, ID: o.ID, Rule: o.Rule}
	if o.Approval != nil {
		t.Approval = &hold{o.Approval.ID, o.Approval.Level}
	}
	if o.Status == task.StatusRunning {
		t.Reason = "This is still under way, and Rein stopped waiting for it. It may yet take effect."
	}
	blocks := media(t.Result)
	if blocks != nil {
		t.Result = nil
	}
	result := t.result(blocks)
	result.IsError = !o.Succeeded()
	return result
}

// troubled tells of a call that got no outcome. As an error of the protocol, it would end most agents' runs.
func troubled(err error) *mcp.CallToolResult {
	problem := api.ProblemOf(err)
	t := telling{Telling: task.Telling{Status: event.Denied, Reason: problem.Detail, Retryable: new(api.Busy.Has(err))}, Rule: problem.Code}
	if !api.Lasting(err) {
		t.Status, t.Reason = event.Unknown, "It is not known whether this ran: "+err.Error()
	}
	result := t.result(nil)
	result.IsError = true
	return result
}

// result has the JSON as text and as structured content. With media it has only text, since some clients show nothing else beside structured content.
func (t telling) result(blocks []mcp.Content) *mcp.CallToolResult {
	encoded, _ := event.Marshal(t) // its JSON parts were valid when they entered the log
	result := &mcp.CallToolResult{Content: append([]mcp.Content{&mcp.TextContent{Text: string(encoded)}}, blocks...)}
	if blocks == nil {
		result.StructuredContent = encoded
	}
	return result
}

// media returns the blocks of an imported tool's result if there is a picture, a sound or a file among them,
// so that these reach the agent as what they are.
func media(result event.JSON) []mcp.Content {
	var members map[string]event.JSON
	var decoded mcp.CallToolResult
	if !bytes.HasPrefix(result, []byte(`{"content":[`)) || json.Unmarshal(result, &members) != nil || len(members) > 1 || decoded.UnmarshalJSON(result) != nil {
		return nil
	}
	var blocks []mcp.Content
	for _, block := range decoded.Content {
		switch block.(type) {
		case *mcp.TextContent:
		case *mcp.ImageContent, *mcp.AudioContent, *mcp.EmbeddedResource:
			blocks = decoded.Content
		default: // a client of an older revision could not read the result at all
			return nil
		}
	}
	return blocks
}
