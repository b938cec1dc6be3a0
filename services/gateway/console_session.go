package gateway

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/keys"
	"github.com/rein-harness/rein/internal/token"
)

// A session's secret has two halves. Scripts cannot read the one in the cookie. The page keeps the other and sends
// it in headerSession, which no other origin can do: a cookie alone also goes to every other port of its host.
const headerSession = "Rein-Session"

const (
	sessionLasts = 12 * time.Hour
	linkLasts    = 10 * time.Minute
	// signInCost is the share of a second's requests that a new session or link counts as.
	signInCost = 10
)

// cookie has a name of this system's own, since several can run on one host.
func (a *access) cookie(r *http.Request, value string, maxAge int) *http.Cookie {
	return &http.Cookie{ //nolint:gosec // Secure wherever the page is
		Name: "rein_" + api.Hash(a.adminToken)[:8], Value: value, Path: "/", MaxAge: maxAge,
		HttpOnly: true, SameSite: http.SameSiteStrictMode, Secure: strings.HasPrefix(r.Header.Get("Origin"), "https://"),
	}
}

func sessionPass(cookie, key string) string { return "session " + cookie + " " + key }

func linkPass(code string) string { return "link " + code }

// pass returns the secret of the request's session, which may be none's.
func (a *access) pass(r *http.Request) string {
	var half string
	if cookie, err := r.Cookie(a.cookie(r, "", 0).Name); err == nil {
		half = cookie.Value
	}
	return sessionPass(half, r.Header.Get(headerSession))
}

// person returns who holds a token, if it is one that a person can sign in with.
func (a *access) person(ctx context.Context, secret string) (api.Caller, error) {
	t, err := a.check(ctx, secret)
	who := callerOf(t, t.User)
	switch {
	case err != nil:
		return who, err
	case t.Admin:
		who.User = api.AdminUser
	case t.User == "":
		return who, api.Forbidden.Errorf("the console takes a user's token, and this is a service's or a worker's")
	}
	return who, a.spend(who, max(1, a.rate/signInCost))
}

// createLink takes a token and not a session, which could otherwise renew itself for ever.
func (g *Gateway) createLink(ctx context.Context, r request) error {
	secret, err := bearer(r.Request)
	if err == nil {
		_, err = g.person(ctx, secret)
	}
	if err != nil {
		return err
	}
	code, expires := keys.NewToken(), time.Now().UTC().Add(linkLasts).Truncate(time.Second)
	if err := g.passes.Put(ctx, linkPass(code), secret, expires); err != nil {
		return err
	}
	// A browser sends a fragment to no server, so the code is in no proxy's log.
	return r.reply(http.StatusCreated, api.Link{Path: "/console/#/link/" + code, Expires: expires})
}

func (g *Gateway) signIn(ctx context.Context, r request) (err error) {
	if r.Header.Get(headerSession) == "" {
		return api.Forbidden.Errorf("only the console's own page signs in, with the header %s", headerSession)
	}
	var ask struct {
		Token string `json:"token"`
		Link  string `json:"link"`
	}
	if err := r.decode(&ask); err != nil {
		return err
	}
	secret := strings.TrimSpace(ask.Token)
	if ask.Link != "" {
		if secret, err = g.passes.Take(ctx, linkPass(ask.Link)); errors.Is(err, token.ErrNoPass) {
			return api.Unauthorized.Errorf("this link has been used or has expired; `rein console` prints a new one")
		} else if err != nil {
			return err
		}
	}
	who, err := g.person(ctx, secret)
	if err != nil {
		return err
	}
	half, key := keys.NewToken(), keys.NewToken()
	if err := g.passes.Put(ctx, sessionPass(half, key), secret, time.Now().Add(sessionLasts)); err != nil {
		return err
	}
	http.SetCookie(r.w, g.cookie(r.Request, half, int(sessionLasts.Seconds())))
	return r.reply(http.StatusCreated, map[string]any{"key": key, "caller": who})
}

func whoAmI(_ context.Context, r request) error { return r.reply(http.StatusOK, r.who) }

func (g *Gateway) signOut(ctx context.Context, r request) error {
	if _, err := g.passes.Take(ctx, g.pass(r.Request)); err != nil {
		return err
	}
	http.SetCookie(r.w, g.cookie(r.Request, "", -1))
	return r.reply(http.StatusOK, struct{}{})
}
