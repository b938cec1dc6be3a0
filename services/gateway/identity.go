package gateway

import (
	"cmp"
	"context"
	"crypto/subtle"
	"net/http"
	"slices"
	"strings"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/bus"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/token"
)

// Options say who may use a gateway.
type Options struct {
	AdminToken string
}

// access knows who holds a credential.
type access struct {
	tokens     *token.Store
	adminToken string
}

func newAccess(conn *bus.Conn, opts Options) *access {
	return &access{token.NewStore(conn), opts.AdminToken}
}

func (g *Gateway) admitClients(context.Context) (stop func(), err error) {
	return g.conn.AdmitClients(g.clientRights)
}

func (g *Gateway) isAdmin(secret string) bool {
	return subtle.ConstantTimeCompare([]byte(secret), []byte(g.adminToken)) == 1
}

// caller returns who is asking. Only a service or the administrator can name a user.
func (g *Gateway) caller(r *http.Request) (api.Caller, error) {
	scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if secret = strings.TrimSpace(secret); !strings.EqualFold(scheme, "Bearer") || secret == "" {
		return api.Caller{}, api.Unauthorized.Errorf("send a token as Authorization: Bearer TOKEN; `rein token create` makes one")
	}
	named := r.Header.Get(api.HeaderUser)
	if g.isAdmin(secret) {
		who := event.Principal{Tenant: cmp.Or(r.Header.Get(api.HeaderTenant), api.LocalTenant), User: cmp.Or(named, api.AdminUser), Roles: r.Header.Values(api.HeaderRole)}
		err := cmp.Or(api.CheckName(api.HeaderTenant, who.Tenant), api.CheckName(api.HeaderUser, who.User))
		for _, role := range who.Roles {
			err = cmp.Or(err, api.CheckName(api.HeaderRole, role))
		}
		return api.Caller{Principal: who, Admin: true}, err
	}
	t, err := g.tokens.Check(r.Context(), secret)
	switch {
	case err != nil:
	case cmp.Or(r.Header.Get(api.HeaderTenant), t.Tenant) != t.Tenant || r.Header.Get(api.HeaderRole) != "":
		err = api.Forbidden.Errorf("the tenant and the roles are the token's: only the administrator may name others")
	case t.Service:
		t.User, err = named, api.CheckName("the header "+api.HeaderUser, named)
	case named != "" && named != t.User:
		err = api.Forbidden.Errorf("only a service's token may name a user in %s", api.HeaderUser)
	}
	return api.Caller{Principal: event.Principal{Tenant: t.Tenant, User: t.User, Roles: t.Roles}}, err
}

// clientRights returns what a token may do on NATS. There the administrator is a service of the local tenant.
func (g *Gateway) clientRights(ctx context.Context, secret string) (string, bus.Rights, error) {
	if g.isAdmin(secret) {
		return api.AdminUser, bus.ClientRights(api.LocalTenant, "", true), nil
	}
	t, err := g.tokens.Check(ctx, secret)
	if err != nil {
		return "", bus.Rights{}, err
	}
	// On a user's subject it would pass for that user, who may confirm.
	if t.Service && slices.Contains(t.Roles, api.RoleAgent) {
		return "", bus.Rights{}, api.Forbidden.Errorf("a service with the role %s is limited to HTTP", api.RoleAgent)
	}
	return t.ID, bus.ClientRights(t.Tenant, t.User, slices.Contains(t.Roles, api.RoleApprover)), nil
}
