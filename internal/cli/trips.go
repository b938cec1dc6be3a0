package cli

import (
	"context"
	"net/http"
	"net/url"

	"github.com/spf13/cobra"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/client"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/show"
	"github.com/rein-harness/rein/internal/task"
)

func (a *app) tripwires() *cobra.Command {
	var tenant, agent string
	var active bool
	cmd := &cobra.Command{Use: "tripwires [ID]", Short: "List active and recent trips and freezes, with their evidence", Args: operands(0, 1), RunE: func(cmd *cobra.Command, args []string) error {
		query := url.Values{"tenant": {tenant}, "agent": {agent}, "id": args, "limit": {"1000"}}
		if active {
			query.Set("active", "true")
		}
		return a.with(cmd.Context(), gatewayOnly, func(s *session) error {
			trips, err := client.List[*task.Trip](cmd.Context(), s.Client, "/v1/tripwires?"+query.Encode(), 0)
			if err != nil {
				return err
			} else if len(args) > len(trips) {
				return api.NoTrip(args[0])
			}
			return a.print(trips, func() { show.Trips(a.out, trips...) })
		})
	}}
	cmd.Flags().StringVar(&tenant, "tenant", "", "only those that bear on this tenant")
	cmd.Flags().StringVar(&agent, "agent", "", "only those that bear on this agent")
	cmd.Flags().BoolVar(&active, "active", false, "only those that have not been reset")
	return cmd
}

func (a *app) freeze() *cobra.Command {
	var body api.Freeze
	var user string
	cmd := &cobra.Command{Use: "freeze", Short: "Stop an agent, a tool or a tenant at once, tasks in flight included", Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
		return a.trip(cmd.Context(), user, "/v1/freezes", body)
	}}
	flags := cmd.Flags()
	flags.StringVar(&body.Agent, "agent", "", "the agent to stop")
	flags.StringVar(&body.Tool, "tool", "", "the tool to deny")
	flags.StringVar(&body.Tenant, "tenant", "", "the tenant to stop, or the only one in which to stop the agent or the tool")
	flags.StringVar(&body.Reason, "reason", "", "why; users and the model are told")
	flags.StringVar(&user, "user", "", "whose word this is, for the administrator or a service")
	cmd.MarkFlagsOneRequired("agent", "tool", "tenant")
	return cmd
}

func (a *app) reset() *cobra.Command {
	var body api.Reset
	var user string
	cmd := &cobra.Command{Use: "reset ID", Short: "Lift a trip or a freeze", Args: operands(1, 1), RunE: func(cmd *cobra.Command, args []string) error {
		return a.trip(cmd.Context(), user, "/v1/tripwires/"+url.PathEscape(args[0])+"/reset", body)
	}}
	cmd.Flags().StringVar(&body.Note, "note", "", "why, for the trail")
	cmd.Flags().StringVar(&user, "user", "", "whose word this is, for the administrator or a service")
	return cmd
}

// trip posts a freeze or a reset. With no planner and no executor, no open task moves on meanwhile.
func (a *app) trip(ctx context.Context, user, path string, body any) error {
	return a.with(ctx, []event.Service{event.Gateway, event.Gatekeeper, event.Auditor}, func(s *session) error {
		w, err := client.Call[*task.Trip](ctx, s.Acting(event.Principal{User: user}), http.MethodPost, path, body)
		if err != nil {
			return err
		}
		return a.print(w, func() { show.Trips(a.out, w) })
	})
}
