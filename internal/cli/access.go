package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rein-harness/rein/services/gateway"
)

// accessFlags adds the flags that say who may use the gateway.
func (s *serving) accessFlags(cmd *cobra.Command) {
	flags, oidc := cmd.Flags(), &s.Gateway.OIDC
	flags.IntVar(&s.Gateway.Rate, "rate-limit", gateway.DefaultRate, "requests and NATS messages a second that each user may send to each gateway")
	flags.StringVar(&oidc.Issuer, "oidc-issuer", "", "also accept the tokens of the OIDC issuer at this `URL`")
	flags.StringVar(&oidc.Audience, "oidc-audience", "", "the `audience` that those tokens must name")
	flags.StringVar(&oidc.Tenant, "oidc-tenant", "", "the `tenant` of all those tokens")
	flags.StringVar(&oidc.TenantClaim, "oidc-tenant-claim", "", "or else the `claim` that names the tenant")
	flags.StringVar(&oidc.UserClaim, "oidc-user-claim", "sub", "the `claim` that names the user")
	flags.StringSliceVar(&oidc.RoleClaims, "oidc-roles-claim", []string{"roles"}, "the `claims` that list roles or groups, with commas between")
	flags.StringArrayVar(&s.roles, "oidc-role", nil, "`GROUP=ROLE` gives a group a role, and makes other groups give none; repeat, or put ; between")
	cmd.MarkFlagsMutuallyExclusive("oidc-tenant", "oidc-tenant-claim")
}

func (s *serving) completeAccess() error {
	oidc := &s.Gateway.OIDC
	if s.Gateway.Rate < 1 {
		return errors.New("--rate-limit must be at least 1")
	}
	oidc.Roles = map[string][]string{}
	for pair := range strings.FieldsFuncSeq(strings.Join(s.roles, ";"), func(r rune) bool { return r == ';' }) {
		// A group from a directory has = in its name.
		at := strings.LastIndex(pair, "=")
		if at < 1 {
			return fmt.Errorf("--oidc-role must be GROUP=ROLE, and not %q", pair)
		}
		group := strings.TrimSpace(pair[:at])
		oidc.Roles[group] = append(oidc.Roles[group], strings.TrimSpace(pair[at+1:]))
	}
	if oidc.Issuer != "" {
		return oidc.Check()
	}
	if oidc.Audience != "" || oidc.Tenant != "" || oidc.TenantClaim != "" || len(oidc.Roles) > 0 {
		return errors.New("the --oidc flags need --oidc-issuer")
	}
	return nil
}
