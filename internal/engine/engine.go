// Package engine runs the embedded ClickHouse: its makers' library, libchdb, loaded by a
// supervised child of this binary that serves HTTP on the loopback address.
package engine

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	mathrand "math/rand/v2"
	"net"
	"net/url"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
)

var errClosed = errors.New("the audit engine is closed")

// Engine is a running embedded ClickHouse. It is safe for concurrent use.
type Engine struct {
	dir            string
	log            *slog.Logger
	settings       settings
	writer, reader string
	probe          clickhouse.Conn

	stop    context.CancelFunc
	stopped chan struct{}
	pid     atomic.Int64
	// answered says that the current child has answered a probe.
	answered atomic.Bool

	mu sync.Mutex
	// failures counts the children that ended without ever answering, and failure is why the last did.
	failures int
	failure  error
}

// Start launches the engine on the folder dir, and returns without waiting for it.
// The engine outlives ctx, so that a caller that is shutting down can still flush: only Close
// or the end of this process stops it. Without the library, the error is ErrNotInstalled.
func Start(ctx context.Context, dir string, log *slog.Logger) (*Engine, error) {
	if os.Getenv(childEnv) != "" {
		return nil, errors.New("engine.RunChild must be called first in main or TestMain")
	}
	library, ok := Find()
	if !ok {
		return nil, ErrNotInstalled
	}
	if err := os.MkdirAll(dir, 0o700); err != nil { //nolint:gosec // the user chooses the folder
		return nil, fmt.Errorf("make the audit engine's folder: %w", err)
	}
	port, err := freePort(ctx)
	if err != nil {
		return nil, fmt.Errorf("find a port for the audit engine: %w", err)
	}
	writer, reader := rand.Text(), rand.Text()
	e := &Engine{
		dir: dir, log: log, stopped: make(chan struct{}),
		settings: settings{library, port, hashPassword(writer), hashPassword(reader)},
		writer:   dsn("writer", writer, port),
		reader:   dsn("reader", reader, port),
	}
	// The probe logs in, so no other server on the port can pass for this engine.
	e.probe, err = clickhouse.Open(&clickhouse.Options{
		Protocol: clickhouse.HTTP, Addr: []string{address(port)}, Auth: clickhouse.Auth{Username: "reader", Password: reader},
	})
	if err != nil {
		return nil, err
	}
	if !canConfine() {
		log.Debug("without Landlock, the audit engine's logins can read this user's files")
	}
	ctx, e.stop = context.WithCancel(context.WithoutCancel(ctx))
	go e.supervise(ctx)
	return e, nil
}

// WriterDSN is the login that owns database rein. It holds until Close.
func (e *Engine) WriterDSN() string { return e.writer }

// ReaderDSN is the login that can only select from database rein. It holds until Close.
func (e *Engine) ReaderDSN() string { return e.reader }

// PID is the id of the engine's process, or 0 while there is none.
func (e *Engine) PID() int { return int(e.pid.Load()) }

// Ready waits until the engine answers. It gives up, with the cause, if the engine keeps failing to start.
func (e *Engine) Ready(ctx context.Context) error {
	before, _ := e.failed()
	for e.ping(ctx) != nil {
		if failures, cause := e.failed(); failures >= before+3 {
			return fmt.Errorf("the audit engine does not start: %w", cause)
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("wait for the audit engine: %w", ctx.Err())
		case <-e.stopped:
			return errClosed
		case <-time.After(20 * time.Millisecond):
		}
	}
	return nil
}

// Close stops the engine and waits for its process to end.
func (e *Engine) Close() error {
	e.stop()
	<-e.stopped
	return e.probe.Close()
}

func (e *Engine) failed() (int, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.failures, e.failure
}

func address(port int) string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(port)) }

func dsn(user, password string, port int) string {
	return (&url.URL{Scheme: "http", User: url.UserPassword(user, password), Host: address(port)}).String()
}

// freePort stays below the range that the system hands out, where any outgoing
// connection could take the port while the engine starts or restarts.
func freePort(ctx context.Context) (port int, err error) {
	for range 50 {
		port = 12000 + mathrand.IntN(18000) //nolint:gosec // a port is no secret
		var l net.Listener
		if l, err = new(net.ListenConfig).Listen(ctx, "tcp", address(port)); err == nil {
			return port, l.Close()
		}
	}
	return 0, err
}
