package trail

import (
	"context"
	"errors"
	"regexp"
	"strings"
)

var (
	defined = regexp.MustCompile(`(?m)^(?:CREATE (?:DATABASE|TABLE|VIEW) IF NOT EXISTS|ALTER TABLE) rein(?:\.(\w+))?`)
	engined = regexp.MustCompile(`ENGINE = (\w*MergeTree)(?:\((\w+)\))?`)
)

// onCluster rewrites a statement of a migration for a cluster. The path in Keeper names no shard,
// so every server of the cluster is a replica of the whole trail, and any of them can answer alone.
func onCluster(statement, cluster string) string {
	at := defined.FindStringSubmatchIndex(statement)
	if cluster == "" || at == nil {
		return statement
	}
	table := statement[max(at[2], 0):max(at[3], 0)]
	rest := engined.ReplaceAllStringFunc(statement[at[1]:], func(engine string) string {
		parts := engined.FindStringSubmatch(engine)
		arguments := "'/clickhouse/tables/" + cluster + "/rein/" + table + "', '{replica}', " + parts[2]
		return "ENGINE = Replicated" + parts[1] + "(" + strings.TrimSuffix(arguments, ", ") + ")"
	})
	return statement[:at[1]] + " ON CLUSTER '" + cluster + "'" + rest
}

func (s *Store) define(ctx context.Context, statement string) error {
	return s.conn.Exec(ctx, onCluster(statement, s.cluster))
}

// checkReplication refuses tables that are not replicated as the DSN says, which CREATE IF NOT EXISTS would let pass.
func (s *Store) checkReplication(ctx context.Context) error {
	var definition string
	if err := s.conn.QueryRow(ctx, "SHOW CREATE TABLE rein.migrations").Scan(&definition); err != nil {
		return err
	}
	if replicated := strings.Contains(definition, "Replicated"); s.cluster != "" && !replicated {
		return errors.New("the DSN names a cluster, but the tables in database rein were made without one")
	}
	return nil
}
