package event

// Status is where a task stands. The harness sets it, never the model.
type Status string

// The statuses of a task.
const (
	Running    Status = "running"
	Held       Status = "waiting"
	Completed  Status = "completed"
	Incomplete Status = "incomplete"
	Escalated  Status = "escalated"
	Rejected   Status = "rejected"
	Cancelled  Status = "cancelled"
)

// Statuses lists every status.
var Statuses = []Status{Running, Held, Completed, Incomplete, Escalated, Rejected, Cancelled}

// Ended reports whether the task has reached an end.
func (s Status) Ended() bool { return s != Running && s != Held }

// Limits bound one task.
type Limits struct {
	MaxTurns         int   `json:"max_turns"`
	MaxToolCalls     int   `json:"max_tool_calls"`
	MaxDurationMS    int64 `json:"max_duration_ms"`
	MaxTaskTokens    int64 `json:"max_task_tokens"`
	MaxCostUSD       USD   `json:"max_cost_usd"`
	MaxRetries       int   `json:"max_retries"`
	MaxParallelTools int   `json:"max_parallel_tools"`
	MaxSameFailure   int   `json:"max_same_failure"`
}

// USD is an amount of model spend in US dollars.
type USD = float64

// Usage is what model calls consumed. Its three kinds of token do not overlap.
type Usage struct {
	// InputTokens were not read from a cache. They include tokens written to one.
	InputTokens       int64 `json:"input_tokens"`
	CachedInputTokens int64 `json:"cached_input_tokens"`
	OutputTokens      int64 `json:"output_tokens"`
	CostUSD           USD   `json:"cost_usd"`
	// CostUnknown is set when a model had no price, so that CostUSD leaves its calls out.
	CostUnknown bool `json:"cost_unknown,omitzero"`
}

// Spend is a task's usage so far.
type Spend struct {
	Turns     int `json:"turns"`
	ToolCalls int `json:"tool_calls"`
	Usage
}

// Admitted opens a task.
type Admitted struct {
	Input  string   `json:"input"`
	Roles  []string `json:"roles,omitempty"`
	Limits Limits   `json:"limits"`
	// Request is the hash of the submission, which tells a repeat from a clash of ids.
	Request   string     `json:"request"`
	Workspace *Workspace `json:"workspace,omitzero"`
	Reply     *Reply     `json:"reply,omitzero"`
	// Outside marks a task with no model, whose actions an outside agent proposes.
	Outside Outside `json:"outside,omitempty"`
	// Traceparent is the submitter's span, whose trace the task continues.
	Traceparent string `json:"traceparent,omitempty"`
}

// Outside says how long an outside agent's task lasts.
type Outside string

// An outside agent's task holds one action, or a run of the actions of one conversation.
const (
	OneAction Outside = "action"
	Session   Outside = "session"
)

// Feedback is a person's word on how a task went. It may come long after the task's end.
type Feedback struct {
	By string `json:"by"`
	// Rating is 1 to 5, or 0 for none.
	Rating     int    `json:"rating,omitzero"`
	Comment    string `json:"comment,omitempty"`
	Correction string `json:"correction,omitempty"`
}

// Waiting says that only people can move the task on.
type Waiting struct {
	Approvals []string `json:"approvals"`
}

// Stop asks a task to end. The task ends once each allowed action has an outcome.
type Stop struct {
	Status Status `json:"status"`
	Code   string `json:"code"`
	Reason string `json:"reason"`
	By     string `json:"by,omitempty"`
}

// Finished ends a task. An escalated task that is resumed finishes again.
type Finished struct {
	Status Status `json:"status"`
	Answer string `json:"answer,omitempty"`
	Report Report `json:"report"`
	Usage  Spend  `json:"usage"`
	// Ticket names the escalation that a person must pick up.
	Ticket string `json:"ticket,omitempty"`
}

// Ticket hands an escalated task to a person, with what they need to pick it up.
type Ticket struct {
	ID     string `json:"id"`
	Input  string `json:"input"`
	Report Report `json:"report"`
	Usage  Spend  `json:"usage"`
	// Steps are the latest actions, oldest first. The task's events have them all.
	Steps []Step `json:"steps"`
}

// Step is an action and its outcome, as the model was told it.
type Step struct {
	Action  string `json:"action"`
	Tool    string `json:"tool"`
	Args    JSON   `json:"args,omitzero"`
	Outcome JSON   `json:"outcome"`
}

// Report is what happened, built from the log and not from the model's words.
type Report struct {
	Done    []Item `json:"done"`
	NotDone []Item `json:"not_done"`
	// Artifacts are the files that the task leaves changed, and RolledBack those that it changed and put back.
	Artifacts  []string `json:"artifacts"`
	RolledBack []string `json:"rolled_back,omitempty"`
	// Gates are the last results of the quality gates, without the output of those that passed.
	Gates []Gate   `json:"gates,omitempty"`
	Risks []string `json:"risks,omitempty"`
	// StopReason is a stable code, and Message says the same in plain words.
	StopReason string   `json:"stop_reason"`
	Message    string   `json:"message"`
	Needs      []string `json:"needs"`
	Notes      []string `json:"notes,omitempty"`
}

// Item is one action in a report.
type Item struct {
	Action string  `json:"action"`
	Tool   string  `json:"tool"`
	Effect string  `json:"effect,omitempty"`
	File   string  `json:"file,omitempty"`
	Status Outcome `json:"status"`
	Reason string  `json:"reason,omitempty"`
}

// Restored brings a checkpointed task back into memory.
type Restored struct {
	Fold  int  `json:"fold"`
	State JSON `json:"state"`
}

// Resumed continues an escalated task.
type Resumed struct {
	By     string `json:"by"`
	Note   string `json:"note,omitempty"`
	Limits Limits `json:"limits"`
}

// ModelFailure says that no model gave a turn, after retries and the fallback.
type ModelFailure struct {
	Turn   int    `json:"turn"`
	Class  string `json:"class"`
	Reason string `json:"reason"`
	// Usage is what the failed attempts consumed.
	Usage Usage `json:"usage,omitzero"`
	// The rest is as in a Turn, of the first model that was tried and the time of all attempts.
	Provider   string  `json:"provider,omitempty"`
	Asked      string  `json:"asked,omitempty"`
	Params     JSON    `json:"params,omitzero"`
	DurationMS float64 `json:"duration_ms,omitzero"`
}

// Refused records an input that was set aside, without its content.
type Refused struct {
	Code   string `json:"code"`
	Reason string `json:"reason"`
	// Field is the one at fault, where one is.
	Field string `json:"field,omitempty"`
	// Event is the input's own id, where it had one.
	Event string `json:"event,omitempty"`
}

// Checkpoint lets a task that is stored outside the log leave memory.
// It is housekeeping, so its envelope names no task.
type Checkpoint struct {
	Key
	// Events is how many events the stored state covers. A task that has moved on stays.
	Events int `json:"events"`
}

// Type implements Data.
func (*Admitted) Type() Type { return TaskAdmitted }

// Type implements Data.
func (*Waiting) Type() Type { return TaskWaiting }

// Type implements Data.
func (*Stop) Type() Type { return TaskStopping }

// Type implements Data.
func (*Ticket) Type() Type { return TaskEscalated }

// Type implements Data.
func (*Finished) Type() Type { return TaskFinished }

// Type implements Data.
func (*Restored) Type() Type { return TaskRestored }

// Type implements Data.
func (*Resumed) Type() Type { return TaskResumed }

// Type implements Data.
func (*ModelFailure) Type() Type { return ModelFailed }

// Type implements Data.
func (*Refused) Type() Type { return InputRefused }

// Type implements Data.
func (*Checkpoint) Type() Type { return Checkpointed }

// Type implements Data.
func (*Feedback) Type() Type { return FeedbackGiven }
