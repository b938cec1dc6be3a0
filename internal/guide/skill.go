package guide

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/rein-harness/rein/internal/manifest"
)

// The most characters of a skill's name and description that enter a prompt.
const (
	maxName        = 64
	maxDescription = 1024
)

// skill describes a SKILL.md. One with no description is no skill, and has no digest.
func (w *workspace) skill(file, text string, links []string) manifest.Skill {
	s, folder := manifest.Skill{Path: file, Links: links}, path.Dir(file)
	name, description := frontMatter(text)
	if s.Description = oneLine(description, maxDescription); s.Description == "" {
		return s
	}
	s.Name, s.Digest = oneLine(cmp.Or(strings.TrimSpace(name), path.Base(folder)), maxName), digest(text)
	// A package may carry a SKILL.md beside its code, which the agent must still be able to work on.
	if slices.Contains(strings.Split(strings.ToLower(path.Dir(folder)), "/"), "skills") || w.rules.List(folder) != nil {
		s.Folder = folder
	}
	return s
}

func frontMatter(text string) (name, description string) {
	first, rest, _ := strings.Cut(text, "\n")
	block, _, closed := strings.Cut(rest, "\n---")
	if strings.TrimSpace(first) != "---" || !closed {
		return "", ""
	}
	var stated struct{ Name, Description string }
	if yaml.Unmarshal([]byte(block), &stated) == nil {
		return stated.Name, stated.Description
	}
	// Descriptions are often written with a colon and no quotes, which is not YAML.
	for line := range strings.Lines(block) {
		if value, ok := strings.CutPrefix(line, "name:"); ok {
			name = value
		} else if value, ok := strings.CutPrefix(line, "description:"); ok {
			description = value
		}
	}
	return name, description
}

func oneLine(text string, most int) string {
	letters := []rune(strings.Join(strings.Fields(text), " "))
	return string(letters[:min(len(letters), most)])
}
