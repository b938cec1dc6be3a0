package event

import "time"

// Origin says who proposed an action.
type Origin string

// The origins of an action.
const (
	FromModel   Origin = "model"
	FromHarness Origin = "harness"
	// FromOutside is an agent that has its own loop, and calls Rein for each action.
	FromOutside Origin = "outside"
)

// Purpose says why the harness proposed an action.
type Purpose string

// The purposes of the harness's own actions.
const (
	ForFact      Purpose = "fact"
	ForPreview   Purpose = "preview"
	ForReconcile Purpose = "reconcile"
	// ForWorkspace serves the task itself, and so has no parent.
	ForWorkspace Purpose = "workspace"
)

// AnswerTool stands in the tool's place when the action is the final answer.
const AnswerTool = "answer"

// Proposed is one tool call, or the final answer.
type Proposed struct {
	Origin Origin `json:"origin"`
	Tool   string `json:"tool"`
	Args   JSON   `json:"args,omitzero"`
	// Final marks the answer, whose words are the turn's text.
	Final bool `json:"final,omitzero"`
	// CallID is the provider's id. It may be empty or repeat, so only the provider sees it again.
	CallID string `json:"call_id,omitempty"`
	// Flaw says why the call cannot be run as the model sent it.
	Flaw *Flaw `json:"flaw,omitzero"`
	// Turn rides on the first action of a model's turn. A turn's actions are committed together.
	Turn *Turn `json:"turn,omitzero"`
	// SelfRun marks an outside agent's call to a tool of its own. Rein judges it, and the agent runs it.
	SelfRun bool `json:"self_run,omitzero"`

	// Parent is the action that a harness action serves, and Name the fact that it fetches.
	Parent  string  `json:"parent,omitempty"`
	Purpose Purpose `json:"purpose,omitempty"`
	Name    string  `json:"name,omitempty"`
}

// Flaw is a fault in what a model sent, in words that the model can act on.
type Flaw struct {
	Code   string `json:"code"`
	Reason string `json:"reason"`
}

// Turn is one reply of a model.
type Turn struct {
	Number   int    `json:"number"`
	Provider string `json:"provider"`
	// Asked is the model as the manifest names it, and Model the version that the provider says it served.
	Asked string `json:"asked,omitempty"`
	Model string `json:"model,omitempty"`
	// Params are the call's settings, such as temperature and max_output_tokens.
	Params JSON   `json:"params,omitzero"`
	Text   string `json:"text,omitempty"`
	// Echo is what the provider demands back with this message, such as signed reasoning.
	Echo       JSON    `json:"echo,omitzero"`
	Usage      Usage   `json:"usage,omitzero"`
	DurationMS float64 `json:"duration_ms,omitzero"`
}

// Decision is the gatekeeper's ruling on an action.
type Decision string

// The decisions.
const (
	Allow             Decision = "allow"
	Deny              Decision = "deny"
	NeedsConfirmation Decision = "needs_confirmation"
	NeedsApproval     Decision = "needs_approval"
)

// Decided is a ruling. A held action is decided again once a person has answered or time is up.
type Decided struct {
	Decision Decision `json:"decision"`
	// Rule is the id of a manifest's rule, or a reason code. Source is its file and line.
	Rule   string `json:"rule,omitempty"`
	Source string `json:"source,omitempty"`
	Reason string `json:"reason,omitempty"`
	// Detail may quote facts, so only auditors see it.
	Detail    string `json:"detail,omitempty"`
	Retryable bool   `json:"retryable,omitzero"`
	// Args are what the tool gets, where they differ from the proposal. Digest always covers them.
	Args   JSON   `json:"args,omitzero"`
	Digest string `json:"digest,omitempty"`
	// Read marks a read-only tool, and Idempotent a write that is safe to send again.
	Read           bool   `json:"read,omitzero"`
	Idempotent     bool   `json:"idempotent,omitzero"`
	Effect         string `json:"effect,omitempty"`
	IdempotencyKey string `json:"idempotency_key,omitempty"`
	// InWorkspace marks a tool that touches the task's folder.
	InWorkspace bool `json:"in_workspace,omitzero"`
	// File is the path, from the workspace's root, that a file tool writes.
	File string `json:"file,omitempty"`
	// Counted is what the action takes of each limit that is per task.
	Counted map[string]float64 `json:"counted,omitempty"`
	// Expires is when an allow can no longer start, or a hold becomes a denial.
	Expires time.Time `json:"expires,omitzero"`
	// Probe is the id of the open breaker that lets this one call through.
	Probe string `json:"probe,omitempty"`
	// Approval names a hold, and Preview is the dry run that its decider sees.
	Approval string `json:"approval,omitempty"`
	Preview  JSON   `json:"preview,omitzero"`
}

// Lends reports whether an outside agent may go on to run its own tool. Its user confirms at the agent's own prompt.
func (d *Decided) Lends() bool { return d.Decision == Allow || d.Decision == NeedsConfirmation }

// Approval is a person's answer to a hold.
type Approval struct {
	ID       string `json:"id"`
	Decision string `json:"decision"`
	By       string `json:"by"`
	Comment  string `json:"comment,omitempty"`
	// Args replace the proposed arguments, and pass the rules again.
	Args JSON `json:"args,omitzero"`
}

// The answers to a hold.
const (
	Approve = "approve"
	Reject  = "reject"
)

// Started is recorded before a write that is not safe to repeat is sent.
type Started struct{}

// Outcome is the status of an action, as the model gets it.
type Outcome string

// The outcomes.
const (
	OK        Outcome = "ok"
	Failed    Outcome = "failed"
	Unknown   Outcome = "unknown"
	Denied    Outcome = "denied"
	Duplicate Outcome = "duplicate"
)

// Executed is what came of an allow. An unknown write gets a second one when it is resolved.
type Executed struct {
	Status Outcome `json:"status"`
	Code   string  `json:"code,omitempty"`
	Reason string  `json:"reason,omitempty"`
	// Result is absent where Stored stands for it.
	Result     JSON    `json:"result,omitzero"`
	Stored     *Stored `json:"stored,omitzero"`
	Retryable  bool    `json:"retryable,omitzero"`
	NextAction string  `json:"next_action,omitempty"`
	// Attempts counts the requests that were tried: 0 for an action that was not sent.
	Attempts   int     `json:"attempts,omitzero"`
	DurationMS float64 `json:"duration_ms,omitzero"`
	// Fault marks a call whose last request met a timeout, a 5xx or a lost connection.
	Fault bool `json:"fault,omitzero"`
	// InDoubt marks a write that only reconciliation or a person can resolve.
	InDoubt bool `json:"in_doubt,omitzero"`
	// SenderStopped says that whoever was to send this write can no longer do so.
	SenderStopped bool `json:"sender_stopped,omitzero"`
	// Settles is when the backend can no longer be at work on a request that it has received.
	Settles time.Time `json:"settles,omitzero"`
	// Changes are the files that the action changed. The harness's own actions list all of the task's.
	Changes []Change `json:"changes,omitempty"`
	// Blocked says why a host that a command tried was refused.
	Blocked string `json:"blocked,omitempty"`
	// Notice tells the model what has happened to the workspace that it did not do.
	Notice string `json:"notice,omitempty"`
}

// Reported is an outside agent's word on a call that it ran itself, or the harness's that none came.
type Reported struct {
	Status Outcome `json:"status"`
	Reason string  `json:"reason,omitempty"`
	Result JSON    `json:"result,omitzero"`
}

// Stored stands for a result that is too large for the log.
type Stored struct {
	SHA256  string `json:"sha256"`
	Bytes   int    `json:"bytes"`
	Preview string `json:"preview"`
}

// Verdict is what the sensors made of an outcome.
type Verdict string

// The verdicts. An outcome with no result to check is unchecked.
const (
	Pass      Verdict = "pass"
	Fail      Verdict = "fail"
	Unchecked Verdict = "unchecked"
)

// Verified closes an action. A result that fails is withheld from the model.
type Verified struct {
	Status  Outcome `json:"status"`
	Verdict Verdict `json:"verdict"`
	Checks  int     `json:"checks,omitzero"`
	Reason  string  `json:"reason,omitempty"`
	Source  string  `json:"source,omitempty"`
	// Detail may quote the withheld result, so only auditors see it.
	Detail string `json:"detail,omitempty"`
	// Gate is set if the action is a quality gate.
	Gate *Gate `json:"gate,omitzero"`
}

// Resolved says what became of an unknown write. By is a person, or empty for reconciliation.
type Resolved struct {
	Happened bool   `json:"happened"`
	By       string `json:"by,omitempty"`
	Note     string `json:"note,omitempty"`
}

// Type implements Data.
func (*Proposed) Type() Type { return ActionProposed }

// Type implements Data.
func (*Decided) Type() Type { return ActionDecided }

// Type implements Data.
func (*Approval) Type() Type { return ApprovalGiven }

// Type implements Data.
func (*Started) Type() Type { return ActionStarted }

// Type implements Data.
func (*Executed) Type() Type { return ActionExecuted }

// Type implements Data.
func (*Verified) Type() Type { return ActionVerified }

// Type implements Data.
func (*Resolved) Type() Type { return EffectResolved }

// Type implements Data.
func (*Reported) Type() Type { return ActionReported }
