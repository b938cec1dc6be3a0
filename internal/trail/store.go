// Package trail keeps the audit trail in ClickHouse: its tables, its inserts and its queries.
package trail

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"

	"github.com/ClickHouse/clickhouse-go/v2"
)

const database = "rein"

// Store is the trail in one ClickHouse. It is safe for concurrent use.
type Store struct {
	conn  clickhouse.Conn
	http  bool
	spare chan *scratch

	mu      sync.Mutex
	writers map[stream]*writer
}

// Open prepares a store for the ClickHouse at dsn, over HTTP or the native protocol. It does no I/O.
func Open(dsn string) (*Store, error) {
	// Every statement names the database, which does not exist before Migrate.
	conn, protocol, err := connect(dsn, "")
	if err != nil {
		return nil, err
	}
	return &Store{conn: conn, http: protocol == clickhouse.HTTP, spare: make(chan *scratch, 2), writers: map[stream]*writer{}}, nil
}

// Close releases the store's connections.
func (s *Store) Close() error { return s.conn.Close() }

func connect(dsn, defaultDatabase string) (clickhouse.Conn, clickhouse.Protocol, error) {
	options, err := clickhouse.ParseDSN(dsn)
	if err != nil {
		// The driver's message can quote any part of a DSN that it has split wrongly.
		return nil, 0, errors.New("the ClickHouse DSN is not valid: write http://USER:PASSWORD@HOST:8123 or clickhouse://USER:PASSWORD@HOST:9000, " +
			"percent-encode the password, and add ?secure=true for TLS")
	}
	options.Auth.Database = defaultDatabase
	conn, err := clickhouse.Open(options)
	return conn, options.Protocol, err
}

var serverNoise = regexp.MustCompile(`(?s)(,? Stack trace.*|\s*\(version \d.*)$`)

// explain says what failed, with ClickHouse's own words and nothing of the driver's or of a stack.
func explain(doing string, err error) error {
	if err == nil {
		return nil
	}
	if exception, ok := errors.AsType[*clickhouse.Exception](err); ok {
		err = errors.New(strings.TrimSpace(serverNoise.ReplaceAllString(exception.Message, "")))
	}
	return fmt.Errorf("%s: %w", doing, err)
}
