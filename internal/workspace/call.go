package workspace

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/manifest"
)

// Call is one action of a tool that touches the workspace.
type Call struct {
	Action string
	Tool   *manifest.Tool
	Args   event.JSON
	// MayDelete lets a command delete files that were there before the task.
	MayDelete      bool
	IdempotencyKey string
	Principal      event.Principal
}

// arguments are those of all the built-in tools.
type arguments struct {
	Path string `json:"path"`
	// The schema's integers may be written as 3.0 or 1e3.
	StartLine  float64 `json:"start_line"`
	EndLine    float64 `json:"end_line"`
	Glob       string  `json:"glob"`
	Pattern    string  `json:"pattern"`
	IgnoreCase bool    `json:"ignore_case"`
	Content    string  `json:"content"`
	OldText    string  `json:"old_text"`
	NewText    string  `json:"new_text"`
	ReplaceAll bool    `json:"replace_all"`
	Command    string  `json:"command"`
}

// action is a call while it is carried out.
type action struct {
	*Tree
	disk
	call Call
	args arguments
	// notice goes out with the outcome, whatever that is.
	notice  string
	conceal *strings.Replacer
	// linked finds the denied files that have a second name, when that first matters.
	linked func() map[inode]bool
}

func (t *Tree) action(call Call) (*action, error) {
	d, err := t.openDisk()
	linked := func() map[inode]bool { return t.linkedAmong(t.deniedPaths(context.Background(), func(string) {})) }
	return &action{Tree: t, disk: d, call: call, conceal: t.concealer(nil), linked: sync.OnceValue(linked)}, err
}

var builtins = map[string]func(*action, context.Context) (*Outcome, error){
	manifest.ReadFile:   (*action).readFile,
	manifest.ListFiles:  (*action).listFiles,
	manifest.Search:     (*action).search,
	manifest.WriteFile:  (*action).writeFile,
	manifest.EditFile:   (*action).editFile,
	manifest.DeleteFile: (*action).deleteFile,
	manifest.GitDiff:    (*action).gitDiff,
	manifest.RunTests:   (*action).runTests,
	manifest.RunCommand: (*action).runCommand,
}

// Call carries out an action. One that has changed something before gives the outcome that it had then.
func (t *Tree) Call(ctx context.Context, call Call) (*Outcome, error) {
	a, err := t.action(call)
	if err != nil {
		return settle(nil, err)
	}
	defer func() { _ = a.root.Close() }()
	if recorded, err := a.catchUp(ctx); recorded != nil || err != nil {
		return settle(recorded, err)
	}
	outcome, err := a.carryOut(ctx)
	if r, ok := errors.AsType[*refusal](err); ok {
		r.outcome.Notice = a.notice
	}
	return settle(outcome, err)
}

func (a *action) carryOut(ctx context.Context) (*Outcome, error) {
	tool := a.call.Tool
	if tool.Timeout > 0 {
		var cancel func()
		ctx, cancel = context.WithTimeout(ctx, tool.Timeout)
		defer cancel()
	}
	if tool.Builtin == "" && tool.Command != nil {
		return a.runTool(ctx)
	}
	builtin := builtins[tool.Builtin]
	if builtin == nil {
		return nil, fmt.Errorf("%s is not a tool of the workspace", tool.Name)
	}
	if len(a.call.Args) > 0 && json.Unmarshal(a.call.Args, &a.args) != nil {
		return nil, failed("The arguments do not match the tool's input.")
	}
	return builtin(a, ctx)
}

// catchUp returns the action's recorded outcome, or else notes what others have changed.
func (a *action) catchUp(ctx context.Context) (recorded *Outcome, err error) {
	if !a.place.Exclusive {
		return nil, nil
	}
	err = a.locked(ctx, func(c *checkpoint) (err error) {
		if recorded = c.recorded(a.call.Action); recorded == nil {
			a.notice, err = c.drift(false)
		}
		return err
	})
	if errors.Is(err, errNoJournal) {
		if !a.held() {
			return nil, errNotHeld
		}
		head, _ := a.repository(ctx).head(ctx) // a checkpoint needs no git
		a.notice, err = journalGone, a.begin(head)
	}
	return recorded, err
}

// Recall returns an action's recorded outcome, after finishing its commit if a crash interrupted
// that. It returns nil if the action has changed nothing.
func (t *Tree) Recall(action string) (recorded *Outcome, err error) {
	err = t.locked(context.Background(), func(c *checkpoint) error {
		recorded = c.recorded(action)
		return nil
	})
	if errors.Is(err, errNoJournal) {
		return nil, nil
	}
	return settle(recorded, err)
}

func (j *journal) recorded(action string) *Outcome {
	if outcome := j.outcomes[action]; outcome != nil && action != "" {
		copied := *outcome
		return &copied
	}
	return nil
}

// succeed is the outcome of a built-in tool that did its job.
func (a *action) succeed(result any) (*Outcome, error) {
	encoded, err := event.Marshal(result)
	return &Outcome{Status: event.OK, Result: encoded, Notice: a.notice}, err
}

// record commits an action's steps together with its outcome.
func (a *action) record(c *checkpoint, steps []step, outcome *Outcome) (*Outcome, error) {
	outcome, err := c.commit(intent{Action: a.call.Action, Steps: steps, Ran: a.call.Tool.Command != nil || a.call.Tool.Builtin == manifest.RunCommand, Outcome: outcome})
	if err != nil || outcome == nil {
		return nil, err
	}
	copied := *outcome
	return &copied, nil
}
