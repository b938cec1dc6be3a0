package trail

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
)

const computing = "compute a trip wire"

// Span selects what one agent has done for one tenant since a time.
type Span struct {
	Tenant, Agent string
	Since         time.Time
}

const inSpan = " WHERE tenant = {tenant:String} AND agent = {agent:String} AND time > {since:DateTime64(6, 'UTC')} "

func (s Span) with(more ...any) []any {
	return append(more, clickhouse.Named("tenant", s.Tenant), clickhouse.Named("agent", s.Agent),
		clickhouse.Named("since", s.Since.UTC().Format("2006-01-02 15:04:05.000000")))
}

// Tally counts some of the latest actions.
type Tally struct {
	// Hits are those of All that were asked about.
	All, Hits uint64
	First     time.Time
}

// Rate is the share of hits.
func (t Tally) Rate() float64 { return float64(t.Hits) / float64(max(t.All, 1)) }

func (s *Store) tally(ctx context.Context, sql string, args []any) (t Tally, err error) {
	err = s.conn.QueryRow(ctx, sql, args...).Scan(&t.All, &t.Hits, &t.First)
	return t, explain(computing, err)
}

// Faulty lists the tools that have met a fault.
func (s *Store) Faulty(ctx context.Context, span Span) (tools []string, err error) {
	err = s.conn.QueryRow(ctx, "SELECT groupUniqArray(toString(tool)) FROM rein.closed_actions"+inSpan+"AND fault", span.with()...).Scan(&tools)
	return tools, explain(computing, err)
}

// Faults counts the faults in a tool's latest calls: so many, or all those of its last second if they are more.
func (s *Store) Faults(ctx context.Context, span Span, tool string, calls int) (Tally, error) {
	return s.tally(ctx, `SELECT count(), countIf(fault), min(time) FROM (
    SELECT time, fault, row_number() OVER (ORDER BY time DESC) AS place, max(time) OVER () AS last
    FROM (SELECT time, fault FROM rein.closed_actions`+inSpan+`AND tool = {tool:String} AND attempts > 0 AND status != 'denied' ORDER BY time DESC LIMIT {calls:UInt32} + 2000))
WHERE place <= {calls:UInt32} OR time > last - INTERVAL 1 SECOND`, span.with(clickhouse.Named("tool", tool), clickhouse.Named("calls", calls)))
}

// Passes counts the passes among a version's latest verdicts, of results and answers that have checks.
func (s *Store) Passes(ctx context.Context, span Span, version string, verdicts int) (Tally, error) {
	return s.tally(ctx, `SELECT count(), countIf(verdict = 'pass'), min(time) FROM (SELECT time, verdict FROM rein.closed_actions`+inSpan+
		`AND agent_version = {version:String} AND checks > 0 AND verdict IN ('pass', 'fail') ORDER BY time DESC LIMIT {verdicts:UInt32})`,
		span.with(clickhouse.Named("version", version), clickhouse.Named("verdicts", verdicts)))
}

// Writes counts the writes that left Rein up to a time. Its hits are the windows that had any, counted back from that time.
func (s *Store) Writes(ctx context.Context, span Span, until time.Time, window time.Duration) (Tally, error) {
	return s.tally(ctx, `SELECT count(), uniqExact(intDiv({until:Int64} - toUnixTimestamp64Milli(time), {window:Int64})), min(time) FROM rein.closed_actions`+inSpan+
		`AND time <= fromUnixTimestamp64Milli({until:Int64}) AND write AND NOT in_workspace AND status IN ('ok', 'failed', 'unknown') AND code != 'not_sent'`,
		span.with(clickhouse.Named("until", until.UnixMilli()), clickhouse.Named("window", window.Milliseconds())))
}

// Usual is what an agent's tasks take.
type Usual struct {
	Tasks             uint64
	MeanUSD, MedianMS float64
}

// Usual sums up the latest tasks that a model took to an answer.
func (s *Store) Usual(ctx context.Context, span Span, tasks int) (u Usual, err error) {
	err = s.conn.QueryRow(ctx, `SELECT count(), toFloat64(avgOrDefault(cost_usd)), toFloat64(medianExactOrDefault(worked_ms))
FROM (SELECT cost_usd, worked_ms FROM rein.ended_tasks`+inSpan+`AND NOT outside AND status IN ('completed', 'incomplete') ORDER BY time DESC LIMIT {tasks:UInt32})`,
		span.with(clickhouse.Named("tasks", tasks))...).Scan(&u.Tasks, &u.MeanUSD, &u.MedianMS)
	return u, explain(computing, err)
}

// The limits of a user's wire.
const (
	wireRows = 20
	wireTime = 5 * time.Second
)

// BrokenWire is ClickHouse's refusal of a user's query, which asking again will not mend.
type BrokenWire struct{ Err error }

func (b BrokenWire) Error() string { return b.Err.Error() }

// Wire runs a user's query, read-only and within limits. It returns only rows of the span's tenant, so that none can see another's.
func (s *Store) Wire(ctx context.Context, span Span, sql string) (*Table, error) {
	// The server's limit comes first, so that a slow query is told from a server that is away.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer time.AfterFunc(3*wireTime, cancel).Stop()
	ctx = clickhouse.Context(ctx, clickhouse.WithSettings(clickhouse.Settings{
		"readonly": 1, "max_execution_time": int(wireTime.Seconds()), "max_rows_to_read": 100_000_000, "max_memory_usage": 512 << 20,
		"max_result_bytes": 1 << 20, "max_threads": 1, "cancel_http_readonly_queries_on_client_close": 1,
	}))
	table, err := readTable(ctx, s.conn, "SELECT * FROM (\n"+sql+"\n) WHERE tenant = {tenant:String} LIMIT "+strconv.Itoa(wireRows), span.with()...)
	if _, refused := errors.AsType[*clickhouse.Exception](err); refused {
		return nil, BrokenWire{explain("ClickHouse", err)}
	}
	return table, explain("ClickHouse", err)
}
