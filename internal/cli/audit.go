package cli

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/rein-harness/rein/internal/api"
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
		return a.withTrail(ctx, "", func(_ *session, dsn string) error { return a.query(ctx, dsn, args[0]) })
	}}
	clickhouseFlag(query, &dsn)
	install := &cobra.Command{Use: "install", Short: "Download the embedded ClickHouse", Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
		path, err := engine.Install(cmd.Context(), a.err)
		if err != nil {
			return err
		}
		return a.print(map[string]string{"path": path}, func() { show.Printf(a.out, "The audit engine is at %s\n", path) })
	}}
	return group("audit", "Read, verify and erase from the audit trail", query, a.verify(), a.erase(), install)
}

func clickhouseFlag(cmd *cobra.Command, dsn *string) {
	cmd.Flags().StringVar(dsn, "clickhouse", "", "the `DSN` of an external ClickHouse")
}

func retainFlag(cmd *cobra.Command, retain *time.Duration) {
	cmd.Flags().Func("retain", "the `age`, such as 400d, at which the auditor drops events from ClickHouse (default never)", func(text string) (err error) {
		*retain, err = api.ParseAge(text)
		return err
	})
}

// withTrail runs do once the auditor has caught up, with the DSN that was passed or else the system's own.
func (a *app) withTrail(ctx context.Context, dsn string, do func(s *session, dsn string) error) error {
	services := withAuditor
	if dsn != "" {
		services = gatewayOnly
	} else if a.server != "" || a.token != "" {
		return usagef("a token does not open ClickHouse: pass --clickhouse DSN")
	}
	return a.with(ctx, services, func(s *session) error {
		dsn := cmp.Or(dsn, s.connection.ClickHouse)
		if _, installed := engine.Find(); dsn == "" && s.hosted {
			return exit(exitFailed) // the system has said how to get the engine
		} else if dsn == "" && !installed {
			return engine.ErrNotInstalled
		} else if dsn == "" {
			return usagef("the running system names no ClickHouse yet: pass --clickhouse DSN")
		}
		if s.hosted && s.connection.ClickHouse == "" {
			return do(s, dsn) // there is no auditor to wait for
		}
		if err := s.SyncAudit(ctx); errors.Is(err, client.ErrUnreachable) || err != nil && api.Lasting(err) {
			return err
		} else if err != nil {
			show.Printf(a.err, "rein: the result may lack the latest events: %v\n", err)
		} else if dsn == s.connection.ClickHouse {
			awaitTables(ctx, dsn)
		}
		return do(s, dsn)
	})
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
