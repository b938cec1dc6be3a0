package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/client"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/hook"
	"github.com/rein-harness/rein/internal/manifest"
)

// judges are the services that decide an action, fetch its facts and verify its result.
var judges = []event.Service{event.Gateway, event.Gatekeeper, event.Executor, event.Sensors}

func (a *app) hook() *cobra.Command {
	var (
		from     source
		agent    string
		deadline time.Duration
	)
	cmd := &cobra.Command{
		Use: "hook", Short: "Judge one of Claude Code's tool calls, as its hook", Args: cobra.NoArgs,
		Long: "Judge one of Claude Code's tool calls, as its PreToolUse, PostToolUse and PostToolUseFailure hook.\n\n" +
			"It reads the hook's JSON on standard input. With no verdict it exits 2, which blocks the call.",
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, cancel := context.WithTimeoutCause(cmd.Context(), deadline, fmt.Errorf("%s have passed", deadline))
			defer cancel()
			// Claude Code runs the tool if its hook takes too long, so nothing that may hang is waited for.
			// A panic exits 2 by itself.
			done := make(chan error, 1)
			go func() { done <- a.judge(ctx, from, agent) }()
			var err error
			select {
			case err = <-done:
			case <-ctx.Done():
				// A system of its own needs a moment to stop cleanly.
				select {
				case err = <-done:
				case <-time.After(2 * time.Second):
					err = ctx.Err()
				}
			}
			if err != nil {
				err = cmp.Or(context.Cause(ctx), err)
				return usagef("no verdict on this call: %w", err)
			}
			return nil
		},
	}
	from.flags(cmd)
	cmd.Flags().StringVar(&agent, "agent", "", "judge by an agent that has been applied, in place of a file")
	cmd.Flags().DurationVar(&deadline, "deadline", 45*time.Second, "how long to wait for a verdict; keep it below the hook's timeout in Claude Code")
	cmd.MarkFlagsMutuallyExclusive("agent", "file")
	return cmd
}

func (a *app) judge(ctx context.Context, from source, agent string) error {
	input, err := io.ReadAll(io.LimitReader(os.Stdin, hook.MaxEventBytes+1))
	if err != nil {
		return err
	}
	e, err := hook.Parse(input)
	disk := os.DirFS("/")
	if err != nil || e.Harmless(disk) {
		return err
	}
	// Claude moves about, and where it stands must not choose the manifest or the data folder.
	if err := os.Chdir(cmp.Or(os.Getenv("CLAUDE_PROJECT_DIR"), e.Cwd)); err != nil {
		return err
	}
	from.workspace = cmp.Or(from.workspace, ".")
	root, noRoot := filepath.Abs(from.workspace)
	data, noData := filepath.Abs(a.data)
	var bundle manifest.Bundle
	if agent == "" {
		bundle, _, err = from.load(ctx)
	}
	if err := errors.Join(noRoot, noData, err); err != nil {
		return err
	}
	var answer *hook.Answer
	err = a.with(ctx, judges, func(s *session) error {
		c, name := s.Client, agent
		if agent == "" {
			applied, err := s.Apply(ctx, bundle, false)
			if name = applied.Name + "@" + applied.Pin; api.Forbidden.Has(err) {
				return errors.New("only the administrator may use a file: name a published agent with --agent")
			} else if err != nil {
				return err
			}
		}
		if a.token == "" {
			c = s.Acting(event.Principal{User: localUser, Roles: []string{api.RoleAgent}})
		}
		bounds, err := client.Call[api.Bounds](ctx, c, http.MethodGet, "/v1/agents/"+url.PathEscape(name)+"/bounds", nil)
		if err != nil {
			return err
		}
		project, err := hook.NewProject(disk, hook.Folders{Root: root, Home: os.Getenv("HOME"), Data: data}, bounds)
		if err != nil {
			return err
		}
		call, err := project.Call(name, e)
		if err != nil {
			return err
		}
		outcome, err := c.Act(ctx, call.Act)
		if api.NotFound.Has(err) && call.Otherwise != nil {
			outcome, err = c.Act(ctx, *call.Otherwise)
		}
		if err == nil {
			answer, err = e.Answer(call, outcome)
		}
		return err
	})
	if a.json = true; err != nil || answer == nil {
		return err
	}
	return a.print(answer, nil)
}
