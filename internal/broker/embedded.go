package broker

import (
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/rein-harness/rein/internal/bus"
	"github.com/rein-harness/rein/internal/keys"
)

// Embedded is a NATS server inside this process.
type Embedded struct {
	server *server.Server
	dir    string
}

// Start runs a server that keeps its data in dir and flushes every commit. Port 0 picks a free one.
// The caller must hold the lock on dir.
func Start(dir, host string, port int, credentials []keys.Credential, log *slog.Logger) (*Embedded, error) {
	config, err := Accounts(credentials)
	if err != nil {
		return nil, err
	}
	opts := &server.Options{}
	if err := opts.ProcessConfigString(config); err != nil {
		return nil, err
	}
	if opts.Host, opts.Port = host, port; port == 0 {
		opts.Port = server.RANDOM_PORT
	}
	opts.JetStream, opts.StoreDir, opts.SyncAlways, opts.NoSigs = true, dir, true, true
	// The default, a share of the disk that is free at the start, would block open tasks too. Rein watches the disk itself.
	opts.JetStreamMaxStore, opts.JetStreamMaxMemory = 1<<60, 1<<30
	s, err := server.NewServer(opts)
	if err != nil {
		return nil, err
	}
	logs := &logger{log: log}
	s.SetLoggerV2(logs, false, false, false)
	s.Start()
	for deadline := time.Now().Add(time.Minute); !s.ReadyForConnections(10 * time.Millisecond); {
		if fatal := logs.fatal.Load(); fatal != nil || time.Now().After(deadline) {
			s.Shutdown()
			if fatal != nil {
				return nil, errors.New("start the embedded NATS server: " + *fatal)
			}
			return nil, errors.New("the embedded NATS server did not start")
		}
	}
	return &Embedded{s, dir}, nil
}

// Addr is where the server listens.
func (e *Embedded) Addr() string { return e.server.Addr().String() }

// Join fills in how this process's services reach the server.
func (e *Embedded) Join(opts *bus.Options) {
	opts.NATS, opts.Sole = append(opts.NATS, nats.InProcessServer(e.server)), true
	opts.FreeBytes = func() (uint64, error) {
		var stat syscall.Statfs_t
		err := syscall.Statfs(e.dir, &stat)
		return stat.Bavail * uint64(stat.Bsize), err //nolint:gosec // a block size is positive
	}
}

// Close stops the server.
func (e *Embedded) Close() {
	e.server.Shutdown()
	e.server.WaitForShutdown()
}

// logger passes on what an operator must know.
type logger struct {
	log   *slog.Logger
	fatal atomic.Pointer[string]
}

func (l *logger) Fatalf(format string, v ...any) {
	text := fmt.Sprintf(format, v...)
	l.fatal.Store(&text)
	l.log.Error("NATS: " + text)
}
func (l *logger) Errorf(format string, v ...any) { l.log.Error("NATS: " + fmt.Sprintf(format, v...)) }
func (l *logger) Warnf(format string, v ...any)  { l.log.Warn("NATS: " + fmt.Sprintf(format, v...)) }
func (*logger) Noticef(string, ...any)           {}
func (*logger) Debugf(string, ...any)            {}
func (*logger) Tracef(string, ...any)            {}
