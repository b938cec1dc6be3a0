package gateway

import (
	"cmp"
	"context"
	"net/http"
	"sync"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/edge"
	"github.com/rein-harness/rein/internal/event"
)

// admitClients serves NATS clients, and follows what ends a token, until stop is called.
func (g *Gateway) admitClients(ctx context.Context) (stop func(), err error) {
	door, err := g.conn.OpenDoor(ctx, keeper{g})
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var following sync.WaitGroup
	following.Go(func() { g.tokens.Follow(ctx, door.Evict) })
	if g.issuer != nil {
		following.Go(func() { g.issuer.Follow(ctx, g.conn.Logger()) })
	}
	return func() { cancel(); following.Wait(); door.Close() }, nil
}

// keeper is the gateway as a bus.Keeper.
type keeper struct{ *Gateway }

func (k keeper) Admit(ctx context.Context, secret string) (api.Token, error) {
	return k.check(ctx, secret)
}

func (k keeper) Guess(ctx context.Context, tenant, user string) (api.Token, error) {
	return k.tokens.Shared(ctx, tenant, user)
}

func (k keeper) Ended(ctx context.Context, name string) bool { return k.tokens.Ended(ctx, name) }

// Vouch takes the user from the subject, which the server's permissions hold to the token's own unless it is a service's.
func (k keeper) Vouch(t api.Token, user string) (api.Caller, error) {
	who := callerOf(t, user)
	if err := cmp.Or(k.tokens.Good(t), api.CheckName("user", user)); err != nil {
		return who, err
	}
	return who, k.limit(who)
}

func (k keeper) TurnAway(tenant, user string, header http.Header, body []byte, why *api.Problem) {
	id, in, _ := edge.Parse(context.Background(), header, body)                                       // as much as can be read names it
	_ = edge.TellRefusal(k.conn.Edge(), event.NewID("ref_"), tenant, user, edge.Refusal(id, in, why)) // nothing was promised
}
