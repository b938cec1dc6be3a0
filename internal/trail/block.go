package trail

import (
	"bytes"
	"context"

	"github.com/ClickHouse/ch-go/proto"
	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/column"
	driverproto "github.com/ClickHouse/clickhouse-go/v2/lib/proto"
)

// writing sets what every insert and deletion needs, whatever the server's defaults.
func (s *Store) writing(ctx context.Context, options ...clickhouse.QueryOption) context.Context {
	settings := clickhouse.Settings{
		// An insert that returns is on disk, and has waited for no timer.
		"async_insert": 0,
		// No batch repeats a row, so a merge pass over it would find nothing.
		"optimize_on_insert": 0,
		// Events with wild times must not stall the batch that they are in.
		"max_partitions_per_insert_block": 0,
		"replace_running_query":           1,
		"mutations_sync":                  2,
	}
	if s.cluster != "" {
		// The log is trimmed once an insert returns, so most replicas must have it by then.
		settings["insert_quorum"] = "auto"
	}
	return clickhouse.Context(ctx, append(options, clickhouse.WithSettings(settings))...)
}

// block is rows for one table, column by column.
type block struct {
	table   string
	columns proto.Input
}

// send inserts columns as one block in ClickHouse's native format, which it encodes into buf.
// The driver's own batches box each value and grow new buffers every time, at several times the CPU.
func (s *Store) send(ctx context.Context, b block, buf *proto.Buffer) error {
	table, columns := b.table, b.columns
	block := proto.Block{Columns: len(columns), Rows: columns[0].Data.Rows()}
	if block.Rows == 0 {
		return nil
	}
	buf.Reset()
	if err := block.EncodeRawBlock(buf, 0, columns); err != nil {
		return err
	}
	insert := "INSERT INTO " + database + "." + table + " " + columns.Columns()
	if s.http {
		return s.conn.InsertFormat(ctx, "Native", insert, bytes.NewReader(buf.Buf))
	}
	return s.sendBatch(ctx, insert, buf)
}

// sendBatch is for the native protocol, over which the driver takes no encoded block.
func (s *Store) sendBatch(ctx context.Context, insert string, encoded *proto.Buffer) error {
	block := driverproto.Block{ServerContext: new(column.ServerContext)}
	if err := block.Decode(encoded.Reader(), 0); err != nil {
		return err
	}
	batch, err := s.conn.PrepareBatch(ctx, insert)
	if err != nil {
		return err
	}
	defer func() { _ = batch.Close() }()
	for i, from := range block.Columns {
		to := batch.Column(i)
		for row := range from.Rows() {
			if err := to.AppendRow(from.Row(row, false)); err != nil {
				return err
			}
		}
	}
	return batch.Send()
}
