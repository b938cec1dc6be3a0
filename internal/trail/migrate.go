package trail

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"strings"
)

// A migration's version is its place among these files. Auditors race, and one can die halfway,
// so every statement must be safe to run again. A semicolon and a blank line part the statements.
//
//go:embed migrations/*.sql
var migrations embed.FS

const createMigrations = `CREATE TABLE IF NOT EXISTS rein.migrations (version UInt32, name String, applied DateTime('UTC') DEFAULT now())
ENGINE = ReplacingMergeTree ORDER BY version SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1`

// ErrNewerSchema marks tables that a later version of Rein has migrated.
var ErrNewerSchema = errors.New("the audit tables belong to a newer version of Rein")

// Migrate creates database rein or brings it up to date. Several auditors may call it at once.
func (s *Store) Migrate(ctx context.Context) error {
	files, err := fs.Glob(migrations, "migrations/*.sql")
	if err != nil {
		return err
	}
	version, err := s.version(ctx)
	if err != nil {
		return explain("read the audit tables' version", err)
	}
	if version > len(files) {
		return fmt.Errorf("%w: they have version %d, and this one knows %d", ErrNewerSchema, version, len(files))
	}
	for i := version; i < len(files); i++ {
		if err := s.apply(ctx, i+1, files[i]); err != nil {
			return explain("apply "+files[i], err)
		}
	}
	return nil
}

func (s *Store) version(ctx context.Context) (int, error) {
	// A login that was given the database may lack the right to create one, even if it exists.
	var exists uint8
	if err := s.conn.QueryRow(ctx, "EXISTS DATABASE rein").Scan(&exists); err != nil {
		return 0, err
	}
	if exists == 0 || s.cluster != "" {
		if err := s.define(ctx, "CREATE DATABASE IF NOT EXISTS rein"); err != nil {
			return 0, err
		}
	}
	if err := s.define(ctx, createMigrations); err != nil {
		return 0, err
	}
	if err := s.checkReplication(ctx); err != nil {
		return 0, err
	}
	var version uint32
	err := s.conn.QueryRow(ctx, "SELECT max(version) FROM rein.migrations").Scan(&version)
	return int(version), err
}

func (s *Store) apply(ctx context.Context, version int, file string) error {
	script, err := migrations.ReadFile(file)
	if err != nil {
		return err
	}
	for statement := range strings.SplitSeq(string(script), ";\n\n") {
		if err := s.define(ctx, statement); err != nil {
			return err
		}
	}
	return s.conn.Exec(s.writing(ctx), "INSERT INTO rein.migrations (version, name) VALUES (?, ?)", version, strings.TrimPrefix(file, "migrations/"))
}
