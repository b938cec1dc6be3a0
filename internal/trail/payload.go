package trail

import (
	"context"

	"github.com/ClickHouse/ch-go/proto"
	"github.com/ClickHouse/clickhouse-go/v2"
)

// InsertPayload stores a result that its event holds only by reference. A repeat changes nothing.
func (s *Store) InsertPayload(ctx context.Context, tenant, task, sha256 string, body []byte) error {
	var copies uint64
	err := s.conn.QueryRow(ctx,
		"SELECT count() FROM rein.payloads WHERE tenant = {tenant:String} AND task_id = {task:String} AND sha256 = {sha256:String}",
		clickhouse.Named("tenant", tenant), clickhouse.Named("task", task), clickhouse.Named("sha256", sha256),
	).Scan(&copies)
	if err != nil || copies > 0 {
		return explain("look up a stored result", err)
	}
	one := func(name string, value []byte) proto.InputColumn {
		return proto.InputColumn{Name: name, Data: &proto.ColStr{Buf: value, Pos: []proto.Position{{End: len(value)}}}}
	}
	row := proto.Input{one("tenant", []byte(tenant)), one("task_id", []byte(task)), one("sha256", []byte(sha256)), one("body", body)}
	return explain("store a result", s.send(inserting(ctx), "payloads", row, new(proto.Buffer)))
}
