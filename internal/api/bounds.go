package api

// Bounds is what an agent that runs its own tools must know of a manifest: Rein cannot see its disk,
// so it follows links and looks into folders itself.
type Bounds struct {
	// Tools says of each tool that is allowed, and of each built-in one that is named, whether it is allowed.
	Tools map[string]bool `json:"tools"`
	// Tests is the shell line that run_tests stands for.
	Tests    string   `json:"tests,omitempty"`
	Allowed  []string `json:"allowed_paths"`
	ReadOnly []string `json:"read_only_paths"`
	Denied   []string `json:"deny_paths"`
	// These are paths, not patterns. Guides may be read, Protected never written, and Hidden not even read.
	Guides    []string `json:"guides"`
	Protected []string `json:"protected"`
	Hidden    []string `json:"hidden"`
}
