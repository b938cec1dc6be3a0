package executor

import (
	"context"

	"github.com/rein-harness/rein/internal/bus"
	"github.com/rein-harness/rein/internal/manifest"
	"github.com/rein-harness/rein/internal/task"
)

type workerTool struct {
	conn   *bus.Conn
	tool   *manifest.Tool
	task   *task.Task
	action *task.Action
}

func (workerTool) Call(context.Context) Reply { return Reply{Fate: Unsent, Reason: "not built"} }
