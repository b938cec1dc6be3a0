package show

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/task"
)

// Task writes where a task stands. The answer never appears without what was not done.
func Task(w io.Writer, v *task.View) {
	if v.Answer != "" {
		// The bar keeps the model's words from passing for the harness's.
		Printf(w, "\n│ %s\n", strings.ReplaceAll(Text(strings.TrimSpace(v.Answer)), "\n", "\n│ "))
	}
	p := newPage(w)
	Printf(w, "\n%s  (%s)\n", p.paint(labelColours[string(v.Status)], string(v.Status)+"  "+Line(v.ID)), spend(v.Usage))
	if r := v.Report; r != nil {
		if v.Status != event.Completed {
			Printf(w, "  %s\n", Line(r.Message))
		}
		p.report(r)
	}
	for _, a := range v.Approvals {
		Hold(w, a)
		Printf(w, "            rein approve %s, or rein reject %[1]s\n", a.ID)
	}
}

func (p page) report(r *event.Report) {
	each := func(label string, texts []string) {
		for _, text := range texts {
			p.line(label, Line(text))
		}
	}
	// A file's writes and a red gate have lines of their own.
	for _, item := range r.Done {
		if item.File == "" || !slices.Contains(r.Artifacts, item.File) {
			p.line("done", Line(named(item)+again[item.Status]))
		}
	}
	for _, item := range r.NotDone {
		if item.Tool != event.GateTool {
			p.line("not done", fmt.Sprintf("%s (%s): %s", Line(named(item)), item.Status, Line(item.Reason)))
		}
	}
	each("changed", r.Artifacts)
	each("restored", r.RolledBack)
	for _, gate := range r.Gates {
		p.gate(gate)
	}
	each("risk", r.Risks)
	each("note", r.Notes)
	each("needs", r.Needs)
}

func named(item event.Item) string {
	return strings.TrimSpace(item.Tool + " " + cmp.Or(item.Effect, item.File))
}

var again = map[event.Outcome]string{event.Duplicate: " (before, and not again)"}

// Hold writes what a person is asked to decide, with its arguments whole.
func Hold(w io.Writer, a task.Approval) {
	Printf(w, "  needs     %s of %s %s\n            %s\n", a.Level, Line(a.Tool), Line(string(a.Args)), Line(a.Reason))
	if a.Preview != nil {
		Printf(w, "  dry run   %s\n", Line(string(a.Preview)))
	}
}

func spend(s event.Spend) string {
	cost := fmt.Sprintf("$%.4f", s.CostUSD)
	if s.CostUnknown {
		cost = "cost unknown"
	}
	return fmt.Sprintf("%s, %s, %s, %s", count(int64(s.Turns), "turn"), count(int64(s.ToolCalls), "tool call"), count(s.InputTokens+s.OutputTokens, "token"), cost)
}

func count(n int64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
