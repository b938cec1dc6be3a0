package gatekeeper

import (
	"github.com/rein-harness/rein/internal/manifest"
	"github.com/rein-harness/rein/internal/task"
)

func (g *gatekeeper) postBack(*task.Task, *manifest.Agent) error { return nil }
