package gateway

import (
	"cmp"
	"context"
	"crypto/subtle"
	"net/http"
	"strings"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/time/rate"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/bus"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/token"
)

// DefaultRate is how many requests and NATS messages a second each principal may send to one gateway.
const DefaultRate = 10_000

// Options say who may use a gateway.
type Options struct {
	AdminToken string
	// OIDC is off while it has no issuer.
	OIDC token.OIDC
	// Rate replaces DefaultRate.
	Rate int
}

// access knows who holds a credential.
type access struct {
	tokens     *token.Store
	passes     token.Passes
	adminToken string
	// issuer is nil without OIDC.
	issuer   *token.Issuer
	rate     int
	limiters *lru.Cache[principal, *rate.Limiter]
}

type principal struct {
	tenant, user string
	admin        bool
}

func newAccess(conn *bus.Conn, opts Options) *access {
	a := &access{tokens: token.NewStore(conn), passes: token.NewPasses(conn), adminToken: opts.AdminToken, rate: cmp.Or(opts.Rate, DefaultRate)}
	a.limiters, _ = lru.New[principal, *rate.Limiter](100_000) // fails only for a size below 1
	if opts.OIDC.Issuer != "" {
		a.issuer = token.NewIssuer(opts.OIDC)
	}
	return a
}

// check returns the token that a secret stands for, on either edge. The administrator's is a service of the local tenant.
func (a *access) check(ctx context.Context, secret string) (api.Token, error) {
	switch {
	case subtle.ConstantTimeCompare([]byte(secret), []byte(a.adminToken)) == 1:
		return api.Token{ID: api.AdminUser, TokenRequest: api.TokenRequest{Tenant: api.LocalTenant, Service: true}, Admin: true}, nil
	case a.issuer != nil && strings.Contains(secret, "."):
		return a.issuer.Check(ctx, secret)
	}
	return a.tokens.Check(ctx, secret)
}

func bearer(r *http.Request) (string, error) {
	scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if secret = strings.TrimSpace(secret); !strings.EqualFold(scheme, "Bearer") || secret == "" {
		return "", errNoToken
	}
	return secret, nil
}

var errNoToken = api.Unauthorized.Errorf("send a token as Authorization: Bearer TOKEN; `rein token create` makes one")

// identify returns who is asking, and with which token. Only a service or the administrator can name a user.
func (a *access) identify(r *http.Request) (who api.Caller, t api.Token, err error) {
	secret, err := bearer(r)
	if err != nil && r.Header.Get(headerSession) != "" {
		secret, err = a.passes.Get(r.Context(), a.pass(r))
	}
	if err != nil {
		return who, t, err
	}
	if t, err = a.check(r.Context(), secret); err != nil {
		return who, t, err
	}
	named, tenant, roles := r.Header.Get(api.HeaderUser), cmp.Or(r.Header.Get(api.HeaderTenant), t.Tenant), r.Header.Values(api.HeaderRole)
	who = callerOf(t, t.User)
	switch {
	case len(t.Workers) > 0:
		err = api.Forbidden.Errorf("this is a worker's token, which only serves tools over NATS")
	case len(r.Header.Values(api.HeaderUser)) > 1:
		// A proxy that adds the header to a client's own must not let the client's win.
		err = api.Invalid.At(api.HeaderUser, "must be sent once")
	case t.Admin:
		who.Principal = event.Principal{Tenant: tenant, User: cmp.Or(named, api.AdminUser), Roles: roles}
		err = cmp.Or(api.CheckName(api.HeaderTenant, who.Tenant), api.CheckName(api.HeaderUser, who.User))
		for _, role := range roles {
			err = cmp.Or(err, api.CheckName(api.HeaderRole, role))
		}
	case tenant != t.Tenant || len(roles) > 0:
		err = api.Forbidden.Errorf("the tenant and the roles are the token's: only the administrator may name others")
	case t.Service:
		who.User, err = named, api.CheckName(api.HeaderUser, named)
	case named != "" && named != t.User:
		err = api.Forbidden.Errorf("only a service's token may name a user in %s", api.HeaderUser)
	}
	return who, t, err
}

func callerOf(t api.Token, user string) api.Caller {
	return api.Caller{Principal: event.Principal{Tenant: t.Tenant, User: user, Roles: t.Roles}, Admin: t.Admin}
}

// limit counts one request of a caller's, on either edge. A second's worth may come at once.
func (a *access) limit(who api.Caller) error { return a.spend(who, 1) }

func (a *access) spend(who api.Caller, requests int) error {
	key := principal{who.Tenant, who.User, who.Admin}
	limiter, ok := a.limiters.Get(key)
	if !ok {
		limiter = rate.NewLimiter(rate.Limit(a.rate), a.rate)
		if other, raced, _ := a.limiters.PeekOrAdd(key, limiter); raced {
			limiter = other
		}
	}
	if !limiter.AllowN(time.Now(), requests) {
		return api.Busy.Errorf("a user may send %d requests a second; ask again in a second", a.rate)
	}
	return nil
}
