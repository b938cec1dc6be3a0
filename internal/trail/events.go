package trail

import (
	"context"
	"strings"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/rein-harness/rein/internal/event"
)

// Position is where an event stands: its log, its pack's sequence, and its index in the pack.
type Position struct {
	Log   string
	Seq   uint64
	Index uint32
}

// Row is a stored event at its position.
type Row struct {
	Position
	Event *event.Event
}

const ofTask = " FROM rein.events WHERE tenant = {tenant:String} AND task_id = {task:String} AND problem = ''"

const selectEvents = `SELECT seq, position, toUnixTimestamp64Micro(time), specversion, id, source, type,
user, conversation_id, agent, agent_version, action_id, salt, data` + ofTask + `
AND log = {log:String} AND (seq, position) > ({seq:UInt64}, {index:UInt32})
ORDER BY seq, position LIMIT 1 BY seq, position LIMIT {limit:UInt64}`

// Events returns up to limit events of a task in log order, without those that were set aside.
// Start with the zero Position, and go on from the last row's until a page is empty.
// If several logs have used the task's id, an empty Log means the latest of them.
func (s *Store) Events(ctx context.Context, key event.Key, after Position, limit int) ([]Row, error) {
	const doing = "read a task's audit events"
	tenant, task := clickhouse.Named("tenant", key.Tenant), clickhouse.Named("task", key.Task)
	if after.Log == "" {
		if err := s.conn.QueryRow(ctx, "SELECT argMax(log, time)"+ofTask, tenant, task).Scan(&after.Log); err != nil {
			return nil, explain(doing, err)
		}
	}
	rows, err := s.conn.Query(ctx, selectEvents, tenant, task, clickhouse.Named("log", after.Log),
		clickhouse.Named("seq", after.Seq), clickhouse.Named("index", after.Index), clickhouse.Named("limit", max(limit, 0)))
	if err != nil {
		return nil, explain(doing, err)
	}
	defer func() { _ = rows.Close() }()
	var page []Row
	for rows.Next() {
		var (
			at         = Position{Log: after.Log}
			e          = &event.Event{Scope: event.Scope{Tenant: key.Tenant, Task: key.Task}}
			micros     int64
			kind, data string
		)
		if err := rows.Scan(&at.Seq, &at.Index, &micros, &e.SpecVersion, &e.ID, &e.Source, &kind,
			&e.User, &e.Conversation, &e.Agent, &e.AgentVersion, &e.Action, &e.Salt, &data); err != nil {
			return nil, explain(doing, err)
		}
		e.Time, e.Type, e.Raw = time.UnixMicro(micros).UTC(), event.Type(kind), event.JSON(data)
		// The source was checked against the pack's signer before the row was stored.
		if e.Open(event.Service(strings.TrimPrefix(e.Source, event.Service("").Source()))); e.Data != nil {
			page = append(page, Row{at, e})
		}
	}
	return page, explain(doing, rows.Err())
}
