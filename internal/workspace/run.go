package workspace

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/rein-harness/rein/internal/egress"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/host"
	"github.com/rein-harness/rein/internal/manifest"
	"github.com/rein-harness/rein/internal/sandbox"
)

// ran is a command that has ended, with its writes still staged.
type ran struct {
	*sandbox.Result
	// hidden lists what it could not see, and present all that was in the workspace before it began.
	hidden, present []string
	conceal         *strings.Replacer
	// refused is the first host that its proxy turned down.
	refused atomic.Pointer[host.Refusal]
}

// blocked says why a host that the command tried was refused, or is empty.
func (r *ran) blocked() string {
	if why := r.refused.Load(); why != nil {
		return event.Cut(r.conceal.Replace((*why).Error()), 1024)
	}
	return ""
}

func (r *ran) close() { _ = r.Close() }

// failure says how the command failed, or is empty.
func (r *ran) failure() string {
	switch {
	case r.Killed == sandbox.KilledTime:
		return "killed at its time limit"
	case r.Killed == sandbox.KilledStopped:
		return "stopped"
	case r.Killed != "":
		return "killed at its limit of " + r.Killed
	case r.ExitCode != 0:
		return fmt.Sprintf("exit status %d", r.ExitCode)
	}
	return ""
}

func notStarted(why error) error {
	return &refusal{Outcome{Status: event.Failed, Code: event.CodeNotSent, Reason: "The command was not run: " + strings.TrimSuffix(why.Error(), ".") + "."}}
}

// run runs a command in the agent's sandbox. spec has what is particular to this run, and stated
// is the manifest's command, if it is one.
func (t *Tree) run(ctx context.Context, spec sandbox.Spec, stated *manifest.Command) (*ran, error) {
	env, r := t.spec.Sandbox.Env, &ran{conceal: t.concealer(stated)}
	if stated != nil {
		env = merged(env, stated.Env)
	}
	resolved := map[string]string{}
	for name, template := range env {
		var err error
		if resolved[name], err = template.Resolve(); err != nil {
			return nil, notStarted(err)
		}
	}
	spec.Root, spec.Env, spec.Memory = t.place.Root, merged(resolved, spec.Env), t.spec.Sandbox.Memory
	spec.Denies, spec.Secret, spec.State = t.scope.Denied, t.store.secret, t.store.path(sandboxFolder, t.place.Root)
	spec.DeniesKey = fmt.Sprintf("%q", [][]string{t.spec.Scope.Denied, t.hidden})
	for _, name := range t.spec.Sandbox.Read {
		if rest, ok := strings.CutPrefix(name, "~"); ok {
			home, err := os.UserHomeDir()
			if err != nil {
				return nil, notStarted(err)
			}
			name = home + rest
		} else if !filepath.IsAbs(name) {
			name = filepath.Join(t.place.Root, name)
		}
		spec.Read = append(spec.Read, filepath.Clean(name))
	}
	if len(t.spec.Sandbox.Network) > 0 {
		spec.Proxy = egress.Proxy(t.spec.Sandbox.Network, func(why host.Refusal) { r.refused.CompareAndSwap(nil, &why) })
	}
	if err := os.MkdirAll(spec.State, 0o700); err != nil {
		return nil, err
	} else if err := os.Chtimes(spec.State, time.Time{}, time.Now()); err != nil { // for sweep
		return nil, err
	}
	// A survey that ctx cut short is never used, since no command starts then.
	r.hidden, r.present = t.survey(ctx)
	spec.Hidden = r.hidden
	var err error
	if r.Result, err = sandbox.Run(ctx, spec); errors.Is(err, context.DeadlineExceeded) {
		return nil, notStarted(errors.New("its time limit passed before it could start"))
	} else if err != nil {
		return nil, notStarted(errors.New(r.conceal.Replace(err.Error())))
	}
	r.Output = r.conceal.Replace(r.Output)
	return r, nil
}

// concealer hides the variables that commands get, which they may also have left in files. stated may be nil.
func (t *Tree) concealer(stated *manifest.Command) *strings.Replacer {
	templates := slices.Collect(maps.Values(t.spec.Sandbox.Env))
	for _, gate := range t.spec.Gates {
		templates = append(templates, gate.Command.Args...)
	}
	if stated != nil {
		templates = slices.AppendSeq(append(templates, stated.Args...), maps.Values(stated.Env))
	}
	return manifest.Concealer(templates...)
}

func merged[V any](under, over map[string]V) map[string]V {
	all := map[string]V{}
	maps.Copy(all, under)
	maps.Copy(all, over)
	return all
}

// argumentsOf gives a command's argument list. The variables go in first, so that no value can name one.
func argumentsOf(command *manifest.Command, given map[string]event.JSON) ([]string, error) {
	if command.Args == nil {
		return sandbox.Shell(command.Line), nil
	}
	var pairs, args []string
	for _, name := range command.Takes {
		value := event.Plain(given[name])
		if strings.ContainsRune(value, 0) {
			return nil, notStarted(fmt.Errorf("the argument %s holds a NUL", name))
		}
		pairs = append(pairs, "{"+name+"}", value)
	}
	fill := strings.NewReplacer(pairs...)
	for _, template := range command.Args {
		item, err := template.Resolve()
		if err != nil {
			return nil, notStarted(err)
		}
		filled := fill.Replace(item)
		if strings.HasPrefix(filled, "-") && !strings.HasPrefix(item, "-") && !slices.Contains(args, "--") {
			return nil, notStarted(fmt.Errorf(`the value for %s starts with "-", and the program would take it for an option`, template))
		}
		args = append(args, filled)
	}
	return args, nil
}
