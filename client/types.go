package client

import (
	"encoding/json"
	"time"
)

// Status is where a task stands. Rein sets it, never the model.
type Status string

// The statuses of a task.
const (
	Running    Status = "running"
	Waiting    Status = "waiting"
	Completed  Status = "completed"
	Incomplete Status = "incomplete"
	Escalated  Status = "escalated"
	Rejected   Status = "rejected"
	Cancelled  Status = "cancelled"
)

// Ended reports whether the task has reached an end.
func (s Status) Ended() bool { return s != Running && s != Waiting }

// Summary is a task as a list shows it.
type Summary struct {
	ID           string    `json:"id"`
	Status       Status    `json:"status"`
	Tenant       string    `json:"tenant"`
	User         string    `json:"user"`
	Agent        string    `json:"agent"`
	AgentVersion string    `json:"agent_version"`
	Conversation string    `json:"conversation,omitempty"`
	Created      time.Time `json:"created"`
	Updated      time.Time `json:"updated"`
}

// Task is one request and its checked answer.
type Task struct {
	Summary
	// Answer is the model's words. Show Report.NotDone with it.
	Answer string `json:"answer"`
	// Report is nil until the end.
	Report    *Report    `json:"report"`
	Usage     Usage      `json:"usage"`
	Approvals []Approval `json:"approvals"`
	// Ticket names an escalation.
	Ticket string `json:"ticket,omitempty"`
}

// Report is what happened, built from the log and not from the model's words.
type Report struct {
	Done    []Item `json:"done"`
	NotDone []Item `json:"not_done"`
	// Artifacts are the files that the task leaves changed, and RolledBack those that it put back.
	Artifacts  []string `json:"artifacts"`
	RolledBack []string `json:"rolled_back,omitempty"`
	Gates      []Gate   `json:"gates,omitempty"`
	Risks      []string `json:"risks,omitempty"`
	// StopReason is a stable code, and Message says the same in plain words.
	StopReason string `json:"stop_reason"`
	Message    string `json:"message"`
	// Needs is what a person must decide.
	Needs []string `json:"needs"`
	Notes []string `json:"notes,omitempty"`
}

// Item is one action in a report.
type Item struct {
	Action string       `json:"action"`
	Tool   string       `json:"tool"`
	Effect string       `json:"effect,omitempty"`
	Status ActionStatus `json:"status"`
	Reason string       `json:"reason,omitempty"`
}

// Gate is the last run of a quality gate.
type Gate struct {
	Command    string  `json:"command"`
	OnFail     string  `json:"on_fail"`
	Passed     bool    `json:"passed"`
	Reason     string  `json:"reason,omitempty"`
	Output     string  `json:"output,omitempty"`
	DurationMS float64 `json:"duration_ms,omitzero"`
}

// Usage is what a task has consumed so far.
type Usage struct {
	Turns             int     `json:"turns"`
	ToolCalls         int     `json:"tool_calls"`
	InputTokens       int64   `json:"input_tokens"`
	CachedInputTokens int64   `json:"cached_input_tokens"`
	OutputTokens      int64   `json:"output_tokens"`
	CostUSD           float64 `json:"cost_usd"`
	// CostUnknown says that a model had no price, so that CostUSD leaves its calls out.
	CostUnknown bool `json:"cost_unknown,omitzero"`
}

// Approval is a held action, as the person who must decide it sees it.
type Approval struct {
	ID string `json:"id"`
	// Level is "confirmation", for the task's own user, or "approval", for another.
	Level   string          `json:"level"`
	Tool    string          `json:"tool"`
	Args    json.RawMessage `json:"args"`
	Reason  string          `json:"reason"`
	Preview json.RawMessage `json:"preview,omitzero"`
	Expires time.Time       `json:"expires"`
	Task    string          `json:"task"`
	Tenant  string          `json:"tenant"`
	User    string          `json:"user"`
	Agent   string          `json:"agent"`
}

// ActionStatus is where an action stands.
type ActionStatus string

// The statuses of an action. An unknown write may have taken effect.
const (
	ActionOK        ActionStatus = "ok"
	ActionFailed    ActionStatus = "failed"
	ActionUnknown   ActionStatus = "unknown"
	ActionDenied    ActionStatus = "denied"
	ActionDuplicate ActionStatus = "duplicate"
	ActionWaiting   ActionStatus = "waiting"
	ActionRunning   ActionStatus = "running"
)

// Outcome is what has come of a proposed action.
type Outcome struct {
	// ID is the handle that Collect takes.
	ID         string          `json:"id"`
	Task       string          `json:"task"`
	Action     string          `json:"action"`
	Tool       string          `json:"tool"`
	Status     ActionStatus    `json:"status"`
	Result     json.RawMessage `json:"result,omitzero"`
	Reason     string          `json:"reason,omitempty"`
	Rule       string          `json:"rule,omitempty"`
	Retryable  bool            `json:"retryable,omitzero"`
	NextAction string          `json:"next_action,omitempty"`
	// ResultPreview is the start of a result that is too large to be given.
	ResultPreview string `json:"result_preview,omitempty"`
	// Notice says what has happened to the workspace that the agent did not do.
	Notice string `json:"notice,omitempty"`
	// EditedArgs are what the tool got, if a person changed the arguments.
	EditedArgs json.RawMessage `json:"arguments_changed_by_a_person,omitzero"`
	// Approval is the hold of an action that is waiting.
	Approval *Approval `json:"approval,omitzero"`
}

// Event is one CloudEvent of a task. Its type's schema describes Data.
type Event struct {
	ID           string          `json:"id"`
	Source       string          `json:"source"`
	Type         string          `json:"type"`
	Time         time.Time       `json:"time"`
	Task         string          `json:"subject"`
	Tenant       string          `json:"tenant"`
	User         string          `json:"user"`
	Conversation string          `json:"conversation,omitempty"`
	Agent        string          `json:"agent"`
	AgentVersion string          `json:"agentversion"`
	Action       string          `json:"actionid,omitempty"`
	Data         json.RawMessage `json:"data"`
}
