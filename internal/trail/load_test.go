package trail

import (
	"flag"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/event"
)

var benchEvents = flag.Int("events", 10_000_000, "how many events BenchmarkLoad reads from")

// A generated task has an admission, ten actions of four events, and an end. They spread evenly over 30 days.
const (
	perTask = 42
	ofTaskN = `lower(hex(sipHash64(n))) AS hash, concat('task_', hash) AS task, concat('user-', toString(n % 5000)) AS who, concat('agent-', toString(n % 8)) AS name,
addMicroseconds(toDateTime64('2026-03-01 00:00:00', 6, 'UTC'), intDiv(n * 2592000000, $TASKS) * 1000) AS began`

	generateEvents = `INSERT INTO rein.events (time, id, type, source, specversion, tenant, user, task_id, agent, action_id, data, salt, payload_hash, log, seq, position)
WITH intDiv(number, 42) AS n, number % 42 AS i, multiIf(i = 0, 1, i = 41, 6, (i - 1) % 4 + 2) AS kind, ` + ofTaskN + `
SELECT addMilliseconds(began, i), concat('evt_', hex(sipHash64(number))),
    concat('rein.', ['task.admitted', 'action.proposed', 'action.decided', 'action.executed', 'action.verified', 'task.finished'][kind], '.v1'),
    concat('/rein/', ['gatekeeper', 'planner', 'gatekeeper', 'executor', 'sensors', 'gatekeeper'][kind]), '1.0', 'acme', who, task, name,
    if(kind IN (1, 6), '', concat('act_', hash, toString(intDiv(i - 1, 4)))),
    concat(['{"input":"Refund order ', '{"origin":"model","tool":"echo","turn":{"number":1,"provider":"openai","usage":{"input_tokens":900,"output_tokens":40}},"call_id":"',
        '{"decision":"allow","read":true,"digest":"', '{"status":"ok","attempts":1,"duration_ms":12.5,"result":"', '{"status":"ok","verdict":"pass","reason":"',
        '{"status":"completed","answer":"'][kind], hex(sipHash128(number)), '"}'),
    hex(cityHash64(number)), randomFixedString(32), 'log', number + 1, 0
FROM numbers($FIRST * 42, $COUNT * 42)`

	generateSteps = `INSERT INTO rein.steps (time, tenant, user, agent, task_id, action_id, revision, is_action, tool, origin, status, code, rule, verdict, held,
    model_ms, decide_ms, wait_ms, tool_ms, verify_ms, overhead_ms, provider, model, input_tokens, output_tokens, cost_usd)
WITH intDiv(number, 10) AS n, cityHash64(number) AS luck, multiIf(luck % 50 = 0, 'denied', luck % 50 = 1, 'failed', 'ok') AS outcome, ` + ofTaskN + `
SELECT addMilliseconds(began, number % 10 * 4 + 4), 'acme', who, name, task, concat('act_', hash, toString(number % 10)), number, true,
    concat('tool_', toString(luck % 31)), 'model', outcome, if(outcome = 'failed', 'no_answer', ''), if(outcome = 'denied', concat('rule-', toString(luck % 7)), ''),
    'pass', luck % 97 = 0, luck % 300007 / 100, luck % 1009 / 1000, if(luck % 97 = 0, luck % 60000, -1), luck % 50021 / 100, luck % 997 / 1000, luck % 3001 / 1000,
    'openai', concat('model-', toString(n % 3)), luck % 4000, luck % 300, luck % 4000 / 1e6
FROM numbers($FIRST * 10, $COUNT * 10)`

	generateTasks = `INSERT INTO rein.task_states (started, time, tenant, user, agent, task_id, revision, status, stop_reason, input, ended, aided, tokens, cost_usd, duration_ms)
WITH number AS n, ` + ofTaskN + `
SELECT began, addMilliseconds(began, 41 * over), 'acme', who, name, task, over, multiIf(NOT over, 'running', n % 20 = 0, 'escalated', 'completed'),
    if(n % 20 = 0, 'max_turns', 'answered'), concat('Please refund my order ', hash, ', which came broken.'), over, n % 9 = 0, n % 40000, n % 400 / 1e4, n % 30000
FROM numbers($FIRST, $COUNT) ARRAY JOIN [0, 1] AS over`
)

// BenchmarkLoad times what the console asks of a large trail: the stats of all of it, a search, and one task's events.
func BenchmarkLoad(b *testing.B) {
	const inserts = 20
	s, each := fresh(b), max(1, (*benchEvents+perTask*inserts-1)/(perTask*inserts))
	tasks := each * inserts
	for i := range inserts {
		fill := strings.NewReplacer("$TASKS", fmt.Sprint(tasks), "$FIRST", fmt.Sprint(i*each), "$COUNT", fmt.Sprint(each))
		for _, sql := range []string{generateEvents, generateSteps, generateTasks} {
			must(b, s.conn.Exec(s.writing(b.Context()), fill.Replace(sql)))
		}
	}
	for merges := uint64(1); merges > 0; <-time.After(200 * time.Millisecond) {
		must(b, s.conn.QueryRow(b.Context(), "SELECT count() FROM system.merges").Scan(&merges))
	}
	expect(b, "SELECT count() n FROM events", fmt.Sprintf(`[{"n":%d}]`, tasks*perTask))
	all := api.Span{Tenant: "acme", From: time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC), To: time.Date(2026, 4, 1, 0, 0, 0, 0, time.UTC)}
	sample, err := s.Search(b.Context(), api.Search{Span: all, Limit: inserts})
	must(b, err)

	timed := func(name string, want int, load func(round int) (int, error)) {
		b.Run(name, func(b *testing.B) {
			before := engineCPU(b)
			for round := 0; b.Loop(); round++ {
				if got, err := load(round); err != nil || got != want {
					b.Fatalf("got %d and %v, want %d", got, err, want)
				}
			}
			b.ReportMetric(b.Elapsed().Seconds()*1e3/float64(b.N), "ms/op")
			b.ReportMetric((engineCPU(b)-before).Seconds()*1e3/float64(b.N), "engine-cpu-ms/op")
			b.ReportMetric(0, "ns/op")
		})
	}
	timed("stats", tasks*11, func(int) (int, error) {
		stats, err := s.Stats(b.Context(), all)
		if err != nil {
			return 0, err
		}
		return int(stats.Totals.Tasks + stats.Totals.Actions), nil
	})
	timed("search", 1, func(round int) (int, error) {
		hits, err := s.Search(b.Context(), api.Search{Span: all, Text: "REFUND " + sample[round%inserts].ID[5:], Limit: 100})
		return len(hits), err
	})
	timed("task", perTask, func(round int) (int, error) {
		rows, err := s.Events(b.Context(), event.Key{Tenant: "acme", Task: sample[round%inserts].ID}, Position{Log: "log"}, 4000)
		return len(rows), err
	})
}
