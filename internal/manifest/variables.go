package manifest

import (
	"maps"
	"slices"
)

// Variables lists, sorted, the environment variables that the agent's processes resolve.
func (a *Agent) Variables() []string {
	var templates []Template
	for m := a.Model; m != nil; m = m.Fallback {
		templates = append(templates, m.Name, m.BaseURL, m.APIKey)
	}
	for _, t := range a.Tools {
		if t.HTTP != nil {
			templates = slices.AppendSeq(append(templates, t.HTTP.URL), maps.Values(t.HTTP.Headers))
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
