// Package auditor puts every event into ClickHouse. No task waits for it.
package auditor

import (
	"context"
	"errors"
	"math"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rein-harness/rein/internal/bus"
	"github.com/rein-harness/rein/internal/catalog"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/pack"
	"github.com/rein-harness/rein/internal/trail"
)

type auditor struct {
	conn   *bus.Conn
	store  *trail.Store
	agents *catalog.Catalog
	wires  *watcher

	mu       sync.Mutex
	migrated bool
}

// Run serves until ctx ends, and then stores what the log still holds. A retain of zero keeps events for ever.
func Run(ctx context.Context, conn *bus.Conn, dsn string, retain time.Duration) (err error) {
	store, err := trail.Open(dsn)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, store.Close()) }()
	agents := catalog.New(conn)
	watched, err := trail.Open(dsn)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, watched.Close()) }()
	a := &auditor{conn: conn, store: store, agents: agents, wires: newWatcher(conn, agents, watched)}
	signer, _ := conn.Keys()
	store.Sources = trail.Sources{Signer: signer, Levels: a.levels, Result: a.result}
	group, ctx := errgroup.WithContext(ctx)
	// The tables are there to be queried even if no event has come yet.
	group.Go(func() error {
		if conn.Persist(ctx, "prepare ClickHouse", func() error { return a.migrate(ctx) }) == nil && retain > 0 {
			a.expire(ctx, retain)
		}
		return nil
	})
	group.Go(func() error { return conn.Drain(ctx, a.insert) })
	group.Go(func() error {
		return conn.ServeTrail(ctx, a.await, bus.TrimmedEvents(a.events), bus.AskStats.By(store.Stats), bus.AskSearch.By(store.Search), bus.AskErase.By(a.erase))
	})
	group.Go(func() error { return a.wires.run(ctx) })
	return group.Wait()
}

// migrate brings the tables up to date, once. The service starts without it, while ClickHouse is away.
func (a *auditor) migrate(ctx context.Context) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.migrated {
		return nil
	}
	err := a.store.Migrate(ctx)
	a.migrated = err == nil
	return err
}

func (a *auditor) insert(ctx context.Context, commits []pack.Commit) error {
	if err := a.migrate(ctx); err != nil {
		return err
	}
	err := a.store.Insert(ctx, a.conn.LogID(), commits)
	if err == nil {
		a.wires.note(commits)
	}
	return err
}

// result returns the large result that an event names, or nil if it is lost.
func (a *auditor) result(ctx context.Context, partition int, e *event.Event, sum string) ([]byte, error) {
	result, err := a.conn.LoadResult(ctx, partition, sum)
	if errors.Is(err, bus.ErrNoBlob) {
		a.conn.Logger().Error("a large result is missing, so the trail has only its hash and preview", "tenant", e.Tenant, "task", e.Task, "action", e.Action)
		return nil, nil
	}
	return result, err
}

// await gives a ClickHouse that has only just been started a moment to answer.
func (a *auditor) await(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	for a.migrate(ctx) != nil && ctx.Err() == nil {
		time.Sleep(20 * time.Millisecond)
	}
}

// events returns a task's events in some whole packs after a sequence.
func (a *auditor) events(ctx context.Context, key event.Key, after uint64) ([]bus.Placed, error) {
	// A pack holds fewer events of one task than this, so a full page has at least one whole pack.
	const page = 4000
	rows, err := a.store.Events(ctx, key, trail.Position{Log: a.conn.LogID(), Seq: after, Index: math.MaxUint32}, page)
	var placed []bus.Placed
	for _, row := range rows {
		if len(rows) < page || row.Seq != rows[page-1].Seq {
			placed = append(placed, bus.Placed{Seq: row.Seq, Event: row.Event})
		}
	}
	return placed, err
}
