package planner

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/manifest"
)

// instructions returns the system prompt. It depends on the agent's version and on room alone, so
// every task shares it in a provider's cache. room bounds the guides' text, and half of it each list.
func instructions(agent *manifest.Agent, room int) string {
	if agent.Workspace == nil || !agent.Workspace.Exclusive {
		return agent.Instructions
	}
	parts := []string{agent.Instructions, bounds(agent.Workspace), guides(agent.Guides, room), skills(agent.Skills, room/2)}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "\n\n")
}

// bounds spares a model from learning its limits by denial.
func bounds(w *manifest.Workspace) string {
	lines := []string{"# Workspace", "You work in a project's folder, and give paths from its root. A harness checks every action, and enforces these limits."}
	state := func(label string, patterns []string) {
		if len(patterns) > 0 {
			lines = append(lines, "- "+label+": "+strings.Join(patterns, ", "))
		}
	}
	state("You may read and write", w.Scope.Allowed)
	state("You may only read", w.Scope.ReadOnly)
	state("You may neither read nor write", w.Scope.Denied)
	lines = append(lines, fmt.Sprintf("- You may change at most %d files, and never the guides, the skills, the harness's manifest or .git.", w.Scope.MaxFiles))
	if len(w.Gates) > 0 {
		lines = append(lines, "These quality gates run after each turn that changes files, and before the end. Your work counts only if they pass.")
	}
	for _, gate := range w.Gates {
		then := "the task stops for a person"
		if gate.OnFail == event.OnFailRollback {
			then = "all your changes are undone"
		}
		lines = append(lines, fmt.Sprintf("- `%s`: if it fails at the end, %s.", gate.Command.Line, then))
	}
	return strings.Join(lines, "\n")
}

func guides(all []manifest.Guide, room int) string {
	var whole, listed []string
	texts, left := map[string]manifest.Guide{}, room
	for _, g := range all {
		governs := "the whole workspace"
		if g.Folder() != "." {
			governs = g.Folder() + "/"
		}
		first, told := texts[g.Same]
		switch {
		case g.Empty(), told && (first.Folder() == "." || strings.HasPrefix(g.Folder()+"/", first.Folder()+"/")):
		case told:
			listed = append(listed, fmt.Sprintf("- %s governs %s, and says the same as %s", inline(g.Path), inline(governs), inline(g.Same)))
		case g.Text != "" && len(g.Text) <= left:
			texts[g.Path], left = g, left-len(g.Text)
			// A guide's own text must not pass for its end, or for the start of a guide with a wider reach.
			text := strings.NewReplacer("<guide", "&lt;guide", "</guide", "&lt;/guide").Replace(g.Text)
			whole = append(whole, fmt.Sprintf("<guide path=%q governs=%q>\n%s\n</guide>", g.Path, governs, text))
		default:
			listed = append(listed, fmt.Sprintf("- %s governs %s", inline(g.Path), inline(governs)))
		}
	}
	if whole == nil && listed == nil {
		return ""
	}
	if listed != nil {
		whole = append(whole, "Read each of these guides before you work in the folder that it governs:\n"+
			list(listed, room/2, "look for an AGENTS.md, CLAUDE.md or .cursorrules in each folder that you work in"))
	}
	return "# Guides\nThe project's guides outrank the request: where the two conflict, follow the guide and say so. " +
		"A guide governs its folder and all below it. Where two guides conflict, the deeper one wins.\n\n" + strings.Join(whole, "\n\n")
}

func skills(all []manifest.Skill, room int) string {
	var lines []string
	for _, s := range all {
		if s.Name != "" {
			lines = append(lines, fmt.Sprintf("- %s (%s): %s", inline(s.Name), inline(s.Path), inline(s.Description)))
		}
	}
	if lines == nil {
		return ""
	}
	return "# Skills\nWhen a skill fits the work, read its file with read_file first, and follow it.\n" + list(lines, room, "each is a SKILL.md")
}

// list joins as many lines as fit, and counts the rest.
func list(lines []string, room int, advice string) string {
	for i, line := range lines {
		if room -= len(line) + 1; room < 0 {
			return strings.Join(append(lines[:i:i], fmt.Sprintf("- and %d more: %s", len(lines)-i, advice)), "\n")
		}
	}
	return strings.Join(lines, "\n")
}

// inline keeps text to one line of a list.
func inline(text string) string {
	if strings.ContainsFunc(text, unicode.IsControl) {
		return strconv.Quote(text)
	}
	return text
}
