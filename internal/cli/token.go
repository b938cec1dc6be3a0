package cli

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/client"
	"github.com/rein-harness/rein/internal/show"
	"github.com/rein-harness/rein/internal/token"
)

func (a *app) tokens() *cobra.Command {
	var ask api.TokenRequest
	create := &cobra.Command{Use: "create", Short: "Print a new credential, good for HTTP and NATS", Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
		return a.with(cmd.Context(), gatewayOnly, func(s *session) error {
			created, err := s.CreateToken(cmd.Context(), ask)
			if err != nil {
				return err
			}
			return a.print(created, func() { show.Printf(a.out, "%s\n", created.Secret) })
		})
	}}
	create.Flags().StringVar(&ask.Tenant, "tenant", "", "the tenant")
	create.Flags().StringVar(&ask.User, "user", "", "the user")
	create.Flags().BoolVar(&ask.Service, "service", false, "act for any user of the tenant, named in each request")
	create.Flags().StringArrayVar(&ask.Roles, "role", nil, "a role, such as approver or auditor; repeat for more")
	create.Flags().StringArrayVar(&ask.Workers, "worker", nil, "serve the tools of the worker with this `name`, and do nothing else; repeat for more")
	create.Flags().BoolVar(&ask.AllTenants, "all-tenants", false, "with --worker: serve the calls of every tenant")
	create.MarkFlagsOneRequired("tenant", "all-tenants")
	create.MarkFlagsMutuallyExclusive("tenant", "all-tenants")
	create.MarkFlagsOneRequired("user", "service", "worker")
	create.MarkFlagsMutuallyExclusive("user", "service", "worker")
	create.MarkFlagsMutuallyExclusive("role", "worker")

	list := &cobra.Command{Use: "list", Short: "List credentials", Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
		return list(cmd.Context(), a, "/v1/tokens", []string{"ID", "TENANT", "USER", "ROLES", "CREATED"}, func(t api.Token) []string {
			holder := cmp.Or(t.User, "(service)")
			if len(t.Workers) > 0 {
				holder = "(worker " + strings.Join(t.Workers, ",") + ")"
			}
			return []string{t.ID, cmp.Or(t.Tenant, "(all)"), holder, strings.Join(t.Roles, ","), t.Created.Local().Format(time.DateTime)}
		})
	}}
	revoke := &cobra.Command{Use: "revoke ID", Short: "End a credential, named by its id or by the token itself", Args: operands(1, 1), RunE: func(cmd *cobra.Command, args []string) error {
		id := args[0]
		if !token.IsID(id) {
			id = token.ID(id)
		}
		return a.with(cmd.Context(), gatewayOnly, func(s *session) error {
			revoked, err := client.Call[map[string]string](cmd.Context(), s.Client, http.MethodDelete, "/v1/tokens/"+url.PathEscape(id), nil)
			if err != nil {
				return err
			}
			return a.print(revoked, func() { show.Printf(a.out, "Revoked %s.\n", show.Line(id)) })
		})
	}}
	return group("token", "Manage users' credentials", create, list, revoke)
}
