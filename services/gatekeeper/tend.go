package gatekeeper

import (
	"slices"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/manifest"
	"github.com/rein-harness/rein/internal/policy"
	"github.com/rein-harness/rein/internal/task"
)

// The harness's own actions on a workspace, in the order that a task meets them: open, then gates
// after each turn that changed files and before the end, a rollback if it ends red, and release.

// tend takes the tree when the task needs it, and has the gates judge a turn that changed files.
func (r *review) tend() {
	switch {
	case !r.Exclusive() || r.Tending() || r.Stop != nil || r.Answer != nil || r.stuck():
	case !r.Work.Holding && (r.Outside == "" && r.Exhausted() == nil || slices.ContainsFunc(r.Open, r.needsTree)):
		r.chore(event.OpenTool, "", nil)
	case r.Work.Holding && r.Outside == "" && len(r.Open) == 0 && r.Unjudged():
		r.runGates()
	}
}

// needsTree reports whether an action cannot be decided until the task has its tree.
func (r *review) needsTree(a *task.Action) bool {
	if !r.Exclusive() || r.Work.Holding || r.agent == nil || a.SelfRun || a.Phase != task.Proposed {
		return false
	}
	tool := r.agent.Tools[a.Tool]
	return tool != nil && tool.InWorkspace()
}

// chore proposes and allows an action on the workspace. No rule applies to it, and no stop holds it back.
func (r *review) chore(tool, name string, args map[string]any) {
	id := event.NewID("act_")
	encoded, _ := event.Marshal(args) // strings and booleans
	digest, _ := policy.Digest(encoded)
	r.emit(id, &event.Proposed{Origin: event.FromHarness, Purpose: event.ForWorkspace, Tool: tool, Name: name, Args: encoded})
	r.emit(id, &event.Decided{Decision: event.Allow, Digest: digest, Read: tool == event.GateTool, Idempotent: tool != event.GateTool, InWorkspace: true})
}

func (r *review) runGates() {
	for _, gate := range r.agent.Workspace.Gates {
		r.chore(event.GateTool, gate.Name, map[string]any{"command": gate.Command.Line})
	}
}

// withGates holds an answer until the gates have run on the files as they are, and reports whether they have.
// Red gates turn an answer back once. A second, with nothing changed between, is the model giving up.
func (r *review) withGates(d *event.Decided) (judged bool) {
	if r.Workspace == nil || !r.Workspace.Gated || d.Decision == event.Deny {
		return true
	}
	if r.Work.GatedAt != r.Spend.Turns {
		r.runGates()
		return false
	}
	if red := r.Work.Red(); len(red) > 0 && !r.Work.Warned {
		fate := "your changes will be left for a person"
		if r.mustRollBack() {
			fate = "your changes will be rolled back"
		}
		deny(d, event.CodeQualityGate, "", r.Work.Evidence()+"\n\nMend this before you answer. If you cannot, answer again and say so, and "+fate+".")
	}
	return true
}

// mustRollBack takes changes that the gates have not seen for red.
func (r *review) mustRollBack() bool {
	if r.Unjudged() && r.agent != nil {
		return slices.ContainsFunc(r.agent.Workspace.Gates, func(g manifest.Gate) bool { return g.OnFail == event.OnFailRollback })
	}
	return slices.ContainsFunc(r.Work.Red(), func(g event.Gate) bool { return g.OnFail == event.OnFailRollback })
}

// leave proposes the next thing that a task must do to its workspace before it ends. It reports whether there was none.
func (r *review) leave(end *event.Finished) (left bool) {
	switch unsettled := r.Work.Holding && r.Work.Rollback == nil; {
	case !r.Work.Taken:
		return true
	case unsettled && r.Unjudged() && r.agent != nil && end.Status != event.Cancelled:
		r.runGates()
	case unsettled && r.mustRollBack():
		r.chore(event.RollbackTool, "", nil)
	default:
		r.chore(event.ReleaseTool, "", map[string]any{"keep_checkpoint": end.Status == event.Escalated})
	}
	return false
}
