package executor

import (
	"context"
	"errors"
	"runtime"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/rein-harness/rein/internal/bus"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/manifest"
	"github.com/rein-harness/rein/internal/task"
	"github.com/rein-harness/rein/internal/workspace"
)

// sandboxes bounds the commands that one process runs at once, each of which may take gigabytes.
var sandboxes = make(chan struct{}, max(8, 4*runtime.NumCPU()))

// choreTool stands for the harness's own actions on a workspace, which no manifest defines.
var choreTool = &manifest.Tool{Timeout: time.Hour, Retries: 3}

// treeTool carries out an action on the task's workspace.
type treeTool struct {
	tree   *workspace.Tree
	tool   *manifest.Tool
	task   *task.Task
	action *task.Action
	online bool
	// unusable says why the tree could not be had.
	unusable error
}

// inTree returns the backend of an action on a workspace, once the task has that to itself.
// agent is nil if it cannot be loaded, and a task must still be able to leave its tree then.
func (x *executor) inTree(agent *manifest.Agent, j bus.Job, a *task.Action, tool *manifest.Tool) (Backend, error) {
	spec := &manifest.Workspace{Exclusive: true}
	if agent != nil {
		spec = agent.Workspace
	}
	w := treeTool{tree: x.trees.Tree(j.Task.Key(), j.Task.Workspace, spec), tool: tool, task: j.Task, action: a}
	w.online = len(spec.Sandbox.Network) > 0 && (tool.Command != nil || tool.Builtin == manifest.RunCommand)
	if a.Tool == event.ReleaseTool || a.Tool == event.OpenTool && j.Task.Stop != nil {
		return w, nil
	}
	w.unusable = w.tree.Hold(j.Owned())
	if _, busy := errors.AsType[*workspace.Busy](w.unusable); busy {
		return nil, bus.Later(jitter(200 * time.Millisecond))
	}
	return w, nil
}

// name is the action's in the journal. Its id would not do: the planner mints that, and could use one again.
func (w treeTool) name() string {
	return w.action.ID + "-" + strconv.FormatUint(w.action.DecidedAt, 10)
}

// Contained implements Journaled.
func (w treeTool) Contained() bool { return !w.online }

// Recall implements Journaled. The harness's own actions are safe to repeat, and reads leave no record.
func (w treeTool) Recall() (*Reply, error) {
	if w.unusable != nil || !w.tool.Alters() {
		return nil, nil //nolint:nilerr // Call says why the tree is unusable
	}
	outcome, err := w.tree.Recall(w.name())
	if outcome == nil {
		return nil, err
	}
	return new(w.reply(outcome)), err
}

func (w treeTool) Call(ctx context.Context) Reply {
	if w.unusable != nil {
		return Reply{Fate: Unsent, Reason: w.unusable.Error() + "."}
	}
	outcome, err := w.do(ctx)
	if err == nil {
		return w.reply(outcome)
	}
	// The trouble may have come halfway through a commit, which the journal then finishes.
	if recorded, _ := w.Recall(); recorded != nil {
		return *recorded
	}
	reply := Reply{Fate: Unsent, Transient: w.tool == choreTool, Reason: "The workspace failed: " + err.Error() + "."}
	if w.online {
		reply.Fate = Lost
	}
	return reply
}

func (w treeTool) do(ctx context.Context) (*workspace.Outcome, error) {
	a := w.action
	switch a.Tool {
	case event.OpenTool:
		if w.task.Work.Opened {
			return w.tree.Resume(ctx)
		}
		return w.tree.Open(ctx)
	case event.RollbackTool:
		return w.tree.Rollback(ctx)
	case event.ReleaseTool:
		var args struct {
			Keep bool `json:"keep_checkpoint"`
		}
		if err := json.Unmarshal(a.Args, &args); err != nil {
			return nil, err
		}
		return w.tree.Release(ctx, args.Keep)
	}
	if w.tool.Command != nil || w.tool.Builtin == manifest.RunCommand {
		select {
		case sandboxes <- struct{}{}:
			defer func() { <-sandboxes }()
		case <-ctx.Done():
			return &workspace.Outcome{Status: event.Failed, Reason: "The command was not started: the executor had too many others running."}, nil
		}
	}
	return w.tree.Call(ctx, workspace.Call{
		Action: w.name(), Tool: w.tool, Args: a.Sent(), MayDelete: !w.tool.Guarded || a.Reply != nil,
		IdempotencyKey: a.Decision.IdempotencyKey, Principal: w.task.Principal(),
	})
}

func (w treeTool) reply(o *workspace.Outcome) Reply {
	reply := Reply{Fate: Refused, Result: o.Result, Reason: o.Reason, Changes: o.Changes, Notice: o.Notice, Blocked: o.Blocked}
	switch {
	case o.Status == event.OK:
		reply.Fate = Done
	case o.Status == event.Denied:
		reply.Denied = o.Code
	case o.Code == event.CodeNotSent:
		reply.Fate = Unsent
	case o.CutShort && w.online:
		reply.Fate = Lost
	}
	return reply
}

// planTool acknowledges a plan, which is state already, since its arguments are in the log.
type planTool struct{}

func (planTool) Call(context.Context) Reply {
	return Reply{Fate: Done, Result: event.JSON(`"The plan is recorded."`)}
}
