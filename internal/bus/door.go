package bus

import (
	"context"
	"errors"
	"net/http"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/nats-io/nats.go"

	"github.com/rein-harness/rein/internal/api"
)

// Keeper knows who holds a token. Its methods are called concurrently.
type Keeper interface {
	// Admit returns the token that a client connects with.
	Admit(ctx context.Context, secret string) (api.Token, error)
	// Vouch returns who sent a message on a user's subject, or why it is refused. It must not wait.
	Vouch(t api.Token, user string) (api.Caller, error)
	// Guess stands in for Admit on a server that has not Rein's accounts, and so names no token.
	Guess(ctx context.Context, tenant, user string) (api.Token, error)
	// Ended reports whether a connection's name is the id of a token that has been revoked.
	Ended(ctx context.Context, name string) bool
	// TurnAway tells a sender who asked for no acknowledgement that a message was not stored.
	TurnAway(tenant, user string, header http.Header, body []byte, why *api.Problem)
}

// Door is the gateway's side of the NATS edge. It admits clients (callout.go), stores what they
// publish under the identity of their token (relay.go), and closes their connections (evict.go).
type Door struct {
	*Conn
	keeper Keeper
	ctx    context.Context
	stop   context.CancelFunc
	subs   []*nats.Subscription
	// system is the login that may close connections. It is nil on an unguarded server.
	system *Conn
	// rolls starts the subjects on which servers list their connections.
	rolls  string
	passes *lru.Cache[string, *pass]

	mu      sync.Mutex
	tenants map[string]*queues
	storing sync.WaitGroup
}

// OpenDoor serves NATS clients until Close.
func (c *Conn) OpenDoor(ctx context.Context, keeper Keeper) (_ *Door, err error) {
	d := &Door{Conn: c, keeper: keeper, tenants: map[string]*queues{}}
	d.ctx, d.stop = context.WithCancel(context.WithoutCancel(ctx))
	d.passes, _ = lru.New[string, *pass](20_000) // fails only for a size below 1
	if !c.unguarded {
		err = d.openSystem(ctx)
	}
	// A client publishes as soon as it is admitted, so the callout comes last.
	if err == nil {
		err = errors.Join(d.listen(ClientInput, d.relay), d.listen(calloutSubject, d.callout), c.nc.FlushTimeout(10*requestTimeout))
	}
	if err != nil {
		d.Close()
		return nil, err
	}
	return d, nil
}

func (d *Door) listen(subject string, handle nats.MsgHandler) error {
	sub, err := d.nc.QueueSubscribe(subject, "gateways", handle)
	if err == nil {
		d.subs = append(d.subs, sub)
	}
	return err
}

// Close takes no more messages, and gives those in hand a moment to be stored.
func (d *Door) Close() {
	defer d.stop()
	patience, cancel := context.WithTimeout(d.ctx, requestTimeout)
	defer cancel()
	context.AfterFunc(patience, d.stop)
	for _, sub := range d.subs {
		if drained := sub.StatusChanged(nats.SubscriptionClosed); sub.Drain() == nil {
			select {
			case <-drained:
			case <-d.ctx.Done():
			}
		}
	}
	d.mu.Lock()
	d.tenants = nil
	d.mu.Unlock()
	d.storing.Wait()
	if d.system != nil {
		d.system.nc.Close()
	}
}
