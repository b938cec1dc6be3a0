package task

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/rein-harness/rein/internal/event"
)

// maxNamed bounds the files, and the denials, that the risks name.
const maxNamed = 10

var testFile = regexp.MustCompile(`(?i)(^|[/._-])(tests?|specs?|conftest)([/._-]|$)`)

// Risks lists what a person should know before relying on the task's work. It comes from the log alone.
func (t *Task) Risks() []string {
	if !t.Exclusive() {
		return nil
	}
	w := t.Work
	var risks, tests, deleted []string
	for _, c := range w.Changes {
		if c.Kind == event.FileDeleted {
			deleted = append(deleted, c.Path)
		} else if c.Kind == event.FileModified && testFile.MatchString(c.Path) {
			tests = append(tests, c.Path)
		}
	}
	switch {
	case len(w.Changes) == 0:
	case !t.Workspace.Gated:
		risks = append(risks, "The manifest has no quality gate, so nothing has checked the changes.")
	case w.Dirty:
		risks = append(risks, "The quality gates have not seen the latest changes.")
	case !w.Green():
		risks = append(risks, "The changes leave a quality gate red.")
	}
	if tests != nil {
		risks = append(risks, "Existing tests were changed: "+some(tests)+".")
	}
	if deleted != nil {
		risks = append(risks, "Files were deleted: "+some(deleted)+".")
	}
	var denials []string
	for _, a := range t.Done {
		if a.Final || a.Status() != event.Denied {
			continue
		}
		if denial := fmt.Sprintf("%s was denied: %s", a.Tool, a.Reason()); len(denials) < maxNamed && !slices.Contains(denials, denial) {
			denials = append(denials, denial)
		}
	}
	return slices.Concat(risks, denials, w.Notices)
}

func some(paths []string) string {
	if more := len(paths) - maxNamed; more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(paths[:maxNamed], ", "), more)
	}
	return strings.Join(paths, ", ")
}
