// Package mcpclient talks to the MCP servers that tools come from. Start at Pool.Call.
package mcpclient

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/rein-harness/rein/internal/manifest"
)

const (
	// MaxMessageBytes bounds one message from a server. A result may hold its value twice, as text and as JSON.
	MaxMessageBytes = 64 << 20
	// startTimeout leaves time for a command that first downloads its server.
	startTimeout = 2 * time.Minute
	// An older server may leave server/discover unanswered, and the SDK then goes on to initialize.
	discoverTimeout = 10 * time.Second
	// lastHandshake is the newest revision that starts with initialize.
	lastHandshake = "2025-11-25"
)

// session is one connection to a server.
type session struct {
	*mcp.ClientSession
	// process is nil for a server that is reached over HTTP.
	process *process
	conceal *strings.Replacer

	// turn is held from listing the tools until the call is on its way, since the SDK forgets its
	// list while it makes the next, and takes a call's headers from it. It guards what follows.
	turn     chan struct{}
	tools    []manifest.Listed
	listedAt time.Time
}

func connect(ctx context.Context, server *manifest.Server) (*session, error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	s, err := dial(ctx, server, "")
	if err != nil && s.process != nil && ctx.Err() == nil {
		// Some older servers exit at any request that they do not know.
		s, err = dial(ctx, server, lastHandshake)
	}
	if err != nil {
		return nil, s.fault(err)
	}
	return s, nil
}

// dial returns a session even with an error, for what its process had to say.
func dial(ctx context.Context, server *manifest.Server, revision string) (s *session, err error) {
	s = &session{conceal: manifest.Concealer(server.Templates()...), turn: make(chan struct{}, 1)}
	var transport mcp.Transport
	if server.Command == nil {
		transport, err = overHTTP(server)
	} else if s.process, err = start(server); err == nil {
		transport = s.process
	}
	if err != nil {
		return s, err
	}
	// With no capabilities, a server can ask for no model, no person and no folder through Rein.
	client := mcp.NewClient(&mcp.Implementation{Name: "rein", Version: "1"}, &mcp.ClientOptions{
		Capabilities: &mcp.ClientCapabilities{}, MultiRoundTrip: &mcp.MultiRoundTripOptions{Disabled: true},
	})
	client.AddSendingMiddleware(restrain)
	if s.ClientSession, err = client.Connect(ctx, transport, &mcp.ClientSessionOptions{ProtocolVersion: revision}); err != nil && s.process != nil {
		_ = s.process.Close()
	}
	return s, err
}

// restrain keeps the SDK from waiting for ever, from trusting an old list, and from sending a call twice.
func restrain(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
		switch method {
		case "server/discover":
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, discoverTimeout)
			defer cancel()
		case "tools/call":
			return flightOf(ctx).once(func() (mcp.Result, error) { return next(ctx, method, req) })
		}
		result, err := next(ctx, method, req)
		if list, ok := result.(*mcp.ListToolsResult); ok && list != nil {
			list.TTLMs = 0
		}
		return result, err
	}
}

func (s *session) close() {
	if s.process != nil {
		_ = s.process.Close() // first, since the SDK waits for its requests
	}
	_ = s.Close()
}

// Fault is an error whose text holds neither a variable's value nor an address.
type Fault struct {
	Cause string
	// Stderr is the end of what a command wrote there. It is for operators, and not for models.
	Stderr string
	// Pause is how long it is until the server may be started again.
	Pause time.Duration
}

func (f *Fault) Error() string { return f.Cause }

func (s *session) fault(err error) *Fault {
	f := &Fault{Cause: s.conceal.Replace(cause(err))}
	if p := s.process; p != nil {
		if why := p.ended(); why != "" && !errors.Is(err, context.DeadlineExceeded) && answerIn(err) == nil {
			f.Cause = why
		}
		f.Stderr = p.stderr.end(s.conceal)
	}
	f.Cause = fmt.Sprintf("%.1000s", f.Cause)
	return f
}
