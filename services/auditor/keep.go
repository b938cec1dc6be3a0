package auditor

import (
	"context"
	"errors"
	"time"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/catalog"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/trail"
	"github.com/rein-harness/rein/internal/wait"
)

// levels returns the tools of an agent's version of which less than all is kept.
func (a *auditor) levels(ctx context.Context, version string) (trail.Levels, error) {
	agent, err := a.agents.Agent(ctx, version)
	if errors.Is(err, catalog.ErrUnavailable) {
		// What is stored cannot be taken back, and one agent must not stall the trail.
		a.conn.Logger().Error("an agent's audit levels cannot be read, so the trail has none of its arguments or results", "error", err)
		return trail.Levels{trail.AnyTool: event.AuditMetadata}, nil
	} else if err != nil {
		return nil, err
	}
	levels := trail.Levels{}
	for name, tool := range agent.Tools {
		if tool.Audit != event.AuditFull {
			levels[name] = tool.Audit
		}
	}
	return levels, nil
}

func (a *auditor) erase(ctx context.Context, ask api.Erasure) (api.Erased, error) {
	_, verifier := a.conn.Keys()
	return a.store.Erase(ctx, verifier, ask)
}

// expire drops what is older than retain, until ctx ends. A deletion rewrites a month's parts, so it is rare.
func (a *auditor) expire(ctx context.Context, retain time.Duration) {
	_, verifier := a.conn.Keys()
	every := min(max(retain/10, time.Second), 24*time.Hour)
	for pause := time.Duration(0); wait.For(ctx, pause) == nil; {
		pause = every
		if err := a.store.Expire(ctx, verifier, time.Now().Add(-retain)); err != nil && ctx.Err() == nil {
			a.conn.Logger().Error("retention is overdue", "error", err)
			pause = min(every, time.Hour)
		}
	}
}
