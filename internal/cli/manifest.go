package cli

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rein-harness/rein/examples/refunds"
	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/guide"
	"github.com/rein-harness/rein/internal/manifest"
	"github.com/rein-harness/rein/internal/scope"
	"github.com/rein-harness/rein/internal/show"
)

//go:embed templates
var templates embed.FS

var usualPaths = []string{filepath.Join(".agent", "harness.yaml"), "harness.yaml"}

// source is the flags that name a manifest.
type source struct{ file, model, workspace string }

func (s *source) flags(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&s.file, "file", "f", "", "the manifest (default .agent/harness.yaml, then harness.yaml)")
	modelFlag(cmd, &s.model)
	workspaceFlag(cmd, &s.workspace)
}

func workspaceFlag(cmd *cobra.Command, dir *string) {
	cmd.Flags().StringVar(dir, "workspace", "", "the `folder` that the agent works in (default the one that holds the manifest's .agent, else the current one)")
}

func modelFlag(cmd *cobra.Command, model *string) {
	cmd.Flags().StringVar(model, "model", "", "the model as `PROVIDER/NAME`, in place of the manifest's")
}

// load reads and compiles a manifest, with its guides and the tools of its MCP servers.
func (s source) load(ctx context.Context) (manifest.Bundle, *manifest.Agent, error) {
	if s.file == "" {
		i := slices.IndexFunc(usualPaths, func(path string) bool { _, err := os.Stat(filepath.Join(s.workspace, path)); return err == nil })
		if i < 0 {
			return manifest.Bundle{}, nil, usagef("there is no %s here: name a manifest with -f, or write one with `rein init`", strings.Join(usualPaths, " or "))
		}
		s.file = filepath.Join(s.workspace, usualPaths[i])
	}
	bundle, err := manifest.Read(s.file)
	var agent *manifest.Agent
	if bundle.Model = s.model; err == nil {
		err = s.importTools(ctx, &bundle)
	}
	if err == nil {
		agent, err = manifest.Compile(bundle)
	}
	if err == nil && agent.Workspace != nil {
		bundle.Place, err = s.place()
	}
	if err == nil && agent.Workspace != nil && agent.Workspace.Exclusive {
		if bundle.Guides, bundle.Skills, err = guide.Load(ctx, bundle.Workspace, scope.New(agent.Workspace.Scope, nil, nil)); err == nil {
			agent, err = manifest.Compile(bundle)
		}
	}
	// An editor can follow the path that was typed. What is stored has only the file's name.
	faults, _ := errors.AsType[manifest.Errors](err)
	for i := range faults {
		faults[i].File = s.file
	}
	if err != nil {
		return bundle, nil, usage{err}
	}
	return bundle, agent, nil
}

// place returns the agent's workspace, and where in it the manifest is.
func (s source) place() (api.Place, error) {
	file, err := filepath.Abs(s.file)
	if folder := filepath.Dir(file); s.workspace == "" && filepath.Base(folder) == ".agent" {
		s.workspace = filepath.Dir(folder)
	}
	root, bad := filepath.Abs(s.workspace)
	if err = errors.Join(err, bad); err == nil {
		root, err = filepath.EvalSymlinks(root + "/.") // which also refuses a file
	}
	if err != nil {
		return api.Place{}, fmt.Errorf("the workspace cannot be used: %w", err)
	}
	place := api.Place{Workspace: root}
	if file, err = filepath.EvalSymlinks(file); err == nil {
		place.Manifest, _ = scope.Clean(root, file) // empty for one that is outside
	}
	return place, nil
}

// runnable is load for a manifest that is about to run a task.
func (s source) runnable(ctx context.Context) (manifest.Bundle, *manifest.Agent, error) {
	bundle, agent, err := s.load(ctx)
	if err == nil && agent.Model == nil {
		err = usagef("%s names no model: add one, or pass --model PROVIDER/NAME, or set REIN_MODEL", bundle.File)
	}
	return bundle, agent, err
}

func (a *app) noteModelless(agent *manifest.Agent) {
	if agent.Model == nil {
		show.Printf(a.err, "rein: %s names no model, so it serves only outside agents; for tasks, pass --model PROVIDER/NAME\n", agent.Name)
	}
}

// warnUnset is for a process that will itself resolve an agent's variables.
func (a *app) warnUnset(agent *manifest.Agent) {
	unset := slices.DeleteFunc(agent.Variables(), func(name string) bool { _, set := os.LookupEnv(name); return set })
	if len(unset) > 0 {
		show.Printf(a.err, "rein: %s uses variables that are not set, so what needs them will fail: %s\n", agent.Name, strings.Join(unset, ", "))
	}
}

func (a *app) init() *cobra.Command {
	var file string
	cmd := &cobra.Command{
		Use: "init [starter|refunds|coding]", Short: "Write a starter manifest", Args: cobra.MatchAll(cobra.MaximumNArgs(1), cobra.OnlyValidArgs), ValidArgs: []string{"starter", "refunds", "coding"},
		RunE: func(_ *cobra.Command, args []string) error {
			text, err := templates.ReadFile("templates/starter.yaml")
			next := `rein run "What is in stock?"`
			usual := usualPaths[1]
			if slices.Contains(args, "refunds") {
				text, next = []byte(refunds.Manifest), "rein lint"
			} else if slices.Contains(args, "coding") {
				text, err = templates.ReadFile("templates/coding.yaml")
				usual, next = usualPaths[0], `set its paths and gates, then rein run --model PROVIDER/NAME "Fix ..."`
			}
			file = cmp.Or(file, usual)
			if err == nil {
				err = create(file, text)
			}
			if errors.Is(err, fs.ErrExist) {
				return usagef("%s exists already: choose another name with -f", file)
			} else if err != nil {
				return err
			}
			if !slices.Contains(usualPaths, filepath.Clean(file)) {
				next += " -f " + file
			}
			return a.print(map[string]string{"file": file}, func() { show.Printf(a.out, "Wrote %s. Next: %s\n", file, next) })
		},
	}
	cmd.Flags().StringVarP(&file, "file", "f", "", "the file to write (default harness.yaml, and .agent/harness.yaml for coding)")
	return cmd
}

//nolint:gosec // a manifest is source code, at a path that the user chose
func create(path string, text []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = f.Write(text)
	return errors.Join(err, f.Close())
}

func (a *app) lint() *cobra.Command {
	var from source
	cmd := &cobra.Command{Use: "lint", Short: "Check a manifest", Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
		type result struct {
			OK        bool            `json:"ok"`
			Name      string          `json:"name,omitempty"`
			Version   string          `json:"version,omitempty"`
			Variables []string        `json:"variables"`
			Errors    manifest.Errors `json:"errors"`
		}
		_, agent, err := from.load(cmd.Context())
		if faults, ok := errors.AsType[manifest.Errors](err); ok && a.json {
			return errors.Join(a.print(result{Errors: faults}, nil), exit(exitUsage))
		} else if err != nil {
			return err
		}
		return a.print(result{true, agent.Name, agent.Version, agent.Variables(), nil}, func() {
			show.Printf(a.out, "%s is valid (version %s).\n", agent.Name, agent.Version)
			if variables := agent.Variables(); len(variables) > 0 {
				show.Printf(a.out, "It needs these variables where it runs: %s\n", strings.Join(variables, ", "))
			}
		})
	}}
	from.flags(cmd)
	return cmd
}

func (a *app) apply() *cobra.Command {
	var from source
	cmd := &cobra.Command{Use: "apply", Short: "Publish a manifest, for new tasks to run on", Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
		bundle, agent, err := from.load(cmd.Context())
		if err != nil {
			return err
		}
		a.noteModelless(agent)
		return a.with(cmd.Context(), gatewayOnly, func(s *session) error {
			applied, err := s.Apply(cmd.Context(), bundle, true)
			if err != nil {
				return err
			}
			return a.print(applied, func() { show.Printf(a.out, "%s is now version %s.\n", applied.Name, applied.Version) })
		})
	}}
	from.flags(cmd)
	return cmd
}
