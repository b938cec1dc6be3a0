package mcpclient

import (
	"context"
	"encoding/json" // the SDK's own, for RawMessage
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/manifest"
)

// Reply is what came of a call. It has one of Changed, Result and Fault.
type Reply struct {
	// Changed says how the server has departed from the pinned tool, which was then not called.
	Changed string
	Result  *mcp.CallToolResult
	Fault   *Fault
	// Sent is set unless the call surely did not reach the server.
	Sent bool
	// Refused says that the server turned the call down before it began, and Status how, if over HTTP.
	Refused bool
	Status  int
}

// flight follows one call through the SDK.
type flight struct {
	// onItsWay is called once the SDK has all that it needs to send the call.
	onItsWay func()
	tried    bool
	err      error
	// posted is taken by the HTTP request that carries the call. Others resume or cancel it.
	posted, sent atomic.Bool
	status       atomic.Int32
}

type flightKey struct{}

// flightOf returns the call that ctx belongs to, or nil.
func flightOf(ctx context.Context) *flight {
	f, _ := ctx.Value(flightKey{}).(*flight)
	return f
}

// once sends the call. The SDK would send it again to a tool whose headers have changed, and gets the first error instead.
func (f *flight) once(send func() (mcp.Result, error)) (result mcp.Result, _ error) {
	if !f.tried {
		f.tried = true
		f.onItsWay()
		result, f.err = send()
	}
	return result, f.err
}

// call lists the tools and then calls one, if it is still as it was pinned. A server need not announce a
// change, so only a list made after the call was asked for will do. Calls that wait together share one.
// It also keeps a write from being lost to a connection that was already dead.
func (s *session) call(ctx context.Context, pinned manifest.Listed, args event.JSON, meta mcp.Meta) Reply {
	asked := time.Now()
	select {
	case s.turn <- struct{}{}:
	case <-ctx.Done():
		return Reply{Fault: s.fault(ctx.Err())}
	}
	f := &flight{onItsWay: sync.OnceFunc(func() { <-s.turn })}
	defer f.onItsWay()
	if !s.listedAt.After(asked) {
		if err := s.list(ctx); err != nil {
			return Reply{Fault: s.fault(err)}
		}
	}
	if change := s.change(pinned); change != "" {
		return Reply{Changed: change}
	}
	result, err := s.CallTool(context.WithValue(ctx, flightKey{}, f), &mcp.CallToolParams{Meta: meta, Name: pinned.Name, Arguments: json.RawMessage(args)})
	if err == nil {
		return Reply{Result: result, Sent: true}
	}
	reply := Reply{Fault: s.fault(err), Sent: f.sent.Load(), Status: int(f.status.Load())}
	if answer := answerIn(err); answer != nil {
		reply.Refused = slices.Contains(refusals, answer.Code)
	}
	reply.Refused = reply.Refused || reply.Status/100 == 4
	return reply
}

// refusals are the errors that come before a tool runs. After any other, it may have done its work.
var refusals = []int64{
	jsonrpc.CodeParseError, jsonrpc.CodeInvalidRequest, jsonrpc.CodeMethodNotFound, jsonrpc.CodeInvalidParams,
	mcp.CodeHeaderMismatch, mcp.CodeMissingRequiredClientCapabilities, mcp.CodeUnsupportedProtocolVersion,
}

// answerIn returns the server's own error, if that is what err holds.
func answerIn(err error) *jsonrpc.Error {
	const rejectedByTransport = -32005 // the SDK makes this one itself
	if answer, ok := errors.AsType[*jsonrpc.Error](err); ok && answer.Code != rejectedByTransport {
		return answer
	}
	return nil
}

// Encode spells a part of a result as JSON. The SDK holds its numbers in a type that only its own encoder keeps exact.
func Encode(part any) []byte {
	encoded, _ := json.Marshal(part) // it was decoded from JSON
	return encoded
}
