// Package mcpserver offers an agent's tools to outside agents over MCP. It decides nothing: each call is one outside action.
package mcpserver

import (
	"context"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/task"
)

const instructions = `Rein checks every call of these tools against a policy, and answers with JSON that has a "status". ` +
	`"ok": it was done. "duplicate": it was done before. "denied" and "failed": it was not done, and "reason" says why. ` +
	`"unknown": it may have been done. "waiting": it has not run, since a person must decide, and the same call again collects its outcome. ` +
	`Say that something was done only if its status says so.`

// Desk is one agent, as one caller sees it in one conversation.
type Desk interface {
	Tools(context.Context) ([]Tool, error)
	// Act returns once the action has an outcome or is held. A call that is made again while it runs would be another action.
	Act(ctx context.Context, tool string, args event.JSON) (*task.Outcome, error)
}

type deskKey struct{}

// At returns a context in which a server's requests go to desk.
func At(ctx context.Context, desk Desk) context.Context {
	return context.WithValue(ctx, deskKey{}, desk)
}

// Conversation is the one that an agent's calls belong to if the caller names none.
// It never changes, so connecting again resets no budget.
func Conversation(agent string) string { return "mcp:" + agent }

// New returns a server for any transport and any number of desks. It must be connected in a context from At.
func New() *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "rein", Version: "1"}, &mcp.ServerOptions{
		Instructions: instructions, Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}},
	})
	// No tool is registered with the SDK, which would itself refuse a call of any other and so keep that from the trail.
	server.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
			desk := ctx.Value(deskKey{}).(Desk)
			switch req := req.(type) {
			case *mcp.ListToolsRequest:
				return list(ctx, desk, req.Params)
			case *mcp.CallToolRequest:
				return call(ctx, desk, req.Params)
			}
			if feature, _, _ := strings.Cut(method, "/"); feature == "prompts" || feature == "resources" { // the SDK would answer as if it had them
				return nil, &jsonrpc.Error{Code: jsonrpc.CodeMethodNotFound, Message: "Rein offers only tools"}
			}
			return next(ctx, method, req)
		}
	})
	return server
}

func list(ctx context.Context, desk Desk, params *mcp.ListToolsParams) (mcp.Result, error) {
	if params != nil && params.Cursor != "" {
		return nil, protocolError(api.Invalid.Errorf("the list has one page, so there is no cursor"))
	}
	tools, err := desk.Tools(ctx)
	if err != nil {
		return nil, protocolError(err)
	}
	result := &mcp.ListToolsResult{Tools: make([]*mcp.Tool, len(tools)), Cacheable: mcp.Cacheable{CacheScope: "private"}}
	for i, t := range tools {
		result.Tools[i] = &mcp.Tool{Name: t.Name, Description: t.Description, InputSchema: t.Input, Annotations: t.Annotations}
	}
	return result, nil
}

func call(ctx context.Context, desk Desk, params *mcp.CallToolParamsRaw) (mcp.Result, error) {
	args := event.JSON(params.Arguments)
	if len(args) == 0 || args.Kind() == 'n' {
		args = event.JSON("{}")
	}
	if !args.IsValid() {
		return nil, protocolError(api.Invalid.Errorf("arguments must be UTF-8, with no repeated key"))
	}
	outcome, err := desk.Act(ctx, params.Name, args)
	if api.Invalid.Has(err) {
		return nil, protocolError(err)
	}
	if err != nil {
		return troubled(err), nil
	}
	return told(outcome), nil
}

func protocolError(err error) error {
	answer := &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: api.ProblemOf(err).Detail}
	if api.Invalid.Has(err) {
		answer.Code = jsonrpc.CodeInvalidParams
	}
	return answer
}
