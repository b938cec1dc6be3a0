package cli

import (
	"net/http"
	"strings"
	"testing"

	"github.com/rein-harness/rein/internal/reintest"
)

func TestVerifyNamesATamperedRowAndPassesRetention(t *testing.T) {
	t.Parallel()
	house := reintest.StartClickHouse(t)
	manifest := reintest.File(t, "harness.yaml", "name: brief\nmodel: {provider: script, turns: [{answer: Done.}]}")
	sys := reintest.Up(t, reintest.Options{Manifests: []string{manifest}, Args: []string{"--clickhouse", house.DSN, "--retain", "1ms", "--partitions", "2"}})
	verify := func(code int, want string) {
		t.Helper()
		p := reintest.Start(t, nil, reintest.Binary, "audit", "verify", "--data", sys.Dir)
		if got := p.Wait(); got != code || !strings.Contains(p.Output(), want) {
			t.Fatalf("want exit %d and %q, got %d:\n%s", code, want, got, p.Output())
		}
	}
	ask := reintest.Submission{Agent: "brief", Input: "Hello."}
	sys.Admin().Run(ask)
	sys.AwaitAudit()
	reintest.Eventually(t, "the task has expired", func() bool { return len(sys.Query("SELECT 1 FROM events WHERE task_id != ''")) == 0 })
	verify(0, "dropped by retention")

	sys.Stop()
	sys.Args = []string{"--clickhouse", house.DSN}
	sys.Start()
	sys.Admin().Run(ask)
	verify(0, "The trail is whole")
	id := sys.Query("SELECT id FROM events WHERE decision = 'allow'")[0]["id"].(string)
	for _, c := range [][2]string{
		{"ALTER TABLE rein.events UPDATE decision = 'deny' WHERE id = '$' SETTINGS mutations_sync = 2", "changed event " + id},
		{"INSERT INTO rein.events SELECT * REPLACE ('forged' AS id, 99 AS position) FROM (SELECT * FROM rein.events WHERE id = '$')", "added event forged"},
		{"ALTER TABLE rein.events DELETE WHERE id = '$' SETTINGS mutations_sync = 2", "removed event " + id},
		{"TRUNCATE TABLE rein.packs", "NATS has the chain end here"},
	} {
		req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, house.DSN, strings.NewReader(strings.ReplaceAll(c[0], "$", id)))
		reintest.Must(t, err)
		resp, err := http.DefaultClient.Do(req)
		reintest.Must(t, err)
		reintest.Must(t, resp.Body.Close())
		verify(1, c[1])
	}
}
