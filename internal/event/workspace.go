package event

// Workspace is the working tree that a task is admitted to.
type Workspace struct {
	// Root is an absolute path, with no link in it.
	Root string `json:"root"`
	// Protected lists more paths, from the root, that the agent may not write: its own manifest.
	Protected []string `json:"protected,omitempty"`
	// Exclusive says that the task takes the tree to itself, and Gated that it has quality gates.
	Exclusive bool `json:"exclusive,omitzero"`
	Gated     bool `json:"gated,omitzero"`
	// Trace is the file, from the root, that gets the task's events.
	Trace string `json:"trace,omitempty"`
}

// The tools of the harness's own actions on a workspace. No manifest can define them.
const (
	// OpenTool takes the tree, and starts or checks its checkpoint.
	OpenTool = "workspace.open"
	// GateTool is one quality gate. The sensors run it, so it has a verdict and no outcome.
	GateTool     = "workspace.gate"
	RollbackTool = "workspace.rollback"
	ReleaseTool  = "workspace.release"
)

// ChangeKind says how a file stands against the task's checkpoint.
type ChangeKind string

// The kinds of change. A restored file is as the task found it, and counts no longer.
const (
	FileAdded    ChangeKind = "added"
	FileModified ChangeKind = "modified"
	FileDeleted  ChangeKind = "deleted"
	FileRestored ChangeKind = "restored"
)

// Change is one file that an action changed. What git ignores is left out.
type Change struct {
	Path string     `json:"path"`
	Kind ChangeKind `json:"kind"`
	// Diff holds the unified hunks of this action alone. It is cut short if long, and empty for a binary file.
	Diff string `json:"diff,omitempty"`
}

// Gate is one run of a quality gate.
type Gate struct {
	// Action is set in a report.
	Action  string `json:"action,omitempty"`
	Command string `json:"command"`
	OnFail  string `json:"on_fail"`
	Passed  bool   `json:"passed"`
	// Reason says how a gate failed, as in "exit status 1".
	Reason     string  `json:"reason,omitempty"`
	Output     string  `json:"output,omitempty"`
	Blocked    string  `json:"blocked,omitempty"`
	DurationMS float64 `json:"duration_ms,omitzero"`
}

// What becomes of a task's changes if it ends with a gate red.
const (
	OnFailRollback = "rollback"
	OnFailStop     = "stop"
)
