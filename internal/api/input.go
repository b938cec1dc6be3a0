package api

import "github.com/rein-harness/rein/internal/event"

// The CloudEvents types that clients publish. The answer to a hold is event.ApprovalGiven.
const (
	TaskSubmitted    event.Type = "rein.task.submitted.v1"
	CancelRequested  event.Type = "rein.task.cancel.requested.v1"
	ResumeRequested  event.Type = "rein.task.resume.requested.v1"
	ActionRequested  event.Type = "rein.action.requested.v1"
	ResolveRequested event.Type = "rein.effect.resolve.requested.v1"
)

// Input is a request on its way to the gatekeeper that owns its task. One of its pointers is set.
type Input struct {
	Caller Caller `json:"caller"`
	// Key names the task of a cancel, a resume, a resolve or feedback.
	Key event.Key `json:"key,omitzero"`

	Submit *Submission `json:"submit,omitzero"`
	Act    *Act        `json:"act,omitzero"`
	// Delivery tells one request for an action from the next, and Session says that its conversation is the caller's own.
	Delivery string `json:"delivery,omitempty"`
	Session  bool   `json:"session,omitzero"`
	// Reply is set only by the gateway, for a task that a webhook opens.
	Reply *event.Reply `json:"reply,omitzero"`
	// Traceparent is the submitter's span, if it named one.
	Traceparent string `json:"traceparent,omitempty"`
	// On is the version of the agent, and the workspace, that a submission or an action is to run on.
	On Applied `json:"on,omitzero"`

	Answer   *Answer   `json:"answer,omitzero"`
	Cancel   *Cancel   `json:"cancel,omitzero"`
	Resume   *Resume   `json:"resume,omitzero"`
	Resolve  *Resolve  `json:"resolve,omitzero"`
	Feedback *Feedback `json:"feedback,omitzero"`
	// State asks only for the task as it stands.
	State  bool           `json:"state,omitzero"`
	Refuse *event.Refused `json:"refuse,omitzero"`
}

// Type is the input's CloudEvents type.
func (in *Input) Type() event.Type {
	switch {
	case in.Submit != nil:
		return TaskSubmitted
	case in.Act != nil:
		return ActionRequested
	case in.Feedback != nil:
		return event.FeedbackGiven
	case in.State:
		return StateRequested
	case in.Answer != nil:
		return event.ApprovalGiven
	case in.Cancel != nil:
		return CancelRequested
	case in.Resume != nil:
		return ResumeRequested
	case in.Resolve != nil:
		return ResolveRequested
	}
	return event.InputRefused
}

// Applied names a published version of an agent.
type Applied struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	Place
	// Pin names this version in this place, as the administrator's NAME@PIN.
	Pin string `json:"pin"`
}

// Place says where an agent that uses a folder works. It is no part of the agent's version.
type Place struct {
	// Workspace is an absolute path with no link in it, and Manifest the manifest's path from there, if it is inside.
	Workspace string `json:"workspace,omitempty"`
	Manifest  string `json:"manifest,omitempty"`
}

// Connection is connection.json: how to reach a running system.
type Connection struct {
	HTTP       string `json:"http"`
	NATS       string `json:"nats"`
	ClickHouse string `json:"clickhouse"`
	Token      string `json:"token"`
}

// ApprovalRequested is the type of the notice of a hold. An escalation's is event.TaskEscalated.
const ApprovalRequested event.Type = "rein.approval.requested.v1"

// The metadata of a notice in the outbox: its id, and the agent whose webhook it is for.
const (
	MetaNoticeID     = "Rein-Notice"
	MetaAgentVersion = "Rein-Agent-Version"
)
