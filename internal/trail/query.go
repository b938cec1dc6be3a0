package trail

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strings"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
)

// MaxRows is the most rows that Query returns.
const MaxRows = 100_000

// ErrTooManyRows marks a result of more than MaxRows rows.
var ErrTooManyRows = fmt.Errorf("the result has more than %d rows: add a LIMIT or a filter", MaxRows)

// Over HTTP the server would obey such a clause, and the driver would misread the reply.
var formatClause = regexp.MustCompile(`(?i)\sFORMAT\s+(JSON|CSV|TSV|TSKV|TabSep|Pretty|Vertical|Values|Markdown|XML|Raw|RowBinary|Parquet|Arrow|Avro|ORC)\w*(\s+SETTINGS\s[^']*)?[\s;]*$`)

// Query runs one statement of a user's, read-only whatever the login may do.
// Names without a database are those of rein. The text is sent as it is: nothing is bound.
func Query(ctx context.Context, dsn, sql string) (*Table, error) {
	if formatClause.MatchString(sql) {
		return nil, errors.New("a query cannot choose its FORMAT: use --json")
	}
	options, _, err := parse(dsn)
	if err != nil {
		return nil, err
	}
	conn, err := clickhouse.Open(options)
	if err != nil {
		return nil, err
	}
	defer func() { _ = conn.Close() }()
	table, err := query(ctx, conn, sql)
	return table, explain("ClickHouse", err)
}

func query(ctx context.Context, conn clickhouse.Conn, sql string) (*Table, error) {
	// A login that is read-only already may not touch the setting.
	var readOnly uint8
	if err := conn.QueryRow(ctx, "SELECT toUInt8(getSetting('readonly'))").Scan(&readOnly); err != nil {
		return nil, err
	}
	if readOnly == 0 {
		ctx = clickhouse.Context(ctx, clickhouse.WithSettings(clickhouse.Settings{"readonly": 1, "cancel_http_readonly_queries_on_client_close": 1}))
	}
	table, err := readTable(ctx, conn, sql)
	if err == nil && len(table.Columns) == 0 {
		table.Columns = describe(ctx, conn, sql)
	}
	return table, err
}

func readTable(ctx context.Context, conn clickhouse.Conn, sql string, args ...any) (*Table, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	rows, err := conn.Query(ctx, sql, args...)
	if err != nil {
		return nil, err
	}
	defer func() {
		cancel() // or Close reads the result to its end
		_ = rows.Close()
	}()
	table, types := &Table{Columns: rows.Columns()}, rows.ColumnTypes()
	for rows.Next() {
		if len(table.Rows) == MaxRows {
			return nil, ErrTooManyRows
		}
		row, err := scanRow(rows, types)
		if err != nil {
			return nil, err
		}
		table.Rows = append(table.Rows, row)
	}
	if err := rows.Err(); err != nil {
		return nil, err
	}
	return table, nil
}

// describe names the columns of a SELECT, since over HTTP an empty result has none.
// It returns none for other statements.
func describe(ctx context.Context, conn clickhouse.Conn, sql string) (names []string) {
	rows, err := conn.Query(ctx, "DESCRIBE ("+strings.TrimRight(sql, "; \t\r\n")+"\n)")
	if err != nil {
		return nil
	}
	defer func() { _ = rows.Close() }()
	for rows.Next() {
		if row, err := scanRow(rows, rows.ColumnTypes()); err == nil {
			names = append(names, fmt.Sprint(row[0]))
		}
	}
	return names
}

func scanRow(rows driver.Rows, types []driver.ColumnType) ([]any, error) {
	row := make([]any, len(types))
	for i, t := range types {
		if scanType := t.ScanType(); scanType != nil {
			row[i] = reflect.New(scanType).Interface()
		} else {
			row[i] = new(any)
		}
	}
	if err := rows.Scan(row...); err != nil {
		return nil, err
	}
	for i, t := range types {
		row[i] = plain(row[i], strings.Contains(t.DatabaseTypeName(), "FixedString"))
	}
	return row, nil
}
