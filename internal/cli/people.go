package cli

import (
	"context"
	"net/http"
	"net/url"
	"time"

	"github.com/spf13/cobra"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/client"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/show"
	"github.com/rein-harness/rein/internal/task"
)

// say records a person's word on a task. With no system running, this command's own takes the task on until it rests.
func (a *app) say(ctx context.Context, word func(*session) (*task.View, error)) error {
	return a.with(ctx, event.Services, func(s *session) error {
		view, err := word(s)
		for err == nil && s.hosted && view.Status == event.Running {
			view, err = s.Acting(event.Principal{Tenant: view.Tenant}).Task(ctx, view.ID, time.Minute)
		}
		if err != nil {
			return err
		}
		return a.print(view, func() { show.Printf(a.out, "Recorded.\n"); show.Task(a.out, view) })
	})
}

// steer returns a command that posts body to a task.
func (a *app) steer(verb, names, short string, count int, body func(args []string) any) *cobra.Command {
	var tenant string
	cmd := &cobra.Command{Use: verb + " " + names, Short: short, Args: operands(count, count), RunE: func(cmd *cobra.Command, args []string) error {
		return a.say(cmd.Context(), func(s *session) (*task.View, error) {
			// The tenant goes in the query, so that the administrator does not act as one of its users.
			return s.Steer(cmd.Context(), args[0], verb+"?tenant="+url.QueryEscape(tenant), body(args))
		})
	}}
	tenantFlag(cmd, &tenant)
	return cmd
}

func (a *app) cancel() *cobra.Command {
	var body api.Cancel
	cmd := a.steer("cancel", "TASK", "Stop a task", 1, func([]string) any { return body })
	cmd.Flags().StringVar(&body.Reason, "reason", "", "why, for the report")
	return cmd
}

func (a *app) resume() *cobra.Command {
	var body api.Resume
	var duration time.Duration
	cmd := a.steer("resume", "TASK", "Continue an interrupted task, or an escalated one with a note or a larger budget", 1, func([]string) any {
		body.MaxDurationMS = duration.Milliseconds()
		return body
	})
	flags := cmd.Flags()
	flags.StringVar(&body.Note, "note", "", "what to tell the model")
	flags.IntVar(&body.MaxTurns, "max-turns", 0, "the task's new max_turns, counting those so far")
	flags.IntVar(&body.MaxToolCalls, "max-tool-calls", 0, "its new max_tool_calls")
	flags.DurationVar(&duration, "max-duration", 0, "its new max_duration")
	flags.Int64Var(&body.MaxTaskTokens, "max-task-tokens", 0, "its new max_task_tokens")
	flags.Float64Var(&body.MaxCostUSD, "max-cost-usd", 0, "its new max_cost_usd")
	return cmd
}

func (a *app) resolve() *cobra.Command {
	var body api.Resolve
	var happened, not bool
	cmd := a.steer("resolve", "TASK ACTION", "Record what became of a write whose outcome is unknown", 2, func(args []string) any {
		body.Action, body.Happened = args[1], &happened
		return body
	})
	cmd.Flags().BoolVar(&happened, "happened", false, "it took effect")
	cmd.Flags().BoolVar(&not, "did-not-happen", false, "it did not, and never will, so it may be tried again")
	cmd.Flags().StringVar(&body.Note, "note", "", "how you know, for the trail")
	cmd.MarkFlagsOneRequired("happened", "did-not-happen")
	cmd.MarkFlagsMutuallyExclusive("happened", "did-not-happen")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if happened == not {
			return usagef("pass either --happened or --did-not-happen")
		}
		return nil
	}
	return cmd
}

func (a *app) approvals() *cobra.Command {
	return &cobra.Command{Use: "approvals", Short: "List held actions", Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
		return list(cmd.Context(), a, "/v1/approvals?limit=1000", []string{"ID", "LEVEL", "TENANT", "USER", "TASK", "TOOL", "ARGS"}, func(h task.Approval) []string {
			return []string{h.ID, h.Level, h.Tenant, h.User, h.Task, h.Tool, string(h.Args)}
		})
	}}
}

func (a *app) answer(decision string) *cobra.Command {
	var user, edited string
	answer := api.Answer{Decision: decision}
	cmd := &cobra.Command{Use: decision + " ID", Short: "Reject a held action", Args: operands(1, 1), RunE: func(cmd *cobra.Command, args []string) error {
		if answer.ID = args[0]; edited != "" {
			if err := api.Decode([]byte(edited), &answer.Args); err != nil {
				return usagef("--args: %w", err)
			}
		}
		return a.say(cmd.Context(), func(s *session) (*task.View, error) {
			holds, err := client.Call[[]task.Approval](cmd.Context(), s.Acting(event.Principal{User: user}), http.MethodGet, "/v1/approvals?id="+url.QueryEscape(answer.ID), nil)
			if err != nil {
				return nil, err
			}
			as := event.Principal{User: user}
			if len(holds) == 1 && a.token == "" {
				// Whoever has the data folder is also the user of `rein run`.
				hold := holds[0]
				if user == "" && hold.Level == task.LevelConfirmation && hold.User == localUser && hold.Tenant == api.LocalTenant {
					as.User = localUser
				} else if user == "" && hold.Level == task.LevelConfirmation {
					return nil, usagef("only %s may confirm this: pass their --token, or --user %[1]s to record their word", hold.User)
				}
				if as.User != "" {
					as.Tenant = hold.Tenant
				}
			}
			return s.Acting(as).Answer(cmd.Context(), answer)
		})
	}}
	cmd.Flags().StringVar(&answer.Comment, "comment", "", "why; the model is told of a rejection's")
	cmd.Flags().StringVar(&user, "user", "", "whose word this is, for the administrator or a service")
	if decision == event.Approve {
		cmd.Short = "Approve or confirm a held action"
		cmd.Flags().StringVar(&edited, "args", "", "arguments in place of the model's, as a `JSON` object; they pass the rules again")
	}
	return cmd
}
