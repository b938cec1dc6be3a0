package cli

import (
	"net/url"

	"github.com/spf13/cobra"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/show"
)

func (a *app) feedback() *cobra.Command {
	var tenant string
	var body api.Feedback
	cmd := &cobra.Command{Use: "feedback TASK", Short: "Rate or correct a task, for the trail", Args: operands(1, 1), RunE: func(cmd *cobra.Command, args []string) error {
		if err := body.Check(); err != nil {
			return err
		}
		// The gatekeeper logs it. With no planner and no executor, no open task moves on meanwhile.
		services := []event.Service{event.Gateway, event.Gatekeeper, event.Auditor}
		return a.with(cmd.Context(), services, func(s *session) error {
			view, err := s.Steer(cmd.Context(), args[0], "feedback?tenant="+url.QueryEscape(tenant), body)
			if err != nil {
				return err
			}
			return a.print(view, func() { show.Printf(a.out, "Recorded.\n") })
		})
	}}
	tenantFlag(cmd, &tenant)
	cmd.Flags().IntVar(&body.Rating, "rating", 0, "from 1 (bad) to 5 (good)")
	cmd.Flags().StringVar(&body.Comment, "comment", "", "what went well or badly")
	cmd.Flags().StringVar(&body.Correction, "correction", "", "the answer that should have been given")
	cmd.MarkFlagsOneRequired("rating", "comment", "correction")
	return cmd
}
