package workspace

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/manifest"
	"github.com/rein-harness/rein/internal/sandbox"
)

const maxGateOutput = 8000

// exit is the result of run_command and run_tests, and of any command that fails.
type exit struct {
	ExitCode int    `json:"exit_code"`
	Output   string `json:"output"`
}

func (a *action) runCommand(ctx context.Context) (*Outcome, error) {
	if strings.ContainsRune(a.args.Command, 0) {
		return nil, notStarted(errors.New("it holds a NUL"))
	}
	return a.execute(ctx, sandbox.Spec{Args: sandbox.Shell(a.args.Command)})
}

func (a *action) runTests(ctx context.Context) (*Outcome, error) {
	if a.call.Tool.Command == nil {
		return nil, failed("There are no tests to run: the manifest has no quality gate, and gives run_tests no command.")
	}
	args, err := argumentsOf(a.call.Tool.Command, nil)
	if err != nil {
		return nil, err
	}
	return a.execute(ctx, sandbox.Spec{Args: args})
}

// runTool runs a manifest's `command` tool.
func (a *action) runTool(ctx context.Context) (*Outcome, error) {
	var given map[string]event.JSON
	if len(a.call.Args) > 0 && json.Unmarshal(a.call.Args, &given) != nil {
		return nil, failed("The arguments are not an object.")
	}
	args, err := argumentsOf(a.call.Tool.Command, given)
	if err != nil {
		return nil, err
	}
	return a.execute(ctx, sandbox.Spec{Args: args, Stdin: a.call.Args, SplitOutput: true, Env: map[string]string{
		"REIN_TENANT": a.call.Principal.Tenant, "REIN_USER": a.call.Principal.User, "REIN_IDEMPOTENCY_KEY": a.call.IdempotencyKey,
	}})
}

func (a *action) execute(ctx context.Context, spec sandbox.Spec) (*Outcome, error) {
	r, err := a.run(ctx, spec, a.call.Tool.Command)
	if err != nil {
		return nil, err
	}
	defer r.close()
	if r.Killed != "" || len(r.Writes) == 0 {
		return a.conclude(r, &sorted{})
	}
	may := rights{write: !a.call.Tool.ReadOnly, delete: a.call.MayDelete}
	if !a.place.Exclusive {
		return a.conclude(r, a.withoutJournal(r, may))
	}
	// The command has run, so what it did is kept even if its time ends just now.
	ctx = context.WithoutCancel(ctx)
	var outcome *Outcome
	err = a.locked(ctx, func(c *checkpoint) error {
		s, err := c.sort(ctx, r, may)
		if err != nil {
			return err
		} else if outcome, err = a.conclude(r, s); err != nil {
			return err
		}
		outcome.Changes = c.report(s.kept, r.conceal)
		outcome, err = a.record(c, s.kept, outcome)
		return err
	})
	return outcome, err
}

// conclude gives a command's outcome, once it is known what becomes of its writes.
func (a *action) conclude(r *ran, s *sorted) (*Outcome, error) {
	outcome := &Outcome{Status: event.OK, Notice: sentences(a.notice, s.notice), CutShort: r.Killed != "", Blocked: r.blocked()}
	if why := r.failure(); outcome.CutShort {
		outcome.Status, outcome.Reason = event.Failed, "The command was "+why+", and none of its changes to files were kept."
	} else if why != "" {
		outcome.Status, outcome.Reason = event.Failed, "The command ended with "+why+"."
	}
	if s.status != "" {
		outcome.Status, outcome.Code, outcome.Reason = s.status, s.code, sentences(outcome.Reason, s.reason)
	}
	outcome.Reason, outcome.Notice = r.conceal.Replace(outcome.Reason), r.conceal.Replace(outcome.Notice)
	if outcome.Status == event.OK && a.call.Tool.Builtin == "" {
		outcome.Result = event.ResultOf(r.Stdout, r.conceal)
		return outcome, nil
	}
	var err error
	outcome.Result, err = event.Marshal(exit{r.ExitCode, ends(r.conceal.Replace(string(r.Stdout))+r.Output, resultRoom)})
	return outcome, err
}

// Gate runs a quality gate. Of what it writes, only what git ignores is kept. It returns an error,
// and no verdict, if ctx ends first.
func (t *Tree) Gate(ctx context.Context, action string, gate manifest.Gate) (*event.Gate, error) {
	verdict := &event.Gate{Command: gate.Command.Line, OnFail: gate.OnFail}
	began := time.Now()
	r, err := t.runGate(ctx, gate)
	if err == nil {
		defer r.close()
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	} else if refused, ok := errors.AsType[*refusal](err); ok {
		verdict.Reason = strings.TrimSuffix(refused.Error(), ".")
		return verdict, nil
	} else if err != nil {
		return nil, err
	}
	verdict.Reason, verdict.Output, verdict.Blocked = r.failure(), ends(r.Output, maxGateOutput), r.blocked()
	verdict.Passed, verdict.DurationMS = verdict.Reason == "", float64(time.Since(began).Microseconds())/1000
	if r.Killed != "" || len(r.Writes) == 0 {
		return verdict, nil
	}
	err = t.locked(ctx, func(c *checkpoint) error {
		s, err := c.sort(ctx, r, rights{})
		if err == nil {
			_, err = c.commit(intent{Action: action, Steps: s.kept})
		}
		return err
	})
	// The verdict stands even if its by-products cannot be kept, as when the task has ended meanwhile.
	if _, refused := errors.AsType[*refusal](err); err != nil && !refused && !errors.Is(err, errNoJournal) && !errors.Is(err, errNotHeld) {
		return nil, err
	}
	return verdict, nil
}

func (t *Tree) runGate(ctx context.Context, gate manifest.Gate) (*ran, error) {
	args, err := argumentsOf(gate.Command, nil)
	if err != nil {
		return nil, err
	}
	if gate.Timeout > 0 {
		var cancel func()
		ctx, cancel = context.WithTimeout(ctx, gate.Timeout)
		defer cancel()
	}
	return t.run(ctx, sandbox.Spec{Args: args}, gate.Command)
}
