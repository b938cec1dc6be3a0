package gateway

import (
	"context"
	"net/http"
	"net/http/pprof" // its own routes are on the default mux, which is never served
	"time"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/manifest"
)

// apply publishes a version of an agent. With ?current=false, only tasks that name the version run on it.
func (g *Gateway) apply(ctx context.Context, r request) error {
	const maxBundleBytes = 8 << 20
	body, err := r.body(maxBundleBytes)
	if err != nil {
		return err
	}
	var bundle manifest.Bundle
	if err := api.Decode(body, &bundle); err != nil {
		return err
	}
	applied, err := g.agents.Publish(ctx, bundle, r.URL.Query().Get("current") != "false")
	if err != nil {
		return err
	}
	return r.reply(http.StatusOK, applied)
}

func (g *Gateway) createToken(ctx context.Context, r request) error {
	var ask api.TokenRequest
	if err := r.decode(&ask); err != nil {
		return err
	}
	created, err := g.tokens.Create(ctx, ask)
	if err != nil {
		return err
	}
	return r.reply(http.StatusCreated, created)
}

func (g *Gateway) listTokens(ctx context.Context, r request) error {
	tokens, err := g.tokens.List(ctx)
	if err != nil {
		return err
	}
	return r.reply(http.StatusOK, tokens)
}

func (g *Gateway) revokeToken(ctx context.Context, r request) error {
	if err := g.tokens.Revoke(ctx, r.PathValue("id")); err != nil {
		return err
	}
	return r.reply(http.StatusOK, map[string]string{"revoked": r.PathValue("id")})
}

// syncAudit answers once ClickHouse has every event that the log held when it was asked.
func (g *Gateway) syncAudit(ctx context.Context, r request) error {
	if err := g.audited(ctx); err != nil {
		return err
	}
	return r.reply(http.StatusOK, struct{}{})
}

func (g *Gateway) audited(ctx context.Context) error {
	const patience = 10 * time.Second
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	err := g.conn.Audited(ctx)
	if ctx.Err() != nil {
		return api.Unavailable.Errorf("the auditor has not caught up with the log within %s", patience)
	}
	return err
}

// profile serves the Go runtime's profiles.
func profile(_ context.Context, r request) error {
	if name := r.PathValue("profile"); name == "profile" {
		pprof.Profile(r.w, r.Request)
	} else {
		pprof.Handler(name).ServeHTTP(r.w, r.Request)
	}
	return nil
}
