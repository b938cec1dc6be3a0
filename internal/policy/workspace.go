package policy

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/expr"
	"github.com/rein-harness/rein/internal/manifest"
	"github.com/rein-harness/rein/internal/scope"
	"github.com/rein-harness/rein/internal/shell"
	"github.com/rein-harness/rein/internal/task"
)

// builtinArgs are those of the built-in tools that the policy itself reads.
type builtinArgs struct {
	Path    string `json:"path"`
	Command string `json:"command"`
	URL     string `json:"url"`
	Method  string `json:"method"`
}

// builtin judges the arguments of a built-in tool, as far as that can be done without the disk or the
// network. The executor asks again about where links and redirects lead.
func (r Ruling) builtin(agent *manifest.Agent, t *task.Task, a *task.Action, vars *expr.Vars) Ruling {
	tool := agent.Tools[a.Tool]
	var args builtinArgs
	if err := json.Unmarshal(r.sent(a), &args); err != nil {
		return r.deny(event.CodeInvalidArguments, "The arguments cannot be read: "+err.Error())
	}
	switch {
	case tool.Builtin == manifest.NetworkRequest:
		r.Read = args.Method == "" || args.Method == "GET" || args.Method == "HEAD"
		if err := agent.Hosts.CheckURL(args.URL); err != nil {
			return r.from(tool.Source).deny(event.CodeHostNotAllowed, sentence(err))
		}
	case tool.Builtin == manifest.RunCommand:
		return r.commandLine(agent, t, a, args.Command)
	case tool.InWorkspace() && tool.Builtin != manifest.RunTests:
		return r.file(agent, t, a, args.Path, vars)
	}
	return r
}

func (r Ruling) sent(a *task.Action) event.JSON {
	if r.Args != nil {
		return r.Args
	}
	return a.Args
}

func scopeOf(agent *manifest.Agent, t *task.Task) *scope.Scope {
	var hidden []string
	if t.Workspace.Trace != "" {
		hidden = []string{t.Workspace.Trace}
	}
	return scope.New(agent.Workspace.Scope, t.Workspace.Protected, hidden)
}

func (r Ruling) file(agent *manifest.Agent, t *task.Task, a *task.Action, given string, vars *expr.Vars) Ruling {
	tool, s := agent.Tools[a.Tool], scopeOf(agent, t)
	path, err := scope.Clean(t.Workspace.Root, cmp.Or(given, "."))
	switch {
	case err != nil:
	case !tool.ReadOnly:
		r.File, err = path, s.Write(path)
	case a.SelfRun && tool.Builtin == manifest.ReadFile && !strings.HasSuffix(given, "/"):
		err = s.Read(path)
	default:
		err = s.List(path) // only the executor can tell a file from a folder
	}
	if err != nil {
		return r.from(agent.Workspace.Source).deny(event.CodeOutOfScope, sentence(err))
	}
	if changed := changedFiles(t); r.File != "" && !slices.Contains(changed, path) {
		if err := s.Count(len(changed) + 1); err != nil {
			return r.from(agent.Workspace.FilesSource).deny(event.CodeMaxFiles, "No other file may be changed: "+sentence(err))
		}
	}
	if path == given {
		return r
	}
	// Rules, people and the tool all get the one spelling, so that none is slipped past a rule.
	if r.Args, err = with(r.sent(a), "path", path); err == nil {
		r.Digest, err = Digest(r.Args)
	}
	if vars.Args = expr.NewDoc(r.Args); err != nil {
		return r.fail("encoding the arguments", err)
	}
	return r
}

// changedFiles adds to the journal's files those that an outside agent was allowed to write itself.
func changedFiles(t *task.Task) []string {
	var paths []string
	for _, c := range t.Work.Changes {
		paths = append(paths, c.Path)
	}
	if t.Outside == "" {
		return paths
	}
	for _, a := range slices.Concat(t.Done, t.Open) {
		if lent := a.Phase == task.Lent || a.Outcome != nil && a.Outcome.Status != event.Failed; lent && a.SelfRun && a.Decision.File != "" {
			paths = append(paths, a.Decision.File)
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

func (r Ruling) commandLine(agent *manifest.Agent, t *task.Task, a *task.Action, line string) Ruling {
	var err error
	if r.segments, err = shell.Segments(line); err != nil {
		r.Retryable = true
		return r.deny(event.CodeInvalidArguments, "The command cannot be judged: "+sentence(err))
	}
	if !a.SelfRun {
		return r
	}
	// No sandbox stands behind a command that an outside agent runs itself, so its words are all that can be checked.
	s := scopeOf(agent, t)
	read, written := shell.Paths(r.segments)
	for i, word := range slices.Concat(written, read) {
		path, err := scope.Clean(t.Workspace.Root, word)
		switch writes := i < len(written); {
		case slices.Contains([]string{"/dev/null", "/dev/stdout", "/dev/stderr"}, word) || !writes && (err != nil || !s.Denied(path)):
			continue
		case err == nil:
			err = s.Write(path)
		}
		if err != nil {
			return r.from(agent.Workspace.Source).deny(event.CodeOutOfScope, sentence(err))
		}
	}
	return r
}

// everySegment applies the rules to each simple command of a shell line, as if it had been proposed alone.
func (r Ruling) everySegment(tool *manifest.Tool, a *task.Action, vars *expr.Vars) Ruling {
	whole := vars.Args
	defer func() { vars.Args = whole }()
	for _, segment := range r.segments {
		if r.Decision == event.Deny || len(tool.Rules) == 0 {
			break
		}
		args, err := with(r.sent(a), "command", segment.Text)
		if err != nil {
			return r.fail("encoding the arguments", err)
		}
		vars.Args = expr.NewDoc(args)
		r = r.rules(tool, vars)
	}
	return r
}

// grave asks a person before a tool deletes, pushes, publishes or deploys.
func (r Ruling) grave(tool *manifest.Tool) Ruling {
	if !tool.Guarded || r.Decision != event.Allow {
		return r
	}
	if tool.Command != nil {
		r.segments, _ = shell.Segments(tool.Command.Line) // one that cannot be read fails in the shell too
	}
	what := shell.Grave(r.segments)
	if tool.Builtin == manifest.DeleteFile {
		what = "deletes " + r.File
	}
	if what != "" {
		r.Decision, r.Rule, r.Source = event.NeedsConfirmation, event.CodeConfirmation, tool.Source
		r.Reason = "This " + what + ", so it needs the user's confirmation."
	}
	return r
}

// with returns arguments with one of them replaced.
func with(args event.JSON, name, value string) (event.JSON, error) {
	var members map[string]event.JSON
	if err := json.Unmarshal(args, &members); err != nil {
		return nil, err
	}
	members[name] = event.Text(value)
	return event.Marshal(members)
}

func sentence(err error) string { return strings.TrimSuffix(err.Error(), ".") + "." }
