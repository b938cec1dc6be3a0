package manifest

import (
	"maps"
	"slices"
)

// Variables lists, sorted, the environment variables that the agent's processes resolve.
func (a *Agent) Variables() []string {
	templates := slices.Concat(a.serverTemplates(), a.inboundTemplates())
	for m := a.Model; m != nil; m = m.Fallback {
		templates = append(templates, m.Name, m.BaseURL, m.APIKey)
	}
	for _, t := range a.Tools {
		if t.HTTP != nil {
			templates = slices.AppendSeq(append(templates, t.HTTP.URL), maps.Values(t.HTTP.Headers))
		}
		if t.Command != nil {
			templates = slices.AppendSeq(append(templates, t.Command.Args...), maps.Values(t.Command.Env))
		}
	}
	if w := a.Workspace; w != nil {
		templates = slices.AppendSeq(templates, maps.Values(w.Sandbox.Env))
		for _, gate := range w.Gates {
			templates = append(templates, gate.Command.Args...)
		}
	}
	if a.Webhook != nil {
		templates = append(templates, a.Webhook.URL, a.Webhook.Secret)
	}
	var names []string
	for _, t := range templates {
		names = append(names, t.Variables()...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}
