// Package cluster tests services that run apart: what keeps them honest, and how they come and go.
package cluster

import (
	"fmt"
	"net/http"
	"path/filepath"
	"sync"
	"testing"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/keys"
	"github.com/rein-harness/rein/internal/reintest"
)

func TestMain(m *testing.M) { reintest.Main(m) }

// refunds returns the options of a small cluster that runs the refund example.
func refunds(t testing.TB, shop *reintest.Shop, replicas int) reintest.ClusterOptions {
	return reintest.ClusterOptions{Servers: 1, Replicas: replicas, Partitions: 6, Manifests: []string{reintest.RefundManifest(t, "")}, Env: shop.Env}
}

func up(t *testing.T, shop *reintest.Shop, dir string, args ...string) *reintest.System {
	return reintest.Up(t, reintest.Options{Manifests: []string{reintest.RefundManifest(t, "")}, Env: shop.Env, Dir: dir, Args: args})
}

// deployment is a system with one partition, and the way to its NATS.
type deployment struct {
	reintest.Access
	admin *reintest.Client
	shop  *reintest.Shop
}

// onBothServers runs a test on an external cluster and on the embedded server.
func onBothServers(t *testing.T, test func(*testing.T, deployment)) {
	t.Run("external", func(t *testing.T) {
		shop := reintest.NewShop(t, nil)
		opts := refunds(t, shop, 1)
		opts.Servers, opts.Partitions = 3, 1
		c := reintest.StartCluster(t, opts)
		test(t, deployment{c.Access, c.Admin(), shop})
	})
	t.Run("embedded", func(t *testing.T) {
		shop := reintest.NewShop(t, nil)
		s := up(t, shop, "")
		test(t, deployment{reintest.Access{URL: s.NATS, Keys: keys.Folder(filepath.Join(s.Dir, "keys"))}, s.Admin(), shop})
	})
}

// begin opens n refunds of alice's orders, named after a batch, and returns their ids.
func begin(alice *reintest.Client, batch string, n int) (ids []string) {
	for i := range n {
		ids = append(ids, alice.Begin(reintest.Refund(fmt.Sprint("alice.", batch, i), 10)))
	}
	return ids
}

func complete(c *reintest.Client, ids ...string) {
	c.T.Helper()
	for _, id := range ids {
		if end := c.Rest(id); end.Status != event.Completed {
			c.T.Fatalf("task %s is %s: %+v", id, end.Status, end.Report)
		}
	}
}

func paidOnce(t testing.TB, shop *reintest.Shop, orders int) {
	t.Helper()
	paid := map[string]bool{}
	for _, p := range shop.Payments() {
		paid[p.Order] = true
	}
	if n := len(shop.Payments()); n != orders || len(paid) != orders {
		t.Fatalf("%d payments for %d orders, want %d of each", n, len(paid), orders)
	}
}

// counter is a teller that keeps requests waiting until it is opened.
type counter struct {
	open   func()
	opened chan struct{}

	mu            sync.Mutex
	waiting, most int
}

func newCounter(t testing.TB) (*counter, *reintest.Shop) {
	c := &counter{opened: make(chan struct{})}
	c.open = sync.OnceFunc(func() { close(c.opened) })
	shop := reintest.NewShop(t, func(_ reintest.Payment, pay func()) int {
		c.count(+1)
		defer c.count(-1)
		<-c.opened
		pay()
		return http.StatusCreated
	})
	t.Cleanup(c.open)
	return c, shop
}

// count changes how many wait, and returns the most that ever did.
func (c *counter) count(n int) (most int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.waiting += n
	c.most = max(c.most, c.waiting)
	return c.most
}

func (c *counter) await(t testing.TB, n int) {
	t.Helper()
	reintest.Eventually(t, fmt.Sprint(n, " refunds are at the shop"), func() bool { return c.count(0) >= n })
}
