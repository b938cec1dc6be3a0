package gateway

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"net/http"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/mcpserver"
	"github.com/rein-harness/rein/internal/task"
)

// conversationHeader names the conversation of an MCP client's calls, as ?conversation= does.
const conversationHeader = "Rein-Conversation"

// callWait is as long as a tool's timeout can be.
const callWait = time.Hour

func (g *Gateway) routeMCP(mux *http.ServeMux) {
	server := mcpserver.New()
	// The SDK refuses a request that reaches a loopback address under another Host, as one from a rebound name does.
	transport := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true})
	serve := g.serve(func(ctx context.Context, r request) error {
		d, err := g.desk(ctx, r)
		if err != nil {
			return err
		}
		body, err := r.body(api.MaxBodyBytes)
		if err != nil {
			return err
		}
		if err := g.admitBatch(r.who, body); err != nil {
			return err
		}
		inner := r.Clone(mcpserver.At(ctx, d))
		inner.Body = io.NopCloser(bytes.NewReader(body))
		inner.Header.Set("Accept", "application/json, text/event-stream") // the answer is always JSON, so nobody need accept both
		transport.ServeHTTP(r.w, inner)
		return nil
	})
	origins := http.NewCrossOriginProtection()
	front := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if origins.Check(r) != nil {
			refuse(w, api.Forbidden.Errorf("a page of another origin may not use this"))
			return
		}
		// A client that takes only an address sends the password in it this way.
		if _, token, ok := r.BasicAuth(); ok {
			r.Header.Set("Authorization", "Bearer "+token)
		}
		serve.ServeHTTP(w, r)
	})
	mux.Handle("/mcp/{agent}", front)
	mux.Handle("/mcp/{agent}/{$}", front)
}

// admitBatch counts each message of a batch, which older revisions allow, as a request.
func (g *Gateway) admitBatch(who api.Caller, body event.JSON) error {
	const maxBatch = 100
	var batch []event.JSON
	if body.Kind() != '[' {
		return nil
	}
	err := api.Decode(body, &batch)
	if len(batch) > maxBatch {
		return api.TooLarge.Errorf("a batch may have %d messages", maxBatch)
	}
	for i := 1; i < len(batch) && err == nil; i++ {
		err = g.limit(who)
	}
	return err
}

// desk is one request's way to an agent.
type desk struct {
	g                   *Gateway
	who                 api.Caller
	agent, conversation string
	version             string
	// request ends when the client leaves or its token is revoked. The SDK's own context outlives it.
	request context.Context
}

func (g *Gateway) desk(ctx context.Context, r request) (*desk, error) {
	if !r.who.Has(api.RoleAgent) {
		return nil, api.Forbidden.Errorf("this needs a token with the role %s: `rein token create --role %[1]s` makes one", api.RoleAgent)
	}
	agent := r.PathValue("agent")
	applied, err := g.agents.Resolve(ctx, r.who, agent)
	if err != nil {
		return nil, err
	}
	conversation := cmp.Or(r.Header.Get(conversationHeader), r.URL.Query().Get("conversation"), mcpserver.Conversation(agent))
	return &desk{g, r.who, agent, conversation, applied.Version, ctx}, api.CheckName("conversation", conversation)
}

func (d *desk) Tools(context.Context) ([]mcpserver.Tool, error) {
	agent, err := d.g.agents.Agent(d.request, d.version)
	if err != nil {
		return nil, err
	}
	return mcpserver.Tools(agent), nil
}

func (d *desk) Act(_ context.Context, tool string, args event.JSON) (*task.Outcome, error) {
	return d.g.act(d.request, d.who, &api.Act{Agent: d.agent, Tool: tool, Args: args, Conversation: d.conversation}, callWait)
}
