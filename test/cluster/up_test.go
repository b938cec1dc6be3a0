package cluster

import (
	"testing"

	"github.com/rein-harness/rein/internal/reintest"
)

func TestUpOnExternalServers(t *testing.T) {
	for name, flags := range map[string]func(*testing.T) []string{
		"a cluster with accounts": func(t *testing.T) []string {
			c := reintest.NewCluster(t, reintest.ClusterOptions{Servers: 3})
			return []string{"--nats", c.URL, "--nats-ca", c.CA, "--keys", string(c.Keys)}
		},
		"a plain server": func(t *testing.T) []string { return []string{"--nats", "nats://" + reintest.PlainServer(t).Addr} },
	} {
		t.Run(name, func(t *testing.T) {
			shop, clickhouse := reintest.NewShop(t, nil), reintest.StartClickHouse(t)
			s := up(t, shop, "", append(flags(t), "--clickhouse", clickhouse.DSN)...)
			alice := s.Client("acme", "alice")
			ids := begin(alice, "before", 10)
			if code := s.Stop(); code != 0 {
				t.Fatalf("rein up exited with %d", code)
			}
			s.Start()
			complete(alice, append(ids, begin(alice, "after", 10)...)...)
			paidOnce(t, shop, 20)
			s.AwaitAudit()
			if rows := reintest.Query(t, clickhouse.ReaderDSN(), "SELECT task_id FROM rein.tasks WHERE status = 'completed'"); len(rows) != 20 {
				t.Errorf("ClickHouse has %d completed tasks, want 20", len(rows))
			}
		})
	}
}
