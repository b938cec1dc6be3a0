package executor

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/bus"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/manifest"
	"github.com/rein-harness/rein/internal/task"
)

// workerTool calls a worker over NATS. docs/workers.md has the protocol.
type workerTool struct {
	conn   *bus.Conn
	tool   *manifest.Tool
	task   *task.Task
	action *task.Action
}

func (w workerTool) Call(ctx context.Context) Reply {
	body, err := w.request(ctx)
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return Reply{Fate: Unsent, Reason: "The call was not sent: " + err.Error() + "."}
	}
	answer, err := w.conn.CallWorker(ctx, w.task.Tenant, w.tool.Worker, body)
	switch {
	case err == nil:
		return workerReply(answer)
	case errors.Is(err, bus.ErrNoWorker), errors.Is(err, bus.ErrCallTooLarge):
		return Reply{Fate: Unsent, Transient: errors.Is(err, bus.ErrNoWorker), Reason: "The call was not sent to " + w.tool.Worker + ": " + err.Error() + "."}
	case errors.Is(err, context.DeadlineExceeded):
		err = errors.New("no reply within " + w.tool.Timeout.String())
	case errors.Is(err, context.Canceled):
		err = errors.New("the task was stopped")
	case !errors.Is(err, bus.ErrWorkerSilent):
		err = errors.New("the connection to NATS failed")
	}
	return Reply{Fate: Lost, Transient: true, Reason: "The worker gave no answer (" + err.Error() + ")."}
}

func (w workerTool) request(ctx context.Context) ([]byte, error) {
	deadline, _ := ctx.Deadline() // send always sets one
	call := api.ToolCall{
		Tool: w.action.Tool, Args: w.action.Sent(), ReadOnly: w.tool.ReadOnly, Agent: w.task.Agent, Task: w.task.Task, Action: w.action.ID,
		IdempotencyKey: w.action.Decision.IdempotencyKey, Deadline: deadline.UTC().Truncate(time.Millisecond),
	}
	call.Principal.Tenant, call.Principal.User, call.Principal.Roles = w.task.Tenant, w.task.User, append([]string{}, w.task.Roles...)
	return event.Marshal(map[string]any{
		"specversion": "1.0", "id": event.NewID("call_"), "source": event.Executor.Source(), "type": api.ToolCalled,
		"time": time.Now().UTC().Truncate(time.Millisecond), "subject": w.task.Task, "datacontenttype": "application/json", "data": call,
	})
}

func workerReply(body []byte) Reply {
	const maxReasonBytes = 1024
	var e struct {
		Type event.Type     `json:"type"`
		Data api.ToolAnswer `json:"data"`
	}
	// A lone surrogate, which Python and JavaScript write without complaint, is no reason to doubt a write.
	if json.Unmarshal(body, &e, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)) != nil || e.Type != api.ToolAnswered {
		return Reply{Fate: Lost, Reason: "The worker's answer is not a CloudEvent of the type " + string(api.ToolAnswered) + "."}
	}
	reply := Reply{Reason: event.Cut(e.Data.Reason, maxReasonBytes)}
	if e.Data.Result != nil {
		reply.Result = event.ResultOf(e.Data.Result, strings.NewReplacer())
	}
	switch e.Data.Status {
	case "ok":
		if reply.Fate, reply.Reason = Done, ""; reply.Result == nil {
			reply.Result = event.JSON("null")
		}
	case "too_large":
		return Reply{Fate: Done, TooLarge: true, Reason: "The result is over a worker's limit of 1 MB."}
	case "failed":
		reply.Fate, reply.Transient, reply.Reason = Refused, e.Data.Retryable, cmp.Or(reply.Reason, "The worker refused.")
	case "unknown":
		reply.Fate, reply.Transient, reply.Reason = Lost, true, "The worker met an error: "+cmp.Or(reply.Reason, "it gave no reason.")
	default:
		return Reply{Fate: Lost, Reason: "The worker's status is none of ok, failed, unknown and too_large."}
	}
	return reply
}
