package event

// Type is a CloudEvents type. Its suffix is the version of its payload.
type Type string

// Data is the payload of an event.
type Data interface{ Type() Type }

// The events of the log.
const (
	TaskAdmitted   Type = "rein.task.admitted.v1"
	TaskWaiting    Type = "rein.task.waiting.v1"
	TaskStopping   Type = "rein.task.stopping.v1"
	TaskEscalated  Type = "rein.task.escalated.v1"
	TaskFinished   Type = "rein.task.finished.v1"
	TaskRestored   Type = "rein.task.restored.v1"
	TaskResumed    Type = "rein.task.resumed.v1"
	ModelFailed    Type = "rein.model.failed.v1"
	ActionProposed Type = "rein.action.proposed.v1"
	ActionDecided  Type = "rein.action.decided.v1"
	ActionStarted  Type = "rein.action.started.v1"
	ActionExecuted Type = "rein.action.executed.v1"
	ActionReported Type = "rein.action.reported.v1"
	ActionVerified Type = "rein.action.verified.v1"
	ApprovalGiven  Type = "rein.approval.given.v1"
	EffectResolved Type = "rein.effect.resolved.v1"
	FeedbackGiven  Type = "rein.feedback.given.v1"
	InputRefused   Type = "rein.input.refused.v1"
	WireTripped    Type = "rein.tripwire.tripped.v1"
	WireReset      Type = "rein.tripwire.reset.v1"
	Checkpointed   Type = "rein.log.checkpointed.v1"
)

type kind struct {
	writer  Service
	payload func() Data
}

var logged = map[Type]kind{
	TaskAdmitted:   {Gatekeeper, func() Data { return new(Admitted) }},
	TaskWaiting:    {Gatekeeper, func() Data { return new(Waiting) }},
	TaskStopping:   {Gatekeeper, func() Data { return new(Stop) }},
	TaskEscalated:  {Gatekeeper, func() Data { return new(Ticket) }},
	TaskFinished:   {Gatekeeper, func() Data { return new(Finished) }},
	TaskRestored:   {Gatekeeper, func() Data { return new(Restored) }},
	TaskResumed:    {Gatekeeper, func() Data { return new(Resumed) }},
	ModelFailed:    {Planner, func() Data { return new(ModelFailure) }},
	ActionProposed: {Planner, func() Data { return new(Proposed) }},
	ActionDecided:  {Gatekeeper, func() Data { return new(Decided) }},
	ActionStarted:  {Executor, func() Data { return new(Started) }},
	ActionExecuted: {Executor, func() Data { return new(Executed) }},
	ActionReported: {Gatekeeper, func() Data { return new(Reported) }},
	ActionVerified: {Sensors, func() Data { return new(Verified) }},
	ApprovalGiven:  {Gatekeeper, func() Data { return new(Approval) }},
	EffectResolved: {Gatekeeper, func() Data { return new(Resolved) }},
	FeedbackGiven:  {Gatekeeper, func() Data { return new(Feedback) }},
	InputRefused:   {Gatekeeper, func() Data { return new(Refused) }},
	WireTripped:    {Gatekeeper, func() Data { return new(Tripped) }},
	WireReset:      {Gatekeeper, func() Data { return new(Reset) }},
	Checkpointed:   {Gatekeeper, func() Data { return new(Checkpoint) }},
}

// Payloads returns an empty payload of each event of the log.
func Payloads() []Data {
	all := make([]Data, 0, len(logged))
	for _, k := range logged {
		all = append(all, k.payload())
	}
	return all
}

// MayWrite reports whether by has the right to append d. Readers enforce it, so that
// a stolen planner key can neither allow an action nor propose one as the harness.
func MayWrite(by Service, d Data) bool {
	if p, ok := d.(*Proposed); ok && (p.Origin != FromModel || p.Parent != "" || p.Purpose != "" || p.Name != "" || p.SelfRun) {
		return by == Gatekeeper
	}
	return logged[d.Type()].writer == by
}
