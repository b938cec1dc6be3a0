// Package trail keeps the audit trail in ClickHouse: its tables, its inserts and its queries.
package trail

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"sync"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/keys"
)

const database = "rein"

// Sources is what a store needs from the auditor, beside commits.
type Sources struct {
	// Signer vouches for whatever the store leaves out or removes.
	Signer keys.Signer
	// Levels returns the tools of an agent's version of which less than all is kept.
	Levels func(ctx context.Context, version string) (Levels, error)
	// Result returns the large result that an event names, or nil if it is lost.
	Result func(ctx context.Context, partition int, e *event.Event, sum string) ([]byte, error)
}

// Store is the trail in one ClickHouse. It is safe for concurrent use.
type Store struct {
	// Sources must be set before the store's first use, if at all.
	Sources

	conn clickhouse.Conn
	http bool
	// cluster names the ClickHouse cluster over which the tables are replicated, if they are.
	cluster string
	spare   chan *scratch

	mu      sync.Mutex
	writers map[stream]*writer
}

// Open prepares a store for the ClickHouse at dsn, over HTTP or the native protocol. It does no I/O.
func Open(dsn string) (*Store, error) {
	// Every statement names the database, which does not exist before Migrate.
	options, cluster, err := parse(dsn)
	if err != nil {
		return nil, err
	}
	options.Auth.Database = ""
	conn, err := clickhouse.Open(options)
	if err != nil {
		return nil, err
	}
	return &Store{conn: conn, http: options.Protocol == clickhouse.HTTP, cluster: cluster, spare: make(chan *scratch, 2), writers: map[stream]*writer{}}, nil
}

// Close releases the store's connections.
func (s *Store) Close() error { return s.conn.Close() }

var clusterName = regexp.MustCompile(`^[\w.{}-]+$`)

// parse reads a DSN, and takes Rein's own setting out of it.
func parse(dsn string) (_ *clickhouse.Options, cluster string, _ error) {
	options, err := clickhouse.ParseDSN(dsn)
	address, notURL := url.Parse(dsn)
	if err != nil || notURL != nil {
		// The driver's message can quote any part of a DSN that it has split wrongly.
		return nil, "", errors.New("the ClickHouse DSN is not valid: write http://USER:PASSWORD@HOST:8123 or clickhouse://USER:PASSWORD@HOST:9000, " +
			"percent-encode the password, and add ?secure=true for TLS")
	}
	if query := address.Query(); query.Has("cluster") {
		if cluster = query.Get("cluster"); !clusterName.MatchString(cluster) {
			return nil, "", errors.New("the ClickHouse DSN's cluster must be a name or a {macro} of letters, digits, dots, dashes and underscores")
		}
		delete(options.Settings, "cluster")
	}
	options.Auth.Database = database
	return options, cluster, nil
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
