package hook

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/go-json-experiment/json"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/manifest"
)

// Call is one of Claude's calls as Rein is asked about it.
type Call struct {
	Act api.Act
	// Otherwise is what a report is of, if no call like Act awaits one.
	Otherwise *api.Act
	// Refusal is set if the disk shows that the call reaches a file that it may not.
	// Act is then that reading or writing, so that the trail has it.
	Refusal string
	// Hint is what Claude could do if the call is denied.
	Hint string
}

// input holds the arguments of all the tools of Claude's that Rein has one for.
type input struct {
	edit
	File     string `json:"file_path"`
	Notebook string `json:"notebook_path"`
	Path     string `json:"path"`
	Content  string `json:"content"`
	Source   string `json:"new_source"`
	Edits    []edit `json:"edits"`
	Pattern  string `json:"pattern"`
	Glob     string `json:"glob"`
	Fold     bool   `json:"-i"`
	Command  string `json:"command"`
	URL      string `json:"url"`
}

type edit struct {
	Old string `json:"old_string"`
	New string `json:"new_string"`
	All bool   `json:"replace_all"`
}

// harmless tools touch only Claude's own state. A subagent's calls come to the hook themselves.
var harmless = strings.Fields(`TodoWrite TodoRead TaskCreate TaskGet TaskList TaskUpdate TaskOutput TaskStop BashOutput KillShell
	AskUserQuestion EnterPlanMode ExitPlanMode ToolSearch ListAgents Skill StructuredOutput ReportFindings SubagentHandback`)

// Harmless reports whether a call needs no verdict.
func (e *Event) Harmless(disk fs.FS) bool {
	var in struct {
		File      string `json:"file_path"`
		Isolation string `json:"isolation"`
	}
	if slices.Contains(harmless, e.Tool) {
		return true
	} else if json.Unmarshal(e.Input, &in) != nil {
		return false
	}
	switch e.Tool {
	case "Agent", "Task":
		return in.Isolation == "" // else it works in another tree, or on another machine
	case "Read", "Write", "Edit":
		// Beside CONFIG/projects/PROJECT/SESSION.jsonl, Claude keeps long outputs and its plans.
		projects := path.Dir(path.Dir(e.Transcript))
		file, err := locate(disk, e.Cwd, in.File)
		in := func(folder string) bool {
			actual, err := locate(disk, "/", folder)
			return err == nil && path.Dir(file) == actual
		}
		return err == nil && path.IsAbs(projects) && path.Base(projects) == "projects" && (in(path.Dir(projects)+"/plans") && path.Ext(file) == ".md" ||
			e.Tool == "Read" && in(strings.TrimSuffix(e.Transcript, ".jsonl")+"/tool-results"))
	}
	return false
}

type args = map[string]any

// Call maps a call of Claude's to an agent's tools. One that Rein has no tool for goes by its own name.
func (p *Project) Call(agent string, e *Event) (Call, error) {
	c := Call{Act: api.Act{Tool: e.Tool, Args: e.Input}}
	if mapping := mappings[e.Tool]; mapping != nil {
		var in input
		if err := json.Unmarshal(e.Input, &in); err != nil {
			return c, fmt.Errorf("the arguments of %s cannot be read: %w", e.Tool, err)
		}
		var err error
		if c, err = mapping(p, e, in); err != nil {
			return c, err
		}
	}
	for _, act := range []*api.Act{&c.Act, c.Otherwise} {
		if act != nil {
			act.Agent, act.Conversation, act.SelfRun, act.Report = agent, "claude-"+e.Session, true, e.report()
		}
	}
	return c, nil
}

var mappings = map[string]func(*Project, *Event, input) (Call, error){
	"Read": (*Project).read, "NotebookRead": (*Project).read,
	"Write": (*Project).write, "Edit": (*Project).write, "MultiEdit": (*Project).write, "NotebookEdit": (*Project).write,
	"Glob": (*Project).list, "LS": (*Project).list, "Grep": (*Project).search,
	"Bash": (*Project).run, "Monitor": (*Project).run,
	"WebFetch": func(_ *Project, _ *Event, in input) (Call, error) {
		return propose(manifest.NetworkRequest, args{"url": in.URL}), nil
	},
}

func propose(tool string, a args) Call {
	encoded, _ := event.Marshal(a) // strings from valid JSON, or paths that locate has checked
	return Call{Act: api.Act{Tool: tool, Args: encoded}}
}

// standsFor reports whether the manifest says nothing of a tool, and allows a broader one.
func (p *Project) standsFor(broader, tool string) bool {
	_, named := p.bounds.Tools[tool]
	return !named && p.bounds.Tools[broader]
}

func (p *Project) read(e *Event, in input) (Call, error) {
	file, err := p.judged(e.Cwd, cmp.Or(in.File, in.Notebook), false)
	return propose(manifest.ReadFile, args{"path": file}), err
}

func (p *Project) write(e *Event, in input) (Call, error) {
	given := in.File
	if e.Tool == "NotebookEdit" {
		given = in.Notebook
	}
	file, err := p.judged(e.Cwd, given, true)
	switch e.Tool {
	case "Write":
		return propose(manifest.WriteFile, args{"path": file, "content": in.Content}), err
	case "NotebookEdit":
		in.edit = edit{Old: "(a cell)", New: in.Source}
	case "MultiEdit":
		var olds, news []string
		for _, each := range in.Edits {
			olds, news = append(olds, each.Old), append(news, each.New)
		}
		in.edit = edit{Old: strings.Join(olds, "\n"), New: strings.Join(news, "\n")}
	}
	// With nothing to replace, Edit makes the file.
	if in.Old == "" || p.standsFor(manifest.WriteFile, manifest.EditFile) {
		return propose(manifest.WriteFile, args{"path": file, "content": in.New}), err
	}
	return propose(manifest.EditFile, args{"path": file, "old_text": in.Old, "new_text": in.New, "replace_all": in.All}), err
}

func (p *Project) list(e *Event, in input) (Call, error) {
	base, glob := doublestar.SplitPattern(cmp.Or(in.Pattern, "*"))
	if strings.Contains(glob, "..") {
		return Call{}, errors.New(`a pattern may have ".." only before its first wildcard`)
	}
	if !path.IsAbs(base) && !strings.HasPrefix(base, "~") {
		base = cmp.Or(in.Path, ".") + "/" + base
	}
	folder, err := p.judged(e.Cwd, base, false)
	if p.standsFor(manifest.ReadFile, manifest.ListFiles) {
		return propose(manifest.ReadFile, args{"path": folder + "/"}), err
	}
	return propose(manifest.ListFiles, args{"path": folder, "glob": glob}), err
}

func (p *Project) run(e *Event, in input) (Call, error) {
	if e.Tool == "Monitor" && in.Command == "" {
		return Call{Act: api.Act{Tool: e.Tool, Args: e.Input}}, nil // it opens a socket
	}
	cwd, err := locate(p.disk, "/", e.Cwd)
	if err != nil {
		return Call{}, err
	}
	c, tests := propose(manifest.RunCommand, args{"command": in.Command}), strings.TrimSpace(p.bounds.Tests)
	switch testing := tests != "" && strings.Trim(in.Command, " \n") == tests; {
	case testing && e.Name != before:
		// The line may have changed the folder, so where it began is not known.
		return Call{Act: propose(manifest.RunTests, args{}).Act, Otherwise: &c.Act}, nil
	case testing && cwd == p.root:
		return propose(manifest.RunTests, args{}), nil
	case !p.bounds.Tools[manifest.RunCommand] && tests != "":
		c.Hint = "Bash may run only this line, from the project's root: " + tests
	case p.bounds.Tools[manifest.RunCommand] && e.Name == before:
		return p.reached(c, cwd, in.Command)
	}
	return c, nil
}
