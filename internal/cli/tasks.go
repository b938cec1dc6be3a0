package cli

import (
	"cmp"
	"context"
	"net/url"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/client"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/show"
	"github.com/rein-harness/rein/internal/task"
)

// list prints all that a path lists.
func list[T any](ctx context.Context, a *app, path string, header []string, row func(T) []string) error {
	return listFirst(ctx, a, path, 0, header, row)
}

func listFirst[T any](ctx context.Context, a *app, path string, most int, header []string, row func(T) []string) error {
	return a.with(ctx, gatewayOnly, func(s *session) error {
		items, err := client.List[T](ctx, s.Client, path, most)
		if err != nil {
			return err
		}
		return a.print(items, func() {
			rows := make([][]string, len(items))
			for i, item := range items {
				rows[i] = row(item)
			}
			show.Table(a.out, header, rows)
		})
	})
}

func tenantFlag(cmd *cobra.Command, tenant *string) {
	cmd.Flags().StringVar(tenant, "tenant", "", "the task's tenant, if several have its id")
}

func (a *app) tasks() *cobra.Command {
	var tenant, status, agent, conversation string
	var limit int
	cmd := &cobra.Command{Use: "tasks", Short: "List open and recent tasks, newest first", Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
		if limit < 0 {
			return usagef("--limit must be a positive number, or 0 for all")
		}
		page := min(cmp.Or(limit, api.MaxPage), api.MaxPage)
		query := url.Values{"tenant": {tenant}, "status": {status}, "agent": {agent}, "conversation": {conversation}, "limit": {strconv.Itoa(page)}}
		return listFirst(cmd.Context(), a, "/v1/tasks?"+query.Encode(), limit, []string{"ID", "STATUS", "AGENT", "TENANT", "USER", "CREATED"}, func(t task.Summary) []string {
			return []string{t.ID, string(t.Status), t.Agent, t.Tenant, t.User, t.Created.Local().Format(time.DateTime)}
		})
	}}
	cmd.Flags().StringVar(&tenant, "tenant", "", "only this tenant's")
	cmd.Flags().StringVar(&status, "status", "", "only those with this status")
	cmd.Flags().StringVar(&agent, "agent", "", "only this agent's")
	cmd.Flags().StringVar(&conversation, "conversation", "", "only this conversation's")
	cmd.Flags().IntVar(&limit, "limit", 50, "how many to list, or 0 for all")
	return cmd
}

func (a *app) show() *cobra.Command {
	var tenant string
	cmd := &cobra.Command{Use: "show TASK", Short: "Explain a task, step by step", Args: operands(1, 1), RunE: func(cmd *cobra.Command, args []string) error {
		return a.with(cmd.Context(), withAuditor, func(s *session) error {
			c := s.Acting(event.Principal{Tenant: tenant})
			view, err := c.Task(cmd.Context(), args[0], 0)
			if err != nil {
				return err
			}
			events, err := c.Events(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			return a.print(struct {
				*task.View
				Events []*event.Event `json:"events"`
			}{view, events}, func() {
				show.Printf(a.out, "%s of %s asked %s (version %s) at %s\n", show.Line(view.User), show.Line(view.Tenant), view.Agent, view.AgentVersion, view.Created.Local().Format(time.DateTime))
				steps := show.Steps{W: a.out}
				for _, e := range events {
					if admitted, ok := e.Data.(*event.Admitted); ok {
						show.Printf(a.out, "  request   %s\n", show.Line(admitted.Input))
					}
					steps.Show(e)
				}
				show.Task(a.out, view)
			})
		})
	}}
	tenantFlag(cmd, &tenant)
	return cmd
}
