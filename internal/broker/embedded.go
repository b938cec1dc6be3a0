package broker

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"sync"
	"syscall"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/rein-harness/rein/internal/bus"
	"github.com/rein-harness/rein/internal/keys"
)

// Embedded is a NATS server inside this process.
type Embedded struct {
	dir, config, host string
	port              int
	addr              string
	log               *slog.Logger
	// full is signalled when a write fails for want of room.
	full     chan struct{}
	stop     context.CancelFunc
	watching sync.WaitGroup

	mu     sync.Mutex
	server *server.Server
	halted bool
	links  []net.Conn
}

// Start runs a server that keeps its data in dir and flushes every commit. Port 0 picks a free one.
// The caller must hold the lock on dir.
func Start(dir, host string, port int, credentials []keys.Credential, log *slog.Logger) (*Embedded, error) {
	config, err := Accounts(credentials)
	if err != nil {
		return nil, err
	}
	e := &Embedded{dir: dir, config: config, host: host, port: port, log: log, full: make(chan struct{}, 1)}
	if err := e.launch(); err != nil {
		return nil, err
	}
	at := e.server.Addr().(*net.TCPAddr)
	ctx, stop := context.WithCancel(context.Background())
	e.addr, e.port, e.stop = at.String(), at.Port, stop
	e.watching.Go(func() { e.outlastFullDisk(ctx) })
	return e, nil
}

func (e *Embedded) launch() error {
	opts := &server.Options{}
	if err := opts.ProcessConfigString(e.config); err != nil {
		return err
	}
	if opts.Host, opts.Port = e.host, e.port; e.port == 0 {
		opts.Port = server.RANDOM_PORT
	}
	opts.JetStream, opts.StoreDir, opts.SyncAlways, opts.NoSigs = true, e.dir, true, true
	// The default, a share of the disk that is free at the start, would block open tasks too. Rein watches the disk itself.
	opts.JetStreamMaxStore, opts.JetStreamMaxMemory = 1<<60, 1<<30
	s, err := server.NewServer(opts)
	if err != nil {
		return err
	}
	logs := &logger{log: e.log, noRoom: e.halt}
	s.SetLoggerV2(logs, false, false, false)
	s.Start()
	for deadline := time.Now().Add(time.Minute); !s.ReadyForConnections(10 * time.Millisecond); {
		if fatal := logs.fatal.Load(); fatal != nil || time.Now().After(deadline) {
			s.Shutdown()
			if fatal != nil {
				return errors.New("start the embedded NATS server: " + *fatal)
			}
			return errors.New("the embedded NATS server did not start")
		}
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.server, e.halted = s, len(e.full) > 0
	return nil
}

// Addr is where the server listens.
func (e *Embedded) Addr() string { return e.addr }

// Join fills in how this process's services reach the server.
func (e *Embedded) Join(opts *bus.Options) {
	opts.NATS, opts.Sole = append(opts.NATS, nats.InProcessServer(e)), true
	opts.FreeBytes, opts.Halted = e.freeBytes, e.isHalted
}

// InProcessConn implements nats.InProcessConnProvider.
func (e *Embedded) InProcessConn() (net.Conn, error) {
	e.mu.Lock()
	s, halted := e.server, e.halted
	e.mu.Unlock()
	if halted {
		return nil, syscall.ENOSPC
	}
	link, err := s.InProcessConn()
	if err != nil {
		return nil, err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.halted {
		return nil, errors.Join(syscall.ENOSPC, link.Close())
	}
	e.links = append(e.links, link)
	return link, nil
}

// Close stops the server.
func (e *Embedded) Close() {
	e.stop()
	e.watching.Wait()
	e.shutDown()
}

func (e *Embedded) shutDown() {
	e.server.Shutdown()
	e.server.WaitForShutdown()
}
