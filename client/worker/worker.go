// Package worker serves plain Go functions as the tools whose manifest says `worker: NAME`.
// Rein decides, records and verifies their calls. The worker holds no policy.
package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/wait"
	"github.com/rein-harness/rein/internal/wire"
)

// AllTenants stands for the tenant of a token that was made with --all-tenants.
const AllTenants = "*"

// Config says whose calls a worker takes, and where.
type Config struct {
	// Name is the worker's in the manifest, and Tenant the one that the token is for.
	Name, Tenant string
	// Token defaults to REIN_TOKEN.
	Token string
	// NATS is the server's URL. It defaults to REIN_NATS, and then to that of the data folder's system.
	NATS string
	// Data is a data folder. It defaults to REIN_DATA, and then to the command line's.
	Data string
	// Log gets the errors of functions, and lost connections. It defaults to slog's.
	Log *slog.Logger
}

// Tools are functions by the names of their tools.
type Tools map[string]Tool

// Worker takes calls until it is stopped.
type Worker struct {
	config Config
	tools  Tools
	link   atomic.Pointer[link]
	inHand sync.WaitGroup
	stop   func()
}

// link is one connection, and its subscription.
type link struct {
	nc  *nats.Conn
	sub *nats.Subscription
	// lost is closed with the connection, and quiet once the subscription has delivered its last call.
	lost, quiet chan struct{}
}

// Serve takes calls until ctx ends, and then answers those in hand.
func Serve(ctx context.Context, config Config, tools Tools) error {
	w, err := Start(config, tools)
	if err != nil {
		return err
	}
	<-ctx.Done()
	w.Stop()
	return nil
}

// Start returns once the worker takes calls. A server that cannot be reached is an error now, and later is waited for.
func Start(config Config, tools Tools) (*Worker, error) {
	if config.Name == "" || config.Tenant == "" {
		return nil, errors.New("a worker needs a name and a tenant")
	}
	if config.Token = cmp.Or(config.Token, os.Getenv("REIN_TOKEN")); config.Token == "" {
		return nil, errors.New("a worker needs a token, or REIN_TOKEN: `rein token create --worker NAME` makes one")
	}
	config.Log = cmp.Or(config.Log, slog.Default()).With("worker", config.Name)
	w := &Worker{config: config, tools: maps.Clone(tools)}
	if err := w.listen(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	var keeper sync.WaitGroup
	keeper.Go(func() { w.keepListening(ctx) })
	w.stop = sync.OnceFunc(func() {
		cancel()
		keeper.Wait()
		l := w.link.Load()
		_ = l.sub.Drain() // it fails only if the connection is lost, which ends the subscription too
		<-l.quiet
		w.inHand.Wait()
		_ = l.nc.Flush() // Rein takes silence for an unknown outcome
		l.nc.Close()
	})
	return w, nil
}

// Stop takes no more calls, and returns once those in hand are answered.
func (w *Worker) Stop() { w.stop() }

func (w *Worker) listen() error {
	c := w.config
	address, token, err := wire.Find(c.NATS, c.Token, c.Data, "REIN_NATS", func(c api.Connection) string { return c.NATS })
	if err != nil {
		return err
	}
	l := &link{lost: make(chan struct{}), quiet: make(chan struct{})}
	l.nc, err = nats.Connect(address, nats.Token(token), nats.Name(c.Name), nats.NoReconnect(), nats.Timeout(10*time.Second), nats.PingInterval(10*time.Second),
		nats.ClosedHandler(func(*nats.Conn) { close(l.lost) }), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	if err != nil {
		return fmt.Errorf("connect to Rein's NATS server: %w", err)
	}
	subject := "rein.work." + wire.Key(c.Tenant, c.Name)
	if c.Tenant == AllTenants {
		subject = "rein.work.*." + wire.Key(c.Name)
	}
	// A call can come as soon as there is a subscription, and must be answered on this link.
	listening := make(chan struct{})
	defer close(listening)
	if l.sub, err = l.nc.QueueSubscribe(subject, "workers", func(msg *nats.Msg) { <-listening; w.take(msg) }); err == nil {
		l.sub.SetClosedHandler(func(string) { close(l.quiet) })
		err = l.nc.Flush() // a refusal comes on its own, ahead of this answer
	}
	if err = cmp.Or(err, l.nc.LastError()); err != nil {
		l.nc.Close()
		return fmt.Errorf("listen as worker %s of tenant %s, which the token must be for: %w", c.Name, c.Tenant, err)
	}
	w.link.Store(l)
	return nil
}

// keepListening connects again. The library would go to the same address, but an embedded server's changes with each start.
func (w *Worker) keepListening(ctx context.Context) {
	for said := ""; ; {
		select {
		case <-w.link.Load().lost:
		case <-ctx.Done():
		}
		if wait.For(ctx, time.Second) != nil {
			return
		}
		if err := w.listen(); err == nil {
			said = ""
		} else if err.Error() != said {
			said = err.Error()
			w.config.Log.Warn("the connection is lost, and the worker keeps trying", "error", err)
		}
	}
}

func (w *Worker) take(msg *nats.Msg) {
	if msg.Reply == "" || w.link.Load() == nil {
		return
	}
	w.inHand.Go(func() {
		publish := func(body []byte) { _ = w.link.Load().nc.Publish(msg.Reply, body) } // Rein takes silence for an unknown outcome
		answered := make(chan []byte, 1)
		go func() {
			defer close(answered) // even if the function calls runtime.Goexit
			answered <- w.answer(context.Background(), msg.Data)
		}()
		for heartbeat := time.Tick(time.Second); ; {
			select {
			case <-heartbeat:
				publish(nil)
			case answer := <-answered:
				publish(answer)
				return
			}
		}
	})
}
