package worker

import (
	"context"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/wire"
)

const (
	maxAnswerBytes = 1_000_000
	maxReason      = 1024
)

// Principal is who asked. It comes from their credential, never from the model.
type Principal struct {
	Tenant, User string
	Roles        []string
}

// Call is what Rein says of a call.
type Call struct {
	Tool                string
	Principal           Principal
	Agent, Task, Action string
	// IdempotencyKey is to be passed on to whatever the function writes to. It is empty for a read.
	IdempotencyKey string
	ReadOnly       bool
}

// Refusal is the error of a function that has surely done nothing. The action is failed, and the
// model gets the reason. Any other error, or a panic, leaves a write unknown.
type Refusal struct {
	Reason string
	// Retryable says that the same call may pass later.
	Retryable bool
}

func (r *Refusal) Error() string { return r.Reason }

// Refuse returns a [*Refusal].
func Refuse(format string, args ...any) error { return &Refusal{Reason: fmt.Sprintf(format, args...)} }

// Tool is a function with its arguments still encoded. [Func] makes one.
type Tool func(ctx context.Context, call Call, args stdjson.RawMessage) (result any, err error)

// Func makes a tool of a function. Its context ends when nobody waits for the answer any more.
//
// Each argument must have a field in Args with exactly its name, or the call is refused: were letter
// case ignored, "AMOUNT" could replace the "amount" that the rules judged. Numbers that go into an
// `any` are json.Number. The result is encoded by encoding/json.
func Func[Args, Result any](function func(context.Context, Call, Args) (Result, error)) Tool {
	return func(ctx context.Context, call Call, encoded stdjson.RawMessage) (any, error) {
		var args Args
		if err := json.Unmarshal(encoded, &args, json.RejectUnknownMembers(true), exactNumbers); err != nil {
			return nil, Refuse("The arguments do not fit the worker's function: %v", err)
		}
		return function(ctx, call, args)
	}
}

var exactNumbers = json.WithUnmarshalers(json.UnmarshalFromFunc(func(dec *jsontext.Decoder, into *any) error {
	if dec.PeekKind() != '0' {
		return errors.ErrUnsupported // which leaves it to the default
	}
	digits, err := dec.ReadValue()
	*into = stdjson.Number(digits)
	return err
}))

// answer runs the function that a call names, and returns the CloudEvent to publish.
func (w *Worker) answer(ctx context.Context, message []byte) []byte {
	called := struct {
		ID   string       `json:"id"`
		Data api.ToolCall `json:"data"`
	}{ID: "unread"}
	said := api.ToolAnswer{Status: "failed", Reason: "The worker cannot read the call."}
	if json.Unmarshal(message, &called) == nil {
		said = w.outcome(ctx, &called.Data)
	}
	encode := func(data api.ToolAnswer) ([]byte, error) {
		return event.Marshal(map[string]any{"specversion": "1.0", "id": called.ID, "source": "/" + wire.Key(w.config.Name), "type": api.ToolAnswered, "data": data})
	}
	encoded, err := encode(said)
	if err != nil {
		encoded, _ = encode(api.ToolAnswer{Status: "unknown", Reason: "The function's result is not valid JSON."})
	} else if len(encoded) > maxAnswerBytes {
		encoded, _ = encode(api.ToolAnswer{Status: "too_large"})
	}
	return encoded
}

func (w *Worker) outcome(ctx context.Context, call *api.ToolCall) api.ToolAnswer {
	result, err := w.run(ctx, call)
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		return api.ToolAnswer{Status: "failed", Reason: fmt.Sprintf("%.*s", maxReason, refusal.Reason), Retryable: refusal.Retryable}
	} else if err != nil {
		// Its text may hold secrets, so it stays in this process's log.
		w.config.Log.Error("a tool failed", "tool", call.Tool, "task", call.Task, "action", call.Action, "error", err)
		return api.ToolAnswer{Status: "unknown", Reason: "The function failed, and the worker's log says why."}
	}
	return api.ToolAnswer{Status: "ok", Result: result}
}

func (w *Worker) run(ctx context.Context, c *api.ToolCall) (_ []byte, err error) {
	tool := w.tools[c.Tool]
	if tool == nil {
		return nil, Refuse("The worker has no function for %s.", c.Tool)
	}
	if !time.Now().Before(c.Deadline) {
		return nil, &Refusal{Reason: "The call was past its deadline, by the worker's clock, before it began.", Retryable: true}
	}
	ctx, cancel := context.WithDeadline(ctx, c.Deadline)
	defer cancel()
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	call := Call{c.Tool, Principal(c.Principal), c.Agent, c.Task, c.Action, c.IdempotencyKey, c.ReadOnly}
	result, err := tool(ctx, call, stdjson.RawMessage(c.Args))
	if err != nil {
		return nil, err
	}
	return stdjson.Marshal(result)
}
