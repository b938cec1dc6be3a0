package cli

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/rein-harness/rein/internal/client"
	"github.com/rein-harness/rein/internal/engine"
	"github.com/rein-harness/rein/internal/show"
	"github.com/rein-harness/rein/internal/trail"
	"github.com/rein-harness/rein/internal/wait"
)

func (a *app) audit() *cobra.Command {
	var dsn string
	query := &cobra.Command{Use: `query "SQL"`, Short: "Query the trail in ClickHouse, read-only", Args: operands(1, 1), RunE: func(cmd *cobra.Command, args []string) error {
		ctx := cmd.Context()
		if dsn != "" {
			return a.query(ctx, dsn, args[0])
		}
		if a.server != "" || a.token != "" {
			return usagef("a token does not open ClickHouse: pass --clickhouse DSN")
		}
		return a.with(ctx, withAuditor, func(s *session) error {
			if _, installed := engine.Find(); s.connection.ClickHouse == "" && s.hosted {
				return exit(exitFailed) // the system has said how to get the engine
			} else if s.connection.ClickHouse == "" && !installed {
				return engine.ErrNotInstalled
			} else if s.connection.ClickHouse == "" {
				return usagef("the running system names no ClickHouse yet: pass --clickhouse DSN")
			}
			if err := s.SyncAudit(ctx); errors.Is(err, client.ErrUnreachable) {
				return err
			} else if err != nil {
				show.Printf(a.err, "rein: the result may lack the latest events: %v\n", err)
			} else {
				awaitTables(ctx, s.connection.ClickHouse)
			}
			return a.query(ctx, s.connection.ClickHouse, args[0])
		})
	}}
	query.Flags().StringVar(&dsn, "clickhouse", "", "the `DSN` of an external ClickHouse")
	install := &cobra.Command{Use: "install", Short: "Download the embedded ClickHouse", Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
		path, err := engine.Install(cmd.Context(), a.err)
		if err != nil {
			return err
		}
		return a.print(map[string]string{"path": path}, func() { show.Printf(a.out, "The audit engine is at %s\n", path) })
	}}
	return group("audit", "Read the audit trail", query, install)
}

// awaitTables gives an engine that has only just been started time to answer. If it does not, the query says why.
func awaitTables(ctx context.Context, dsn string) {
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	for {
		if table, err := trail.Query(ctx, dsn, "SELECT 1 FROM migrations"); err == nil && len(table.Rows) > 0 || wait.For(ctx, 20*time.Millisecond) != nil {
			return
		}
	}
}

func (a *app) query(ctx context.Context, dsn, sql string) error {
	table, err := trail.Query(ctx, dsn, sql)
	if err != nil {
		return err
	}
	return a.print(table, func() { show.Rows(a.out, table.Columns, table.Rows) })
}
