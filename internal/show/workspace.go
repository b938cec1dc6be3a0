package show

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/manifest"
	"github.com/rein-harness/rein/internal/task"
)

// How much of an action is shown. The task's events have the rest.
const (
	okLines     = 6
	failedLines = 30
	diffLines   = 80
	shownFiles  = 20
)

// gist returns what a person needs of a workspace tool's arguments, and false for any other tool.
func gist(p *event.Proposed) (string, bool) {
	var args struct {
		Path    string  `json:"path"`
		Command string  `json:"command"`
		Pattern string  `json:"pattern"`
		Glob    string  `json:"glob"`
		Start   float64 `json:"start_line"`
		End     float64 `json:"end_line"`
	}
	if json.Unmarshal(p.Args, &args) != nil {
		return "", false
	}
	switch p.Tool {
	case manifest.ReadFile:
		if args.End > 0 {
			return fmt.Sprintf("%s, lines %.0f to %.0f", args.Path, max(1, args.Start), args.End), true
		} else if args.Start > 0 {
			return fmt.Sprintf("%s, from line %.0f", args.Path, args.Start), true
		}
		return args.Path, args.Path != ""
	case manifest.WriteFile, manifest.EditFile, manifest.DeleteFile:
		return args.Path, args.Path != ""
	case manifest.Search:
		return strings.TrimSpace("/" + args.Pattern + "/ " + strings.TrimSpace(args.Path+" "+args.Glob)), args.Pattern != ""
	case manifest.RunCommand:
		return "$ " + args.Command, args.Command != ""
	case manifest.ListFiles, manifest.GitDiff, manifest.RunTests, manifest.UpdatePlan:
		return strings.TrimSpace(args.Path + " " + args.Glob), true
	}
	return "", false
}

// worked writes the outcome of a tool that touches the workspace.
func (s *Steps) worked(a *step, tool string, status event.Outcome) {
	var result struct {
		ExitCode *int         `json:"exit_code"`
		Output   string       `json:"output"`
		Lines    int64        `json:"total_lines"`
		Total    int64        `json:"total"`
		Entries  []string     `json:"entries"`
		Matches  []event.JSON `json:"matches"`
		Diff     string       `json:"diff"`
	}
	o := a.outcome
	_ = json.Unmarshal(o.Result, &result) // a command tool's result has any shape
	var says string
	switch _, builtin := gist(a.Proposed); {
	case o.Reason != "":
		says = Line(o.Reason)
	case !builtin:
		says = preview(o)
	case a.Tool == manifest.ReadFile && result.Entries == nil:
		says = count(result.Lines, "line")
	case a.Tool == manifest.ReadFile || a.Tool == manifest.ListFiles:
		says = count(result.Total+int64(len(result.Entries)), "name")
	case a.Tool == manifest.Search:
		says = count(int64(len(result.Matches)), "matching line")
	case a.Tool == manifest.GitDiff:
		says = count(int64(len(linesOf(result.Diff))), "line")
	}
	if says != "" {
		tool += ": " + says
	}
	if s.line(string(status), tool); result.ExitCode != nil && status == event.OK {
		s.output(result.Output, okLines)
	} else if result.ExitCode != nil {
		s.output(result.Output, failedLines)
	}
}

func (s *Steps) changes(changes []event.Change) {
	for i, c := range changes {
		if i == shownFiles {
			s.line("", "… "+count(int64(len(changes)-i), "more file"))
			break
		}
		s.explained = nil
		s.line(string(c.Kind), Line(c.Path))
		s.diff(c.Diff, diffLines)
	}
}

// tended writes the end of one of the harness's own actions on the workspace. It says nothing of those that are routine.
func (s *Steps) tended(a *step, d *event.Verified) {
	o := cmp.Or(a.outcome, &event.Executed{})
	switch back := s.task.Work.Rollback; {
	case d.Gate != nil:
		if s.gate(*d.Gate); !d.Gate.Passed && !slices.Contains(s.explained, d.Gate.Command) {
			s.explained = append(s.explained, d.Gate.Command)
			s.output(d.Gate.Output, failedLines)
		}
	case d.Status != event.OK:
		s.line(string(d.Status), Line(a.Tool+": "+cmp.Or(o.Reason, d.Reason)))
	case a.Tool == event.RollbackTool && back != nil:
		s.line("rollback", count(int64(len(back.Restored)), "file")+" put back")
	}
}

func (p page) gate(g event.Gate) {
	took := time.Duration(g.DurationMS * float64(time.Millisecond)).Round(10 * time.Millisecond)
	if g.Passed {
		p.line("gate", fmt.Sprintf("%s  %s (%s)", p.paint(green, "green"), Line(g.Command), took))
	} else {
		p.line("gate", fmt.Sprintf("%s    %s: %s (%s)", p.paint(red, "red"), Line(g.Command), Line(g.Reason), took))
	}
}

var stepMarks = map[string]string{task.StepDone: "[x]", task.StepInProgress: "[>]"}

func (s *Steps) plan(p task.Plan) {
	for _, step := range p.Steps {
		s.line("plan", cmp.Or(stepMarks[step.Status], "[ ]")+" "+Short(step.Step, width))
	}
	for _, risk := range p.Risks {
		s.line("risk", Short(risk, width))
	}
}
