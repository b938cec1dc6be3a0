package cli

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/client"
	"github.com/rein-harness/rein/internal/show"
)

// consoleLink is a link that signs in as a client's holder.
type consoleLink struct {
	URL     string    `json:"url"`
	Expires time.Time `json:"expires"`
}

func newConsoleLink(ctx context.Context, c client.Client) (consoleLink, error) {
	link, err := client.Call[api.Link](ctx, c, http.MethodPost, "/console/links", nil)
	return consoleLink{strings.TrimSuffix(c.URL, "/") + link.Path, link.Expires}, err
}

func (a *app) console() *cobra.Command {
	return &cobra.Command{
		Use: "console", Short: "Print a link that signs in to the web console", Args: cobra.NoArgs,
		Long: "Print a link that signs in to the web console, as the administrator or as the holder of --token. It works once, within 10 minutes.",
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.with(cmd.Context(), gatewayOnly, func(s *session) error {
				if s.hosted {
					return errors.New("no system is running on this data folder: `rein up` starts one, and prints a link")
				}
				link, err := newConsoleLink(cmd.Context(), s.Client)
				if err != nil {
					return err
				}
				return a.print(link, func() { show.Printf(a.out, "%s\n", show.Line(link.URL)) })
			})
		},
	}
}
