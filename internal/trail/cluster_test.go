package trail

import (
	"strings"
	"testing"
)

// The embedded engine has no Keeper, so it can parse these statements and not run them.
func TestEveryMigrationHasAFormForACluster(t *testing.T) {
	script, err := migrations.ReadFile("migrations/001_trail.sql")
	must(t, err)
	s, paths := open(t), map[string]bool{}
	for _, statement := range append(strings.Split(string(script), ";\n\n"), createMigrations, "CREATE DATABASE IF NOT EXISTS rein") {
		var parsed string
		must(t, s.conn.QueryRow(t.Context(), "SELECT formatQuerySingleLine(?)", onCluster(statement, "main")).Scan(&parsed))
		_, engine, _ := strings.Cut(parsed, "ENGINE = ")
		path, _, _ := strings.Cut(engine, ",")
		if !strings.Contains(parsed, " ON CLUSTER main") || engine != "" && (paths[path] || !strings.HasPrefix(path, "ReplicatedReplacingMergeTree('/clickhouse/tables/main/rein/")) {
			t.Errorf("not replicated under a path of its own: %.100s ... %.100s", parsed, engine)
		}
		if paths[path] = true; strings.Contains(statement, "MergeTree(redaction)") && !strings.Contains(engine, "'{replica}', redaction)") {
			t.Errorf("the version column is lost: %s", engine)
		}
	}
}

func TestAClusterInTheDSNIsNeverIgnored(t *testing.T) {
	fresh(t)
	if _, err := Open(server.WriterDSN() + "?cluster=a'b"); err == nil {
		t.Error("a cluster's name may hold a quote")
	}
	s, err := Open(server.WriterDSN() + "?cluster=main")
	must(t, err)
	defer func() { must(t, s.Close()) }()
	if err := s.checkReplication(t.Context()); err == nil || !strings.Contains(err.Error(), "made without one") {
		t.Errorf("tables that are not replicated gave %v", err)
	}
	if s.Migrate(t.Context()) == nil {
		t.Error("it migrated on a cluster that does not exist")
	}
}
