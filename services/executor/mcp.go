package executor

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/manifest"
	"github.com/rein-harness/rein/internal/mcpclient"
	"github.com/rein-harness/rein/internal/task"
)

// serverIdle is how long an MCP server outlives its last call.
const serverIdle = 10 * time.Minute

type servers struct{ *mcpclient.Pool }

func newServers(log *slog.Logger) *servers { return &servers{mcpclient.NewPool(log, serverIdle)} }
func (s *servers) close()                  { s.Close() }

// mcpTool calls a tool of an MCP server.
type mcpTool struct {
	servers *servers
	agent   *manifest.Agent
	tool    *manifest.Tool
	task    *task.Task
	action  *task.Action
}

func (m mcpTool) Call(ctx context.Context) Reply {
	who := m.task.Principal()
	meta := mcp.Meta{"rein/principal": map[string]any{"tenant": who.Tenant, "user": who.User, "roles": append([]string{}, who.Roles...)}}
	if key := m.action.Decision.IdempotencyKey; key != "" {
		meta["rein/idempotencyKey"] = key
	}
	r, server := m.servers.Call(ctx, m.tool.MCP, m.action.Sent(), meta), "the MCP server "+m.tool.MCP.Server.Name
	switch {
	case r.Changed != "":
		return Reply{Fate: Unsent, Denied: event.CodeToolChanged, Reason: fmt.Sprintf(
			"%s is held, because %s %s since %s was applied. It runs again once a person has reviewed that and applied the manifest again.",
			m.tool.Name, server, r.Changed, m.agent.Name)}
	case r.Fault == nil:
		return m.reply(r.Result)
	case r.Refused:
		transient := r.Status == http.StatusRequestTimeout || r.Status == http.StatusTooManyRequests
		return Reply{Fate: Refused, Transient: transient, Reason: fmt.Sprintf("The call was refused by %s (%s).", server, r.Fault)}
	case r.Sent:
		return Reply{Fate: Lost, Transient: true, Reason: fmt.Sprintf("No result came from %s (%s).", server, r.Fault)}
	}
	return Reply{Fate: Unsent, Transient: true, Pause: r.Fault.Pause, Reason: fmt.Sprintf("The call was not sent: %s could not be reached (%s).", server, r.Fault)}
}

func (m mcpTool) reply(r *mcp.CallToolResult) Reply {
	if r.NeedsInput() || r.InputRequests != nil || r.RequestState != "" {
		return Reply{Fate: Lost, Reason: "The tool stopped part way to ask for another round, and Rein sends a call only once."}
	}
	reply := Reply{Fate: Done}
	if r.IsError {
		reply = Reply{Fate: Refused, Reason: "The tool reported an error."}
	}
	if body := bodyOf(r); len(body) > maxResultBytes {
		reply.TooLarge, reply.Reason = true, fmt.Sprintf("The result is over the limit of %d MiB.", maxResultBytes>>20)
	} else {
		reply.Result = event.ResultOf(body, manifest.Concealer(m.tool.MCP.Server.Templates()...))
	}
	return reply
}

// bodyOf is a result's structured content, or else its text, or else {"content": BLOCKS}.
func bodyOf(r *mcp.CallToolResult) []byte {
	if r.StructuredContent != nil {
		return mcpclient.Encode(r.StructuredContent)
	}
	texts := make([]string, len(r.Content))
	for i, block := range r.Content {
		text, ok := block.(*mcp.TextContent)
		if !ok {
			return mcpclient.Encode(map[string]any{"content": r.Content})
		}
		texts[i] = text.Text
	}
	return []byte(strings.Join(texts, "\n"))
}
