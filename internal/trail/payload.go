package trail

import (
	"context"

	"github.com/ClickHouse/ch-go/proto"
	"github.com/ClickHouse/clickhouse-go/v2"
)

// insertPayload stores a result that its event holds only by reference. A repeat changes nothing.
func (s *Store) insertPayload(ctx context.Context, of *eventRow, sum string) error {
	var copies uint64
	err := s.conn.QueryRow(ctx, `SELECT count() FROM rein.payloads
WHERE tenant = {tenant:String} AND task_id = {task:String} AND sha256 = {sha256:String} AND log = {log:String} AND seq >= {seq:UInt64}`,
		clickhouse.Named("tenant", of.Tenant), clickhouse.Named("task", of.Task), clickhouse.Named("sha256", sum),
		clickhouse.Named("log", of.log), clickhouse.Named("seq", of.seq),
	).Scan(&copies)
	if err != nil || copies > 0 {
		return err
	}
	body, err := s.Result(ctx, of.partition, of.Event, sum)
	if body == nil {
		return err
	}
	r := &rows[eventRow]{block: block{table: "payloads"}}
	r.placed(func(e *eventRow) spot { return e.spot })
	r.text("tenant", func(e *eventRow) string { return e.Tenant })
	r.text("user", func(e *eventRow) string { return e.User })
	r.text("task_id", func(e *eventRow) string { return e.Task })
	r.text("sha256", func(*eventRow) string { return sum })
	r.bytes("body", func(*eventRow) []byte { return body })
	r.add(of)
	return s.send(ctx, r.block, new(proto.Buffer))
}
