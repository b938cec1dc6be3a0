package sensors

import (
	"context"
	"slices"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/manifest"
	"github.com/rein-harness/rein/internal/task"
)

// GateRunner runs a gate's command in the task's workspace, until it ends or ctx does.
type GateRunner func(ctx context.Context, gate manifest.Gate) (*event.Gate, error)

// IsGate reports whether an action is a quality gate.
func IsGate(a *task.Action) bool { return a.Purpose == event.ForWorkspace && a.Tool == event.GateTool }

// Gate judges the workspace by one quality gate. agent is nil if it cannot be loaded. A gate that cannot
// be run is red. It fails only if ctx ends, and is then to be run again.
func Gate(ctx context.Context, agent *manifest.Agent, t *task.Task, a *task.Action, run GateRunner) (*event.Verified, error) {
	if agent == nil {
		return fail(&event.Verified{Status: event.OK}, "the agent cannot be loaded", "", nil), nil
	}
	gates := agent.Workspace.Gates
	gate := gates[slices.IndexFunc(gates, func(g manifest.Gate) bool { return g.Name == a.Name })]
	result := &event.Gate{Command: gate.Command.Line, OnFail: gate.OnFail, Reason: "the task was cancelled first"}
	if t.Stop == nil || t.Stop.Status != event.Cancelled {
		switch ran, err := run(ctx, gate); {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case err != nil:
			result.Reason = "it could not be run: " + err.Error()
		default:
			result = ran
		}
	}
	v := &event.Verified{Status: event.OK, Verdict: event.Pass, Checks: 1, Source: gate.Source, Gate: result}
	if !result.Passed {
		fail(v, result.Reason, gate.Source, nil)
	}
	return v, nil
}
