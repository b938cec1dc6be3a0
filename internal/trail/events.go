package trail

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/rein-harness/rein/internal/event"
)

// spot is the place of a pack.
type spot struct {
	stream
	seq uint64
}

func (s spot) compare(other spot) int {
	return cmp.Or(strings.Compare(s.log, other.log), cmp.Compare(s.partition, other.partition), cmp.Compare(s.seq, other.seq))
}

// eventRow is a row of rein.events.
type eventRow struct {
	spot
	position uint32
	*event.Event
	payloadHash event.Hash
	redaction   uint8
	seal        string
	summary
}

const selectEvent = `SELECT log, partition, seq, position, toUnixTimestamp64Micro(time), specversion, id, source, type,
tenant, user, task_id, conversation_id, agent, agent_version, action_id, salt, data, payload_hash, problem, redaction, seal,
tool, origin, decision, rule, status, verdict, result_sha256, value_start, value_length FROM rein.events WHERE `

// scanEvent returns a row of selectEvent as it is stored, with its payload not yet decoded.
func scanEvent(from driver.Rows) (*eventRow, error) {
	var (
		r                = &eventRow{Event: new(event.Event)}
		partition        uint16
		micros           int64
		kind, data, hash string
		start, length    uint32
	)
	err := from.Scan(&r.log, &partition, &r.seq, &r.position, &micros, &r.SpecVersion, &r.ID, &r.Source, &kind,
		&r.Tenant, &r.User, &r.Task, &r.Conversation, &r.Agent, &r.AgentVersion, &r.Action, &r.Salt, &data, &hash, &r.Problem, &r.redaction, &r.seal,
		&r.tool, &r.origin, &r.decision, &r.rule, &r.status, &r.verdict, &r.stored, &start, &length)
	r.partition, r.Time, r.Type, r.Raw = int(partition), time.UnixMicro(micros).UTC(), event.Type(kind), event.JSON(data)
	r.valueStart, r.valueLength = int(start), int(length)
	copy(r.payloadHash[:], hash)
	return r, err
}

// decode opens the payload of a row that was not set aside. Its source was checked against the pack's signer before it was stored.
func (r *eventRow) decode() {
	if r.Problem == "" {
		r.Open(event.WriterOf(r.Source))
	}
}

// each passes the rows of a query to visit as they come.
func (s *Store) each(ctx context.Context, visit func(driver.Rows) error, sql string, args ...any) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	from, err := s.conn.Query(ctx, sql, args...)
	if err != nil {
		return err
	}
	defer func() {
		cancel() // or Close reads the result to its end
		_ = from.Close()
	}()
	for from.Next() {
		if err := visit(from); err != nil {
			return err
		}
	}
	return from.Err()
}

// eachEvent is each for the events that pass a filter.
func (s *Store) eachEvent(ctx context.Context, visit func(*eventRow) error, filter string, args ...any) error {
	return s.each(ctx, func(from driver.Rows) error {
		r, err := scanEvent(from)
		if err != nil {
			return err
		}
		return visit(r)
	}, selectEvent+filter, args...)
}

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

const (
	ofTask     = "tenant = {tenant:String} AND task_id = {task:String} AND problem = ''"
	onceInTurn = " ORDER BY seq, position, redaction DESC LIMIT 1 BY seq, position"
	pageOfTask = ofTask + " AND log = {log:String} AND (seq, position) > ({seq:UInt64}, {index:UInt32})" + onceInTurn + " LIMIT {limit:UInt64}"
)

// Events returns up to limit events of a task in log order, without those that were set aside.
// Start with the zero Position, and go on from the last row's until a page is empty.
// If several logs have used the task's id, an empty Log means the latest of them.
func (s *Store) Events(ctx context.Context, key event.Key, after Position, limit int) (page []Row, err error) {
	const doing = "read a task's audit events"
	tenant, task := clickhouse.Named("tenant", key.Tenant), clickhouse.Named("task", key.Task)
	if after.Log == "" {
		if err := s.conn.QueryRow(ctx, "SELECT argMax(log, time) FROM rein.events WHERE "+ofTask, tenant, task).Scan(&after.Log); err != nil {
			return nil, explain(doing, err)
		}
	}
	err = s.eachEvent(ctx, func(r *eventRow) error {
		if r.decode(); r.Data != nil {
			page = append(page, Row{Position{r.log, r.seq, r.position}, r.Event})
		}
		return nil
	}, pageOfTask, tenant, task, clickhouse.Named("log", after.Log),
		clickhouse.Named("seq", after.Seq), clickhouse.Named("index", after.Index), clickhouse.Named("limit", max(limit, 0)))
	return page, explain(doing, err)
}
