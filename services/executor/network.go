package executor

import (
	"context"

	"github.com/rein-harness/rein/internal/host"
	"github.com/rein-harness/rein/internal/task"
)

type networkTool struct {
	hosts  host.List
	action *task.Action
}

func (networkTool) Call(context.Context) Reply { return Reply{Fate: Unsent, Reason: "not built"} }
