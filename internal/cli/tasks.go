package cli

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/rein-harness/rein/internal/client"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/show"
	"github.com/rein-harness/rein/internal/task"
)

// list prints what a path lists.
func list[T any](ctx context.Context, a *app, path string, header []string, row func(T) []string) error {
	return a.with(ctx, gatewayOnly, func(s *session) error {
		items, err := client.Call[[]T](ctx, s.Client, http.MethodGet, path, nil)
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
	var tenant, status string
	var limit int
	cmd := &cobra.Command{Use: "tasks", Short: "List open and recent tasks, newest first", Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
		query := url.Values{"tenant": {tenant}, "status": {status}, "limit": {strconv.Itoa(limit)}}
		return list(cmd.Context(), a, "/v1/tasks?"+query.Encode(), []string{"ID", "STATUS", "AGENT", "TENANT", "USER", "CREATED"}, func(t task.Summary) []string {
			return []string{t.ID, string(t.Status), t.Agent, t.Tenant, t.User, t.Created.Local().Format(time.DateTime)}
		})
	}}
	cmd.Flags().StringVar(&tenant, "tenant", "", "only this tenant's")
	cmd.Flags().StringVar(&status, "status", "", "only those with this status")
	cmd.Flags().IntVar(&limit, "limit", 50, "how many to list, up to 1000")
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
