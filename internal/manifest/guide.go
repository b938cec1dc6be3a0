package manifest

import "path"

// Guide is a file of standing instructions in the workspace. Paths are from the workspace's root.
type Guide struct {
	Path string `json:"path"`
	// Text is empty for a guide that is only listed. Digest keeps that one's content in the version.
	Text   string `json:"text,omitempty"`
	Digest string `json:"digest,omitempty"`
	// Same is an earlier guide with the same content.
	Same string `json:"same,omitempty"`
	// Links are what Path leads through and to, if it is a link.
	Links []string `json:"links,omitempty"`
}

// Empty reports whether the guide says nothing, as a link to no file does.
func (g Guide) Empty() bool { return g.Digest == "" && g.Text == "" }

// Folder is what the guide governs. One that is kept in .claude governs the folder above.
func (g Guide) Folder() string {
	folder := path.Dir(g.Path)
	if path.Base(folder) == ".claude" {
		return path.Dir(folder)
	}
	return folder
}

// Paths lists what the agent may read, and never write, for this guide's sake.
func (g Guide) Paths() []string { return append([]string{g.Path}, g.Links...) }

// Skill is a SKILL.md, which the model reads when it needs it.
type Skill struct {
	Path string `json:"path"`
	// Name is empty for a link that leads to no skill.
	Name        string `json:"name,omitempty"`
	Description string `json:"description,omitempty"`
	Digest      string `json:"digest,omitempty"`
	// Folder is the skill's own folder. It is empty for a SKILL.md that lies among the project's code.
	Folder string   `json:"folder,omitempty"`
	Links  []string `json:"links,omitempty"`
}

// Paths lists what the agent may read, and never write, for this skill's sake.
func (s Skill) Paths() []string {
	if s.Folder != "" {
		return append([]string{s.Folder}, s.Links...)
	}
	return append([]string{s.Path}, s.Links...)
}
