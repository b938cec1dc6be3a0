// Package catalog stores the versions of agents, and compiles each once for a process.
package catalog

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/hashicorp/golang-lru/v2/expirable"
	"golang.org/x/sync/singleflight"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/bus"
	"github.com/rein-harness/rein/internal/manifest"
)

// ErrUnavailable marks a version that can never be loaded, so that its tasks must end.
var ErrUnavailable = errors.New("this version of the agent cannot be loaded")

// Catalog is safe for concurrent use.
type Catalog struct {
	versions bus.Table[manifest.Bundle]
	names    bus.Table[api.Applied]
	compiled *lru.Cache[string, *manifest.Agent]
	loading  singleflight.Group
	current  *expirable.LRU[string, api.Applied]
}

// New opens the catalog.
func New(c *bus.Conn) *Catalog {
	compiled, _ := lru.New[string, *manifest.Agent](256) // fails only for a size below 1
	return &Catalog{
		versions: bus.NewTable[manifest.Bundle](c, bus.Agents), names: bus.NewTable[api.Applied](c, bus.Agents),
		compiled: compiled, current: expirable.NewLRU[string, api.Applied](1024, nil, time.Second),
	}
}

// Publish stores a version. If it is to be current, new tasks of its agent run on it.
func (c *Catalog) Publish(ctx context.Context, bundle manifest.Bundle, current bool) (api.Applied, error) {
	agent, err := manifest.Compile(bundle)
	if err != nil {
		return api.Applied{}, api.Invalid.Errorf("%v", err)
	}
	applied := api.Applied{Name: agent.Name, Version: agent.Version, Pin: agent.Version}
	if agent.Workspace != nil {
		if !path.IsAbs(bundle.Workspace) || path.Clean(bundle.Workspace) != bundle.Workspace || bundle.Workspace == "/" {
			return api.Applied{}, api.Invalid.Errorf("%s uses a workspace, so workspace must be the absolute path of a folder other than /", bundle.File)
		}
		place := sha256.Sum256([]byte(bundle.Workspace + "\x00" + bundle.Manifest))
		applied.Place, applied.Pin = bundle.Place, fmt.Sprintf("%s-%x", agent.Version, place[:8])
	}
	bundle.Place = api.Place{}
	_, err = c.versions.Update(ctx, bus.Key("version", agent.Version), func(stored *manifest.Bundle, found bool) bool {
		*stored = bundle
		return !found
	})
	if err == nil {
		err = c.name(ctx, agent.Name+"@"+applied.Pin, applied)
	}
	if err == nil && current {
		err = c.succeed(ctx, applied)
	}
	if err == nil && current {
		err = c.name(ctx, agent.Name, applied)
	}
	return applied, err
}

func (c *Catalog) name(ctx context.Context, name string, applied api.Applied) error {
	_, err := c.names.Update(ctx, bus.Key("name", name), func(stored *api.Applied, _ bool) bool {
		changed := *stored != applied
		*stored = applied
		return changed
	})
	if err == nil {
		c.current.Add(name, applied)
	}
	return err
}

// Resolve returns what a caller's new task of an agent runs on. Another process's Publish shows within a second.
// An old version may have weaker rules, so only the administrator can name one, as NAME@PIN.
func (c *Catalog) Resolve(ctx context.Context, who api.Caller, name string) (api.Applied, error) {
	missing := func() error {
		return api.NotFound.Errorf("there is no agent %q: publish it with `rein apply -f FILE`", name)
	}
	if strings.Contains(name, "@") && !who.Admin {
		return api.Applied{}, missing()
	}
	if applied, ok := c.current.Get(name); ok {
		return applied, nil
	}
	applied, revision, err := c.names.Get(ctx, bus.Key("name", name))
	if err != nil {
		return applied, err
	}
	if revision == 0 {
		return applied, missing()
	}
	c.current.Add(name, applied)
	return applied, nil
}

// Notifies reports whether any agent that this process has in use has a webhook.
func (c *Catalog) Notifies() bool {
	return slices.ContainsFunc(c.compiled.Values(), func(agent *manifest.Agent) bool { return agent.Webhook != nil || len(agent.Inbound) > 0 })
}

// Agent returns a version, compiled.
func (c *Catalog) Agent(ctx context.Context, version string) (*manifest.Agent, error) {
	if agent, ok := c.compiled.Get(version); ok {
		return agent, nil
	}
	loaded, err, _ := c.loading.Do(version, func() (any, error) {
		bundle, revision, err := c.versions.Get(context.WithoutCancel(ctx), bus.Key("version", version))
		if err != nil {
			return nil, err
		}
		if revision == 0 || bundle.Version() != version {
			return nil, fmt.Errorf("%w: %.64q is not stored", ErrUnavailable, version)
		}
		agent, err := manifest.Compile(bundle)
		if err != nil {
			return nil, fmt.Errorf("%w: %w", ErrUnavailable, err)
		}
		c.compiled.Add(version, agent)
		return agent, nil
	})
	if err != nil {
		return nil, err
	}
	return loaded.(*manifest.Agent), nil
}
