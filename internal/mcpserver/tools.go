package mcpserver

import (
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/manifest"
)

// Tool is an item of tools/list. Unlike the SDK's, it keeps a schema's order and numbers when it is decoded.
type Tool struct {
	Name        string               `json:"name"`
	Description string               `json:"description"`
	Input       event.JSON           `json:"inputSchema"`
	Annotations *mcp.ToolAnnotations `json:"annotations"`
}

// Tools returns what an agent offers. The hints are the manifest's word, never an imported tool's own.
func Tools(agent *manifest.Agent) []Tool {
	tools := make([]Tool, len(agent.Offered))
	for i, t := range agent.Offered {
		tools[i] = Tool{t.Name, t.Description, t.Input.Raw, &mcp.ToolAnnotations{
			ReadOnlyHint: t.ReadOnly, DestructiveHint: new(!t.ReadOnly),
			// A command is idempotent only in that Rein applies one action once.
			IdempotentHint: t.ReadOnly || t.Idempotent && t.Builtin != manifest.RunCommand && t.Builtin != manifest.EditFile,
		}}
	}
	return tools
}
