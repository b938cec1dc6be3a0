package api

import (
	"time"

	"github.com/rein-harness/rein/internal/event"
)

// The CloudEvents types between the executor and workers.
const (
	ToolCalled   event.Type = "rein.tool.called.v1"
	ToolAnswered event.Type = "rein.tool.answered.v1"
)

// ToolCall asks a worker to run a tool.
type ToolCall struct {
	Tool      string     `json:"tool"`
	Args      event.JSON `json:"args"`
	ReadOnly  bool       `json:"read_only"`
	Principal struct {
		Tenant string   `json:"tenant"`
		User   string   `json:"user"`
		Roles  []string `json:"roles"`
	} `json:"principal"`
	Agent          string    `json:"agent"`
	Task           string    `json:"task"`
	Action         string    `json:"action"`
	IdempotencyKey string    `json:"idempotency_key"`
	Deadline       time.Time `json:"deadline"`
}

// ToolAnswer is what came of a call.
type ToolAnswer struct {
	// Status is ok, failed, unknown or too_large.
	Status    string     `json:"status"`
	Result    event.JSON `json:"result,omitzero"`
	Reason    string     `json:"reason,omitempty"`
	Retryable bool       `json:"retryable,omitzero"`
}
