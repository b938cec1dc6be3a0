package cli

import (
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/rein-harness/rein/internal/demo"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/show"
)

func (a *app) demo() *cobra.Command {
	return &cobra.Command{Use: "demo", Short: "Run the refund example end to end, with no key and no network", Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
		// The demo's trail stays apart from real tasks, unless a folder is named.
		dir, story := a.data, a.out
		if !cmd.Flags().Changed("data") && dir != "" {
			dir = filepath.Join(dir, "demo")
		}
		if a.json {
			story = a.err
		}
		s, err := a.host(cmd.Context(), dir, event.Services)
		if err != nil {
			return err
		}
		defer s.close()
		result, err := demo.Run(cmd.Context(), s.connection, story)
		if err != nil {
			return err
		}
		return a.print(result, func() {
			show.Printf(a.out, "\nLook further:\n  rein tasks --data %[1]s\n  rein audit query --data %[1]s \"SELECT * FROM rein.tasks\"\n", dir)
		})
	}}
}
