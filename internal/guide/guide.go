// Package guide finds a workspace's guides and skills.
package guide

import (
	"context"

	"github.com/rein-harness/rein/internal/manifest"
	"github.com/rein-harness/rein/internal/scope"
)

// Load returns the guides and the skills below root.
func Load(context.Context, string, *scope.Scope) ([]manifest.Guide, []manifest.Skill, error) {
	return nil, nil, nil
}
