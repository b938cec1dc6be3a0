package reintest

import (
	"context"
	"log/slog"
	"net/url"
	"syscall"
	"testing"

	"github.com/rein-harness/rein/internal/engine"
)

// ClickHouse is a real engine that services reach over a link, as they would an external server.
type ClickHouse struct {
	*engine.Engine
	// DSN is the writer's login, by way of the link.
	DSN  string
	link *Link
}

// StartClickHouse returns once the engine answers.
func StartClickHouse(t testing.TB) *ClickHouse {
	t.Helper()
	e, err := engine.Start(context.Background(), t.TempDir(), slog.New(slog.DiscardHandler))
	Must(t, err)
	t.Cleanup(func() { _ = e.Close() })
	Must(t, e.Ready(context.Background()))
	dsn, err := url.Parse(e.WriterDSN())
	Must(t, err)
	link := NewLink(t, dsn.Host)
	dsn.Host = link.Addr
	return &ClickHouse{e, dsn.String(), link}
}

// Crash kills the engine. It restarts by itself, but stays out of the services' reach until Recover.
func (c *ClickHouse) Crash() {
	if pid := c.PID(); pid > 0 {
		_ = syscall.Kill(pid, syscall.SIGKILL) // it may just have ended
	}
	c.link.Set(Severed)
}

// Recover lets the services reach the engine again.
func (c *ClickHouse) Recover() { c.link.Set(Sound) }
