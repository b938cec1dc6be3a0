package show

import (
	"io"
	"regexp"
	"strings"

	"github.com/rein-harness/rein/internal/task"
)

// PlanMark is the first line of every plan.
const PlanMark = "<!-- Written by rein export, which replaces it. -->\n"

// Plan writes a task's plan as Markdown.
func Plan(w io.Writer, t *task.Task) {
	plan := t.Plan()
	Printf(w, "%s# Plan of %s\n\n- Request: %s\n- Status: %s\n", PlanMark, markdown(t.Task), markdown(t.Input), t.Status)
	if t.End != nil {
		Printf(w, "- End: %s\n", markdown(t.End.Report.Message))
	}
	if current := plan.Current(); current != "" {
		Printf(w, "- Current step: %s\n", markdown(current))
	}

	source := "The model stated no plan, so these come from the log."
	if plan.Stated {
		source = "As the model last stated them."
	}
	Printf(w, "\n## Steps\n\n%s\n\n", source)
	for _, step := range plan.Steps {
		box, after := "[ ]", ""
		switch step.Status {
		case task.StepDone:
			box = "[x]"
		case task.StepInProgress:
			after = " (in progress)"
		}
		Printf(w, "- %s %s%s\n", box, markdown(step.Step), after)
	}

	var files, gates []string
	for _, c := range t.Work.Changes {
		files = append(files, c.Path+" ("+string(c.Kind)+")")
	}
	for _, g := range t.Work.Gates {
		if g.Passed {
			gates = append(gates, "green: "+g.Command)
		} else {
			gates = append(gates, "red: "+g.Command+" ("+g.Reason+")")
		}
	}
	section := func(title string, items []string) {
		if len(items) > 0 {
			Printf(w, "\n## %s\n\n", title)
		}
		for _, item := range items {
			Printf(w, "- %s\n", markdown(item))
		}
	}
	section("Changed files", files)
	if back := t.Work.Rollback; back != nil {
		section("Rolled back", back.Restored)
	}
	section("Quality gates", gates)
	section("Remaining risks", plan.Risks)
}

var (
	// markup is what acts anywhere in a line: an underscore only at the edge of a word, and what makes an address a link.
	markup = regexp.MustCompile("[\\\\`*\\[\\]<>&#|~$@]|\\b_+|_+\\b|://")
	// opener is what acts at the start of a list item, and www. starts a link.
	opener = regexp.MustCompile(`^[-+=]|^\d+[.)]|(?i:www\.)`)
)

// markdown keeps text to one line in which nothing is markup.
func markdown(text string) string {
	text = markup.ReplaceAllStringFunc(Line(strings.Join(strings.Fields(text), " ")), func(found string) string {
		return `\` + strings.Join(strings.Split(found, ""), `\`)
	})
	return opener.ReplaceAllStringFunc(text, func(found string) string { return found[:len(found)-1] + `\` + found[len(found)-1:] })
}
