package trail

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/go-json-experiment/json"
	"golang.org/x/sync/errgroup"

	"github.com/rein-harness/rein/internal/api"
)

const (
	maxPoints = 120
	// maxListed bounds each list of the stats. A model can make up any number of tools.
	maxListed = 20
)

var buckets = []time.Duration{
	time.Second, 5 * time.Second, 15 * time.Second, time.Minute, 5 * time.Minute, 15 * time.Minute, time.Hour, 3 * time.Hour, 6 * time.Hour,
}

// bucketOf returns the finest usual step that cuts a span into no more than maxPoints, in seconds.
func bucketOf(span time.Duration) int64 {
	const day = 24 * time.Hour
	for _, bucket := range buckets {
		if span <= bucket*maxPoints {
			return int64(bucket.Seconds())
		}
	}
	return int64((span/maxPoints/day + 1) * day / time.Second)
}

// within returns a source of the rows of a table that a span covers, each once, and the parameters that it needs.
// A name that the span leaves open is not mentioned, so that its column is not read.
func within(table, clock string, span api.Span) (string, []any) {
	sql := fmt.Sprintf(" FROM rein.%s AS r FINAL WHERE r.%s >= fromUnixTimestamp64Micro({from:Int64}) AND r.%[2]s < fromUnixTimestamp64Micro({to:Int64})", table, clock)
	args := []any{clickhouse.Named("from", span.From.UnixMicro()), clickhouse.Named("to", span.To.UnixMicro())}
	for _, name := range [][2]string{{"tenant", span.Tenant}, {"user", span.User}, {"agent", span.Agent}} {
		if name[1] != "" {
			sql, args = sql+fmt.Sprintf(" AND r.%s = {%[1]s:String}", name[0]), append(args, clickhouse.Named(name[0], name[1]))
		}
	}
	return sql, args
}

// into runs a query, and decodes its rows as JSON objects.
func (s *Store) into(ctx context.Context, list any, sql string, args ...any) error {
	table, err := readTable(ctx, s.conn, sql, args...)
	if err != nil {
		return err
	}
	encoded, err := table.MarshalJSON()
	if err != nil {
		return err
	}
	return json.Unmarshal(encoded, list)
}

// quantiles gives the members of an api.Latency for a column, in which a negative value stands for none.
func quantiles(column string) string {
	return strings.ReplaceAll(`(quantilesIf(0.5, 0.95, 0.99)(@, @ >= 0) AS @_q)[1] AS p50_ms, @_q[2] AS p95_ms`, "@", column)
}

// latency gives an api.Latency as one value.
func latency(column, when string) string {
	return strings.NewReplacer("@", column, "#", when).Replace(`CAST((countIf(#), sumIf(@, #), (quantilesIf(0.5, 0.95, 0.99)(@, #) AS @_q)[1], @_q[2], @_q[3]),
'Tuple(count UInt64, total_ms Float64, p50_ms Float64, p95_ms Float64, p99_ms Float64)')`)
}

const (
	taskCounts = `count() AS tasks, countIf(r.ended) AS ended, countIf(r.status = 'completed') AS completed,
countIf(r.status = 'completed' AND NOT aided) AS unaided, sum(r.cost_usd) AS cost_usd`
	wentWrong = "r.status IN ('failed', 'unknown')"
)

// Stats sums up a span.
func (s *Store) Stats(ctx context.Context, span api.Span) (*api.Stats, error) {
	var (
		stats              = &api.Stats{From: span.From, To: span.To, BucketSeconds: bucketOf(span.To.Sub(span.From))}
		ofTasks, ofActions []api.Point
		tasksFailed        []api.Failure
		durations, times   []map[string]api.Latency
		wrong              []setback
	)
	tasks, args := within("task_states", "started", span)
	steps, _ := within("steps", "time", span)
	bucket := func(clock string) string {
		return fmt.Sprintf("toDateTime(intDiv(toUnixTimestamp(r.%s), %d) * %[2]d, 'UTC') AS time", clock, stats.BucketSeconds)
	}
	var latencies []string
	for _, stage := range stages {
		latencies = append(latencies, latency(stage+"_ms", stage+"_ms >= 0")+" AS of_"+stage)
	}
	most := fmt.Sprint(" LIMIT ", maxListed)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(4)
	ask := func(list any, sql string) { group.Go(func() error { return s.into(ctx, list, sql, args...) }) }

	ask(&times, "SELECT "+strings.Join(latencies, ", ")+steps)
	ask(&stats.Tools, "SELECT tool, count() AS calls, countIf(r.status = 'denied') AS denied, countIf("+wentWrong+") AS failed, "+quantiles("tool_ms")+
		steps+" AND is_action AND tool != 'answer' GROUP BY tool ORDER BY calls DESC, tool"+most)
	ask(&stats.Models, `SELECT provider, model, count() AS calls, countIf(NOT is_action) AS failed, sum(r.input_tokens) AS input_tokens,
sum(r.cached_input_tokens) AS cached_input_tokens, sum(r.output_tokens) AS output_tokens, sum(r.cost_usd) AS cost_usd, toBool(max(r.cost_unknown)) AS cost_unknown, `+
		quantiles("model_ms")+steps+" AND model_ms >= 0 GROUP BY provider, model ORDER BY calls DESC, model LIMIT 200")
	ask(&ofActions, "SELECT "+bucket("time")+", count() AS actions, countIf(r.status = 'denied') AS denied, countIf("+wentWrong+") AS failed, countIf(r.held) AS held"+
		steps+" AND is_action GROUP BY 1")
	ask(&wrong, `SELECT if(r.status = 'denied', '', if(is_action, 'action', 'model')) AS of, status, tool, if(of = '', r.agent, '') AS agent,
multiIf(of = '' AND r.rule != '', r.rule, r.verdict = 'fail', 'check_failed', r.code) AS reason, count() AS count`+
		steps+" AND r.status IN ('failed', 'unknown', 'denied') GROUP BY ALL ORDER BY count DESC, reason, tool"+most+" BY of")
	ask(&ofTasks, "SELECT "+bucket("started")+", "+taskCounts+", countIf(r.status = 'escalated') AS escalated, sum(r.tokens) AS tokens"+tasks+" GROUP BY 1")
	ask(&stats.Agents, "SELECT agent, "+taskCounts+tasks+" GROUP BY agent ORDER BY tasks DESC, agent"+most)
	ask(&durations, "SELECT "+latency("duration_ms", "ended")+" AS task"+tasks)
	ask(&tasksFailed, "SELECT 'task' AS of, status, stop_reason AS reason, count() AS count"+
		tasks+" AND ended AND status != 'completed' GROUP BY ALL ORDER BY count DESC, reason"+most)
	if err := group.Wait(); err != nil {
		return nil, explain("sum up the trail", err)
	}

	sumUp(stats, append(ofTasks, ofActions...))
	sortOut(stats, tasksFailed, wrong)
	stats.Totals.Duration, stats.Overhead = durations[0]["task"], times[0]["of_overhead"]
	for _, stage := range stages[:overhead] {
		stats.Steps = append(stats.Steps, api.StepStats{Step: stage, Latency: times[0]["of_"+stage]})
	}
	for _, model := range stats.Models {
		stats.Steps[thinking].CostUSD += model.CostUSD
	}
	return stats, nil
}

// setback is a failure, or with no Of a denial.
type setback struct {
	api.Failure
	Agent string `json:"agent"`
}

func sortOut(stats *api.Stats, ofTasks []api.Failure, ofSteps []setback) {
	stats.Failures = ofTasks
	for _, s := range ofSteps {
		if s.Of == "" {
			stats.Denials = append(stats.Denials, api.Denial{Rule: s.Reason, Agent: s.Agent, Tool: s.Tool, Count: s.Count})
		} else {
			stats.Failures = append(stats.Failures, s.Failure)
		}
	}
	slices.SortStableFunc(stats.Failures, func(a, b api.Failure) int { return cmp.Compare(b.Count, a.Count) })
}

// sumUp lays points out over the whole span, and totals them.
func sumUp(stats *api.Stats, points []api.Point) {
	size := stats.BucketSeconds
	first := stats.From.Unix() / size * size
	for at := first; time.Unix(at, 0).Before(stats.To); at += size {
		stats.Series = append(stats.Series, api.Point{Time: time.Unix(at, 0).UTC()})
	}
	total := &stats.Totals
	for _, p := range points {
		if i := (p.Time.Unix() - first) / size; i >= 0 && i < int64(len(stats.Series)) {
			add(&stats.Series[i].Counts, p.Counts)
		}
		add(&total.Counts, p.Counts)
	}
	stats.Headline = api.Headline{Unaided: total.Unaided, Ended: total.Ended}
	if ended := float64(total.Ended); ended > 0 {
		stats.Headline.Share, total.SuccessRate = new(float64(total.Unaided)/ended), new(float64(total.Completed)/ended)
	}
}

func add(to *api.Counts, c api.Counts) {
	*to = api.Counts{
		Tasks: to.Tasks + c.Tasks, Ended: to.Ended + c.Ended, Completed: to.Completed + c.Completed, Unaided: to.Unaided + c.Unaided,
		Escalated: to.Escalated + c.Escalated, Actions: to.Actions + c.Actions, Denied: to.Denied + c.Denied, Failed: to.Failed + c.Failed,
		Held: to.Held + c.Held, Tokens: to.Tokens + c.Tokens, CostUSD: to.CostUSD + c.CostUSD,
	}
}
