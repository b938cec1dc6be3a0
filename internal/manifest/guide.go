package manifest

// Guide is a file of standing instructions in the workspace.
type Guide struct {
	// Path is from the workspace's root.
	Path string `json:"path"`
	Text string `json:"text,omitempty"`
}

// Paths lists what the agent may read, and never write, for this guide's sake.
func (g Guide) Paths() []string { return []string{g.Path} }

// Skill is a folder with a SKILL.md, which the model reads when it needs it.
type Skill struct {
	Folder      string `json:"folder"`
	Name        string `json:"name"`
	Description string `json:"description"`
}

// Paths lists what the agent may read, and never write, for this skill's sake.
func (s Skill) Paths() []string { return []string{s.Folder} }
