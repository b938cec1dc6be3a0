package trail

import (
	"context"
	"fmt"
	"strings"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/event"
)

// Search returns one page of tasks, newest first.
func (s *Store) Search(ctx context.Context, q api.Search) (hits []api.Hit, err error) {
	const shownBytes = 300
	source, args := within("task_states", "started", q.Span)
	where := func(sql, name string, value any) {
		source, args = source+sql, append(args, clickhouse.Named(name, value))
	}
	if q.Status != "" {
		where(" AND status = {status:String}", "status", string(q.Status))
	}
	for i, word := range strings.Fields(q.Text) {
		name := fmt.Sprint("word", i)
		where(" AND positionCaseInsensitiveUTF8(concat(task_id, ' ', user, ' ', agent, ' ', r.input), {"+name+":String}) > 0", name, word)
	}
	if last := q.After; last != nil {
		where(" AND (started < fromUnixTimestamp64Micro({last:Int64})", "last", last.Created.UnixMicro())
		where(" OR started = fromUnixTimestamp64Micro({last:Int64}) AND (task_id, tenant) > ({id:String},", "id", last.ID)
		where(" {of:String}))", "of", last.Tenant)
	}
	where(" ORDER BY started DESC, task_id, tenant LIMIT {limit:UInt32}", "limit", q.Limit)
	err = s.into(ctx, &hits, `SELECT task_id AS id, status, tenant, user, agent, agent_version, started AS created, time AS updated,
input, stop_reason, aided, turns, tool_calls, tokens, cost_usd, duration_ms`+source, args...)
	for i := range hits {
		hits[i].Input = event.Cut(hits[i].Input, shownBytes)
	}
	return hits, explain("search the trail", err)
}
