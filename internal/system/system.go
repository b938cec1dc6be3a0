// Package system starts services in one process, with the NATS and ClickHouse that they need.
package system

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/broker"
	"github.com/rein-harness/rein/internal/bus"
	"github.com/rein-harness/rein/internal/catalog"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/keys"
	"github.com/rein-harness/rein/internal/manifest"
	"github.com/rein-harness/rein/internal/workspace"
	"github.com/rein-harness/rein/services/executor"
	"github.com/rein-harness/rein/services/gatekeeper"
	"github.com/rein-harness/rein/services/gateway"
	"github.com/rein-harness/rein/services/planner"
	"github.com/rein-harness/rein/services/sensors"
)

// Config says what to start.
type Config struct {
	// Folder is where embedded servers keep their data. It must be locked, unless none is used.
	Folder   *Folder
	Services []event.Service
	// Bus has the credentials. With no URL, NATS is embedded and listens on NATSListen.
	Bus        bus.Options
	NATSListen string
	// ClickHouse is the DSN of an external server. Empty means the embedded one.
	ClickHouse string
	// Retain is how long the auditor keeps events. Zero is for ever.
	Retain  time.Duration
	Listen  string
	Gateway gateway.Options
	// Data is the data folder, and Keys that of the keys. Commands are kept out of both.
	Data, Keys string
	// Agents are published before the gateway is ready.
	Agents []manifest.Bundle
	// Concurrency bounds each service's jobs. Zero takes the service's default.
	Concurrency int
	// AwaitAudit holds the start until the embedded ClickHouse can be queried, which a short command need not wait for.
	AwaitAudit bool
	// Announce writes connection.json, so that other commands join this system.
	Announce bool
	Log      *slog.Logger
}

// work returns how to run a service that acts on tasks, or nil for any other. Each has its own
// default for how many jobs a replica runs at once.
func (s *System) work(service event.Service, agents *catalog.Catalog, trees *workspace.Store) func(context.Context) error {
	conn, jobs := s.bus.As(service), func(usual int) int { return cmp.Or(s.cfg.Concurrency, usual) }
	return map[event.Service]func(context.Context) error{
		event.Planner:    func(ctx context.Context) error { return planner.Run(ctx, conn, agents, jobs(16384)) },
		event.Gatekeeper: func(ctx context.Context) error { return gatekeeper.Run(ctx, conn, agents, jobs(4096)) },
		event.Executor: func(ctx context.Context) error {
			return executor.Run(ctx, conn, agents, trees, s.traceparent, jobs(1024))
		},
		event.Sensors: func(ctx context.Context) error { return sensors.Run(ctx, conn, agents, trees, jobs(4096)) },
	}[service]
}

// System is a set of running services.
type System struct {
	cfg    Config
	bus    *bus.Bus
	gauges *gauges
	// traceparent is nil while no spans are exported.
	traceparent executor.Traceparent
	ready       atomic.Bool
	failed      chan error
	closers     []func()

	mu         sync.Mutex
	connection api.Connection
}

// Start returns once the services are running. ctx bounds only the start.
func Start(ctx context.Context, cfg Config) (_ *System, err error) {
	s := &System{cfg: cfg, gauges: newGauges(cfg.Services), failed: make(chan error, 1)}
	defer func() {
		if err != nil {
			s.Close()
		}
	}()
	listener, err := net.Listen("tcp", cmp.Or(cfg.Listen, "127.0.0.1:0"))
	if err != nil {
		return nil, fmt.Errorf("%w (choose another address with --listen)", err)
	}
	s.closers = append(s.closers, func() { _ = listener.Close() })
	s.connection.HTTP = "http://" + reachable(listener.Addr().String())
	mux := s.probes()
	// A service that runs apart may wait long for NATS, and its supervisor must see that it is alive.
	stopProbing := func() {}
	if len(cfg.Services) == 1 {
		stopProbing = serveMeanwhile(listener.(*net.TCPListener), s.probes())
	}

	// The engine starts first, to warm up while the rest does.
	var audit func()
	if slices.Contains(cfg.Services, event.Auditor) {
		if audit, err = s.prepareAudit(ctx); err != nil {
			return nil, err
		}
	} else {
		s.connection.ClickHouse = cfg.ClickHouse
	}
	if err := s.openBus(ctx); err != nil {
		return nil, err
	}
	if audit != nil {
		audit()
	}
	// The gateway's connection can write agents, and every service in this process shares what it compiles.
	agents := catalog.New(cmp.Or(s.bus.As(event.Gateway), s.bus.As(cfg.Services[0])))
	for _, bundle := range cfg.Agents {
		if err := s.publish(ctx, agents, bundle); err != nil {
			return nil, err
		}
	}
	var jobs []func(context.Context) error
	trees := workspace.NewStore(cfg.Data, cmp.Or(cfg.Keys, cfg.Data))
	trees.Log = cmp.Or(cfg.Log, slog.Default())
	for _, service := range cfg.Services {
		if job := s.work(service, agents, trees); job != nil {
			jobs = append(jobs, job)
		}
	}
	s.stage(jobs...)
	stopProbing()
	if slices.Contains(cfg.Services, event.Gateway) {
		err = s.startGateway(ctx, agents, listener, mux, len(jobs) > 0 || len(cfg.Services) == 1)
	} else {
		server := &http.Server{Handler: mux, ReadHeaderTimeout: gateway.HeaderTimeout}
		go func() { _ = server.Serve(listener) }() // it ends when the listener is closed
	}
	if err != nil {
		return nil, err
	}
	s.ready.Store(true)
	return s, s.announce(func(*api.Connection) {})
}

func (s *System) openBus(ctx context.Context) (err error) {
	opts := s.cfg.Bus
	opts.Log, s.connection.NATS = s.cfg.Log, opts.URL
	s.startSpans(ctx, &opts)
	if opts.URL == "" {
		host, port, err := net.SplitHostPort(cmp.Or(s.cfg.NATSListen, "127.0.0.1:0"))
		number, notNumber := strconv.Atoi(port)
		if err := errors.Join(err, notNumber); err != nil {
			return fmt.Errorf("--nats-listen must be HOST:PORT: %w", err)
		}
		server, err := broker.Start(s.cfg.Folder.Path("nats"), host, number, opts.Credentials, s.cfg.Log)
		if err != nil {
			return err
		}
		s.closers = append(s.closers, server.Close)
		server.Join(&opts)
		s.connection.NATS = "nats://" + reachable(server.Addr())
	}
	if s.bus, err = bus.Open(ctx, opts); err == nil {
		s.closers = append(s.closers, s.bus.Close)
		s.gauges.bus.Store(s.bus)
	}
	return err
}

// publish outlasts an election among the NATS servers.
func (s *System) publish(ctx context.Context, agents *catalog.Catalog, bundle manifest.Bundle) (refusal error) {
	err := s.bus.As(event.Gateway).Persist(ctx, "publish "+bundle.File, func() error {
		_, err := agents.Publish(ctx, bundle, true)
		if err != nil && api.Lasting(err) {
			refusal, err = err, nil
		}
		return err
	})
	return cmp.Or(refusal, err)
}

func (s *System) startGateway(ctx context.Context, agents *catalog.Catalog, listener net.Listener, mux *http.ServeMux, webhooks bool) error {
	creds := s.cfg.Bus.Credentials
	token := creds[slices.IndexFunc(creds, func(c keys.Credential) bool { return c.Service == event.Gateway })].AdminToken
	s.mu.Lock()
	s.connection.Token = token
	s.mu.Unlock()
	opts := s.cfg.Gateway
	opts.AdminToken = token
	g, ready := gateway.New(s.bus.As(event.Gateway), agents, opts), make(chan struct{})
	if webhooks {
		s.stage(g.SendWebhooks)
	}
	s.stage(func(ctx context.Context) error { return g.Run(ctx, listener, mux, func() { close(ready) }) })
	select {
	case <-ready:
		return nil
	case err := <-s.failed:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// stage runs jobs until Close, which ends them together, and before those of earlier stages.
func (s *System) stage(jobs ...func(context.Context) error) {
	ctx, cancel := context.WithCancel(context.Background())
	var wg sync.WaitGroup
	for _, job := range jobs {
		wg.Go(func() {
			if err := job(ctx); err != nil && ctx.Err() == nil {
				select {
				case s.failed <- err:
				default:
				}
			}
		})
	}
	s.closers = append(s.closers, func() { cancel(); wg.Wait() })
}

// announce changes how the system is reached, and writes that down once it is ready.
func (s *System) announce(change func(*api.Connection)) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if change(&s.connection); !s.cfg.Announce || !s.ready.Load() {
		return nil
	}
	return s.cfg.Folder.announce(s.connection)
}

// Connection says how to reach the system.
func (s *System) Connection() api.Connection {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.connection
}

// Failed yields the error of a service that has stopped by itself.
func (s *System) Failed() <-chan error { return s.failed }

// Close takes no more requests, lets work in flight finish, stores the last events, and stops.
func (s *System) Close() {
	s.mu.Lock()
	if s.ready.Store(false); s.cfg.Announce {
		s.cfg.Folder.withdraw()
	}
	s.mu.Unlock()
	for _, stop := range slices.Backward(s.closers) {
		stop()
	}
}

// reachable turns an address that listens everywhere into one that can be dialled.
func reachable(address string) string {
	host, port, _ := net.SplitHostPort(address)
	if net.ParseIP(host).IsUnspecified() {
		return net.JoinHostPort("127.0.0.1", port)
	}
	return address
}
