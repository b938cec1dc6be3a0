package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/show"
	"github.com/rein-harness/rein/internal/task"
)

func (a *app) replay() *cobra.Command {
	var tenant string
	cmd := &cobra.Command{Use: "replay TASK", Short: "Rebuild a task from its events, and execute nothing", Args: operands(1, 1), RunE: func(cmd *cobra.Command, args []string) error {
		return a.with(cmd.Context(), withAuditor, func(s *session) error {
			events, err := s.Acting(event.Principal{Tenant: tenant}).Events(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			if len(events) > 0 && events[0].Salt == "withheld" {
				return usagef("a replay needs all of a task's events, which takes the role auditor")
			}
			r := task.Retrace(events)
			if len(r.Frames) == 0 {
				return fmt.Errorf("task %q has no admission in the trail, so there is nothing to rebuild it from", args[0])
			}
			if err := a.print(r, func() { show.Replay(a.out, r) }); err != nil || len(r.Differences) == 0 {
				return err
			}
			return exit(exitFailed)
		})
	}}
	tenantFlag(cmd, &tenant)
	return cmd
}
