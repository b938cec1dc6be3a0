package executor

import (
	"context"
	"log/slog"

	"github.com/rein-harness/rein/internal/manifest"
	"github.com/rein-harness/rein/internal/task"
)

type servers struct{}

func newServers(*slog.Logger) *servers { return &servers{} }
func (*servers) close()                {}

type mcpTool struct {
	servers *servers
	agent   *manifest.Agent
	tool    *manifest.Tool
	task    *task.Task
	action  *task.Action
}

func (mcpTool) Call(context.Context) Reply { return Reply{Fate: Unsent, Reason: "not built"} }
