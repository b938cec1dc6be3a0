package catalog

import (
	"context"
	"errors"
	"slices"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/bus"
)

// maxNames bounds a search through every published version.
const maxNames = 100_000

// succeed remembers the current version as the one before next, which is about to take its place.
func (c *Catalog) succeed(ctx context.Context, next api.Applied) error {
	current, revision, err := c.names.Get(ctx, bus.Key("name", next.Name))
	if err != nil || revision == 0 || current.Version == next.Version {
		return err
	}
	_, err = c.names.Update(ctx, bus.Key("previous", next.Name, next.Version), func(stored *api.Applied, _ bool) bool {
		*stored = current
		return true
	})
	return err
}

// Previous returns what was current before a version last became so. It has no version if nothing was.
func (c *Catalog) Previous(ctx context.Context, name, version string) (api.Applied, error) {
	previous, _, err := c.names.Get(ctx, bus.Key("previous", name, version))
	return previous, err
}

// Having returns a published version that is of an agent and has a tool, the current one if it can. Either name may be empty.
func (c *Catalog) Having(ctx context.Context, name, tool string) (string, error) {
	fits := func(applied api.Applied) (bool, error) {
		if applied.Version == "" || name != "" && applied.Name != name || tool == "" {
			return applied.Name == name && tool == "", nil
		}
		agent, err := c.Agent(ctx, applied.Version)
		if errors.Is(err, ErrUnavailable) {
			return false, nil
		}
		return err == nil && agent.Tools[tool] != nil, err
	}
	if name != "" {
		current, _, err := c.names.Get(ctx, bus.Key("name", name))
		if err != nil {
			return "", err
		}
		if ok, err := fits(current); ok || err != nil {
			return current.Version, err
		}
	}
	all, err := c.names.List(ctx, "name.*", maxNames)
	if err != nil {
		return "", err
	}
	for _, applied := range slices.Backward(all) {
		if ok, err := fits(applied); ok || err != nil {
			return applied.Version, err
		}
	}
	if name != "" && !slices.ContainsFunc(all, func(applied api.Applied) bool { return applied.Name == name }) {
		return "", api.NotFound.At("agent", "%q has never been published", name)
	} else if name != "" {
		return "", api.NotFound.At("tool", "%q is no tool of agent %s", tool, name)
	}
	return "", api.NotFound.At("tool", "%q is no tool of any agent", tool)
}
