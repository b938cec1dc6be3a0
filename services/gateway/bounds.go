package gateway

import (
	"context"
	"net/http"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/manifest"
)

func (g *Gateway) bounds(ctx context.Context, r request) error {
	if !r.who.Has(api.RoleAgent) {
		return api.Forbidden.Errorf("this needs a token with the role %s", api.RoleAgent)
	}
	applied, err := g.agents.Resolve(ctx, r.who, r.PathValue("agent"))
	if err != nil {
		return err
	}
	agent, err := g.agents.Agent(ctx, applied.Version)
	if err != nil {
		return err
	}
	b := api.Bounds{Tools: map[string]bool{}}
	for name, tool := range agent.Tools {
		if tool.Allowed || tool.Builtin != "" {
			b.Tools[name] = tool.Allowed
		}
		if tool.Allowed && tool.Builtin == manifest.RunTests && tool.Command != nil {
			b.Tests = tool.Command.Line
		}
	}
	if w := agent.Workspace; w != nil {
		b.Allowed, b.ReadOnly, b.Denied, b.Guides = w.Scope.Allowed, w.Scope.ReadOnly, w.Scope.Denied, w.Scope.Guides
		b.Protected, b.Hidden = stated(applied.Manifest), stated(w.Trace)
	}
	return r.reply(http.StatusOK, b)
}

func stated(path string) []string {
	if path == "" {
		return nil
	}
	return []string{path}
}
