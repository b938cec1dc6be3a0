package executor

import (
	"cmp"
	"context"
	"math/rand/v2"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/wait"
)

// The sizes of a result.
const (
	maxResultBytes = 32 << 20
	// A result over inlineBytes is stored by reference, and the model gets previewBytes of it.
	inlineBytes  = 64 << 10
	previewBytes = 8 << 10
)

const maxPause = 10 * time.Second

// Backend carries out a tool's call. It makes one request, and never repeats it by itself.
type Backend interface {
	Call(ctx context.Context) Reply
}

// Journaled is a backend that keeps a record, on disk, of each action that has taken effect.
type Journaled interface {
	Backend
	// Recall returns the reply that an earlier attempt recorded, or nil.
	Recall() (*Reply, error)
	// Contained reports whether the record is the whole truth: what it lacks has had no effect.
	Contained() bool
}

// contained reports whether the call can be cut short, or made again, with no harm.
func (x *Attempt) contained() bool {
	j, ok := x.Backend.(Journaled)
	return ok && j.Contained()
}

// Fate is what is known of one request.
type Fate int

// The fates of a request.
const (
	// Unsent means that the request surely did not reach the backend.
	Unsent Fate = iota
	Done
	// Refused means that the backend answered that it did nothing.
	Refused
	// Lost means that the request may have reached the backend, and no clear answer came.
	Lost
)

// Reply is what came of one request.
type Reply struct {
	Fate   Fate
	Result event.JSON
	Reason string
	// Transient says that the same request may fare better, after Pause if that is set.
	Transient bool
	Pause     time.Duration
	TooLarge  bool
	// Denied is the reason code of a refusal by Rein's own guards, which only the executor could apply.
	Denied string
	// Changes, Notice and Blocked go into the outcome as they are.
	Changes         []event.Change
	Notice, Blocked string
}

func (x *Attempt) retries() int {
	if x.Tool.Retries >= 0 {
		return x.Tool.Retries
	}
	return x.Task.Limits.MaxRetries
}

// longest is the most time that send can take.
func (x *Attempt) longest() time.Duration {
	return time.Duration(x.retries()+1) * (x.Tool.Timeout + maxPause)
}

// send calls the backend, and again only where that is safe. ctx ends when the task is stopped:
// that cuts a read or a sandboxed command short, but a write that has been sent is waited for.
func (x *Attempt) send(ctx context.Context, maybeSent bool) (*event.Executed, error) {
	d, began := x.Action.Decision, x.Now()
	calls, harmless := ctx, d.Read || x.contained() && x.Action.Purpose != event.ForWorkspace
	if !harmless {
		calls = x.Owner.Owned()
	}
	var reply Reply
	attempts := 0
	for {
		call, cancel := context.WithTimeout(calls, x.Tool.Timeout)
		reply = x.Backend.Call(call)
		cancel()
		attempts++
		maybeSent = maybeSent || reply.Fate == Lost && !d.Read
		safe := reply.Fate == Unsent || d.Read || d.Idempotent
		if !reply.Transient || !safe || attempts > x.retries() || wait.For(ctx, min(cmp.Or(reply.Pause, jitter(100*time.Millisecond<<min(attempts-1, 7))), maxPause)) != nil || x.frozen() {
			break
		}
	}
	// A call that a handover cut short is the next owner's to make.
	if harmless && reply.Fate != Done && ctx.Err() != nil {
		if t := x.Owner.Current(x.Task.Key()); t == nil || t.Stop == nil {
			return nil, ctx.Err()
		}
	}
	outcome := x.judge(reply, maybeSent)
	// A built-in tool or a command has no one backend, and a call that was cut short says nothing of its own.
	remote := x.Tool.HTTP != nil || x.Tool.MCP != nil || x.Tool.Worker != ""
	outcome.Fault = remote && reply.Transient && (reply.Fate == Lost || reply.Fate == Unsent) && calls.Err() == nil
	elapsed := x.Now().Sub(began)
	outcome.Attempts, outcome.DurationMS = attempts, float64(elapsed.Microseconds())/1000
	toolSeconds.WithLabelValues(string(outcome.Status)).Observe(elapsed.Seconds())
	return outcome, x.attach(outcome, reply)
}

// advice is what a tool may say of its own outcome, at the top of its result.
type advice struct {
	Status     any `json:"status"`
	Retryable  any `json:"retryable"`
	NextAction any `json:"next_action"`
}

func (x *Attempt) judge(reply Reply, maybeSent bool) *event.Executed {
	var says advice
	if reply.Result.Kind() == '{' && len(reply.Result) <= inlineBytes && (reply.Fate != Done || !x.Action.Decision.Read) {
		_ = json.Unmarshal(reply.Result, &says) // any object fits
	}
	out := &event.Executed{Status: event.Failed, Reason: reply.Reason, Retryable: reply.Transient}
	switch read := x.Action.Decision.Read; {
	case !read && says.Status == string(event.Unknown):
		out = x.lost("The tool says so itself.", x.senderStopped() || !maybeSent)
	case reply.Fate == Done && reply.TooLarge && read:
		out.Code = event.CodeTooLarge
	case reply.Fate == Done:
		out.Status = event.OK
	case maybeSent:
		// With started in the log, only this owner has sent a write that is not idempotent.
		out = x.lost(reply.Reason, x.senderStopped() || !x.Action.Decision.Idempotent)
	case reply.Denied != "":
		out.Status, out.Code = event.Denied, reply.Denied
	case reply.Fate == Refused && (!read || !reply.Transient):
		out.Code = event.CodeRefused
	case reply.Fate == Unsent:
		out.Code = event.CodeNotSent
	default:
		out.Code = event.CodeNoAnswer
	}
	out.Changes, out.Notice, out.Blocked = reply.Changes, reply.Notice, reply.Blocked
	if retryable, ok := says.Retryable.(bool); ok && out.Status == event.Failed {
		out.Retryable = retryable
	}
	if next, ok := says.NextAction.(string); ok {
		out.NextAction = event.Cut(next, 1024)
	}
	return out
}

// attach puts the reply's result in the outcome, by reference if it is large.
func (x *Attempt) attach(outcome *event.Executed, reply Reply) error {
	switch {
	case len(reply.Result) <= inlineBytes:
		outcome.Result = reply.Result
	case outcome.Status != event.OK:
		outcome.Result = event.Text(event.Cut(string(reply.Result[:inlineBytes]), previewBytes))
	default:
		sum, err := x.Owner.StoreResult(x.Owner.Owned(), reply.Result)
		outcome.Stored = &event.Stored{SHA256: sum, Bytes: len(reply.Result), Preview: event.Cut(string(reply.Result[:inlineBytes]), previewBytes)}
		return err
	}
	return nil
}

func jitter(d time.Duration) time.Duration { return d/2 + rand.N(d/2+1) } //nolint:gosec // jitter
