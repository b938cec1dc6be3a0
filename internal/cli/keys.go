package cli

import (
	"github.com/spf13/cobra"

	"github.com/rein-harness/rein/internal/broker"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/show"
)

func (a *app) keys() *cobra.Command {
	var dir string
	initial := &cobra.Command{Use: "init", Short: "Make a key file for each service", Args: cobra.NoArgs, RunE: func(*cobra.Command, []string) error {
		folder := a.keysFolder(dir)
		if _, err := folder.Init(); err != nil {
			return err
		}
		return a.print(map[string]any{"keys": folder}, func() {
			show.Printf(a.out, "The keys are in %s. Give each service only its own file, and keep root.json apart.\n", folder)
		})
	}}
	config := &cobra.Command{Use: "nats-config", Short: "Print the accounts and permissions for an external NATS", Args: cobra.NoArgs, RunE: func(*cobra.Command, []string) error {
		credentials, err := a.keysFolder(dir).Init()
		if err != nil {
			return err
		}
		text, err := broker.Accounts(credentials)
		if err != nil {
			return err
		}
		return a.print(map[string]string{"config": text}, func() { show.Printf(a.out, "%s", text) })
	}}
	rotate := &cobra.Command{
		Use: "rotate SERVICE", Short: "Give a service a new signing key", ValidArgs: serviceNames(), Args: cobra.MatchAll(cobra.ExactArgs(1), cobra.OnlyValidArgs),
		RunE: func(_ *cobra.Command, args []string) error {
			c, err := a.keysFolder(dir).Rotate(event.Service(args[0]))
			if err != nil {
				return err
			}
			return a.print(map[string]any{"service": c.Service, "generation": c.Generation}, func() {
				show.Printf(a.out, "The %s has signing key %d. Restart it: once a replica has used the new key, the old one is refused.\n", c.Service, c.Generation)
			})
		},
	}
	for _, cmd := range []*cobra.Command{initial, config, rotate} {
		keysFlag(cmd, &dir)
	}
	return group("keys", "Manage the services' keys and NATS permissions", initial, config, rotate)
}
