// Package refunds is the example that `rein demo` runs.
package refunds

import _ "embed"

// Manifest is the agent's manifest.
//
//go:embed harness.yaml
var Manifest string
