package system

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/engine"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/trail"
	"github.com/rein-harness/rein/internal/wait"
	"github.com/rein-harness/rein/services/auditor"
)

// prepareAudit starts the embedded ClickHouse if that is the one to use. It returns the function
// that starts the auditor, once the bus is open.
func (s *System) prepareAudit(ctx context.Context) (start func(), err error) {
	run := func(ctx context.Context, dsn string) error {
		return auditor.Run(ctx, s.bus.As(event.Auditor), dsn, s.cfg.Retain)
	}
	if dsn := s.cfg.ClickHouse; dsn != "" {
		store, err := trail.Open(dsn)
		if err != nil {
			return nil, err
		}
		s.connection.ClickHouse = dsn
		return func() { s.stage(func(ctx context.Context) error { return run(ctx, dsn) }) }, store.Close()
	}

	var running atomic.Pointer[engine.Engine]
	s.closers = append(s.closers, func() {
		if e := running.Load(); e != nil {
			_ = e.Close() // it is killed if it does not stop, and keeps its data through that
		}
	})
	launch := func(ctx context.Context) error {
		e, err := engine.Start(ctx, s.cfg.Folder.Path("clickhouse"), s.cfg.Log)
		if err != nil {
			return err
		}
		running.Store(e)
		if s.cfg.AwaitAudit {
			if err := makeTables(ctx, e); err != nil {
				s.cfg.Log.Warn("ClickHouse is not ready; until it is tasks run, and their events wait in the log", "error", err)
			}
		}
		return s.announce(func(c *api.Connection) { c.ClickHouse = e.ReaderDSN() })
	}
	if err := launch(ctx); errors.Is(err, engine.ErrNotInstalled) {
		s.cfg.Log.Warn(err.Error() + "; until then tasks run, and their events wait in the log")
	} else if err != nil {
		return nil, err
	}
	return func() {
		s.stage(func(ctx context.Context) error {
			for running.Load() == nil {
				if err := wait.For(ctx, time.Second); err != nil {
					return err
				}
				if err := launch(ctx); err != nil && !errors.Is(err, engine.ErrNotInstalled) {
					return err
				}
			}
			return run(ctx, running.Load().WriterDSN())
		})
	}, nil
}

// makeTables returns once a reader can query the engine.
func makeTables(ctx context.Context, e *engine.Engine) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	if err := e.Ready(ctx); err != nil {
		return err
	}
	store, err := trail.Open(e.WriterDSN())
	if err != nil {
		return err
	}
	return errors.Join(store.Migrate(ctx), store.Close())
}
