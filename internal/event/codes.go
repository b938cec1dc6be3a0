package event

// Reason codes of the gatekeeper's own decisions. They stand where a rule's id would.
const (
	CodeUnknownTool      = "unknown_tool"
	CodeToolNotAllowed   = "tool_not_allowed"
	CodeRoleNotAllowed   = "role_not_allowed"
	CodeTenantNotAllowed = "tenant_not_allowed"
	CodeInvalidArguments = "invalid_arguments"
	CodeCutOff           = "cut_off"
	CodeEmptyAnswer      = "empty_answer"
	CodeFactUnavailable  = "fact_unavailable"
	CodeExpressionFailed = "expression_failed"
	CodeConfirmation     = "requires_confirmation"
	CodeApproval         = "requires_approval"
	CodeRejected         = "approval_rejected"
	CodeExpired          = "approval_expired"
	CodeAlreadyRejected  = "already_rejected"
	CodeRateLimit        = "rate_limit"
	CodeOutOfScope       = "out_of_scope"
	CodeMaxFiles         = "max_files_changed"
	CodeHostNotAllowed   = "host_not_allowed"
	CodeQualityGate      = "quality_gate"
	CodeFrozen           = "frozen"
	CodeBreakerOpen      = "breaker_open"
)

// Reason codes of an outcome other than a plain success.
const (
	CodeRefused        = "backend_refused"
	CodeNoAnswer       = "no_answer"
	CodeNotSent        = "not_sent"
	CodeOutcomeLost    = "outcome_lost"
	CodeTooLarge       = "result_too_large"
	CodeOtherArguments = "other_arguments"
	CodeResolved       = "resolved"
	CodeToolChanged    = "tool_changed"
)

// Reason codes of a task's end.
const (
	CodeAnswered         = "answered"
	CodeMaxTurns         = "max_turns"
	CodeMaxToolCalls     = "max_tool_calls"
	CodeMaxDuration      = "max_duration"
	CodeMaxTaskTokens    = "max_task_tokens" //nolint:gosec // model tokens, not a credential
	CodeMaxCost          = "max_cost_usd"
	CodeMaxSameFailure   = "max_same_failure"
	CodeAnswerRejected   = "answer_rejected"
	CodeModelFailed      = "model_failed"
	CodeUnknownEffect    = "unknown_effect"
	CodeRepeatedFailure  = "repeated_task_failure"
	CodeSpendingCap      = "spending_cap"
	CodeCancelled        = "cancelled"
	CodeAgentUnavailable = "agent_unavailable"
	CodeWorkspace        = "workspace_unavailable"
	CodeSessionEnded     = "session_ended"
	CodePaused           = "paused"
	CodeTimedOut         = "timed_out"
)
