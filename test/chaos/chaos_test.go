// Package chaos runs refunds on a real cluster while its parts fail, and then checks the
// backend's own record, the log and ClickHouse against each other.
package chaos

import (
	"cmp"
	"context"
	"hash/fnv"
	"math/rand/v2"
	"net/http"
	"os"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/rein-harness/rein/internal/reintest"
)

func TestMain(m *testing.M) { reintest.Main(m) }

var full = os.Getenv("REIN_CHAOS") == "full"

func TestChaos(t *testing.T) {
	tasks, partitions := 500, 4
	if full {
		tasks, partitions = 10_000, 16
	}
	w := newWorld(t, reintest.Binary, partitions)
	load := w.startLoad(t.Context(), tasks)
	// Every kind of fault comes at least once, and they keep coming while tasks do.
	for round := 0; round == 0 || !load.enough(); round++ {
		for _, i := range w.dice.Perm(len(faults)) {
			if round == 0 || !load.enough() {
				w.inflict(faults[i], load)
			}
		}
	}
	w.AwaitReady()
	w.judge(load.finish())
}

// world is a cluster, its backend, and the dice that decide what happens to them.
type world struct {
	*reintest.Cluster
	t    *testing.T
	shop *reintest.Shop
	seed uint64
	dice *rand.Rand
	// inflicted counts the faults by name.
	inflicted map[string]int
}

func newWorld(t *testing.T, binary string, partitions int) *world {
	seed, err := strconv.ParseUint(cmp.Or(os.Getenv("REIN_CHAOS_SEED"), "1"), 10, 64)
	reintest.Must(t, err)
	t.Logf("REIN_CHAOS_SEED=%d", seed)
	w := &world{t: t, seed: seed, dice: rand.New(rand.NewPCG(seed, 0)), inflicted: map[string]int{}}
	w.shop = reintest.NewShop(t, unreliable(seed))
	w.Cluster = reintest.StartCluster(t, reintest.ClusterOptions{
		Servers: 3, Replicas: 2, Partitions: partitions, Audit: true, Binary: binary,
		Manifests: []string{reintest.RefundManifest(t, "")}, Env: w.shop.Env,
	})
	return w
}

// unreliable is a teller that is at times slow, loses replies, and fails before or after it has paid.
// It never takes longer than the manifest's time to settle.
func unreliable(seed uint64) reintest.Teller {
	var mu sync.Mutex
	asked := map[string]uint64{}
	return func(p reintest.Payment, pay func()) int {
		order := fnv.New64()
		_, _ = order.Write([]byte(p.Order))
		mu.Lock()
		asked[p.Order]++
		roll := rand.New(rand.NewPCG(seed+asked[p.Order], order.Sum64())).IntN(100)
		mu.Unlock()
		switch {
		case roll < 2:
			return 0
		case roll < 3:
			return http.StatusConflict
		case roll < 6:
			pay()
			return 0
		case roll < 7:
			pay()
			return http.StatusBadGateway
		case roll < 17:
			time.Sleep(300 * time.Millisecond)
			pay()
		case roll < 27:
			pay()
			time.Sleep(time.Second)
		default:
			pay()
		}
		return http.StatusCreated
	}
}

// pause waits, and reports whether ctx is still live.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
