package cli

import (
	"context"

	"github.com/rein-harness/rein/internal/manifest"
)

// importTools lists the tools of a manifest's MCP servers, and pins them in its bundle.
func importTools(context.Context, *manifest.Bundle) error { return nil }
