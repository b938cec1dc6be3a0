package trail

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/rein-harness/rein/internal/api"
)

func TestQueryEncodesEachType(t *testing.T) {
	fresh(t)
	for expression, want := range map[string]string{
		"18446744073709551615":                       "18446744073709551615",
		"toInt64(-9007199254740993)":                 "-9007199254740993",
		"toInt128('-99999999999999999999')":          "-99999999999999999999",
		"[nan, inf, 0.1]":                            "[null,null,0.1]",
		"toFloat32(0.1)":                             "0.1",
		"toDecimal128('12345678901234567890.12', 2)": "12345678901234567890.12",
		"true":                              "true",
		"NULL":                              "null",
		"[]":                                "[]",
		"[1, 2]":                            "[1,2]",
		"[[1, NULL], []]":                   "[[1,null],[]]",
		"CAST(NULL, 'Nullable(String)')":    "null",
		"toNullable(toDecimal32(1.5, 1))":   "1.5",
		"toLowCardinality(toNullable('a'))": `"a"`,
		"map(2, ['b'], 1, [])":              `{"1":[],"2":["b"]}`,
		"map('a', NULL, 'b', 1)":            `{"a":null,"b":1}`,
		"(1, 'a', NULL)":                    `[1,"a",null]`,
		"[(1, 'a')]":                        `[[1,"a"]]`,
		"CAST((1, 'x'), 'Tuple(a UInt8, b String)')":           `{"a":1,"b":"x"}`,
		"toDateTime64('2026-03-01 12:00:00.000001', 6, 'UTC')": `"2026-03-01T12:00:00.000001Z"`,
		"toDate('2026-03-01')":                                 `"2026-03-01T00:00:00Z"`,
		"toUUID('61f0c404-5cb3-11e7-907b-a6006ad3dba0')":       `"61f0c404-5cb3-11e7-907b-a6006ad3dba0"`,
		"toIPv4('10.0.0.1')":                                   `"10.0.0.1"`,
		"CAST('a', 'Enum8(\\'a\\' = 1)')":                      `"a"`,
		"toFixedString(unhex('ff00'), 2)":                      `"ff00"`,
		"unhex('61ff')":                                        "\"a\ufffd\"",
		"CAST(7, 'Dynamic')":                                   "7",
		`CAST('{"a":{"b":1}}', 'JSON')`:                        `{"a":{"b":1}}`,
		"'? $1 @x {y:String};'":                                `"? $1 @x {y:String};"`,
		"1 ? 2 : 3":                                            "2",
	} {
		t.Run(expression, func(t *testing.T) { expect(t, "SELECT "+expression+" AS v", `[{"v":`+want+`}]`) })
	}
	expect(t, "SELECT 1 AS z, 2 AS a ; \n", `[{"z":1,"a":2}]`)
	expect(t, "SELECT 1 AS n, n", `[{"n":1,"n_2":1}]`)
	expect(t, "SELECT id FROM events -- none", `[]`)
	expect(t, "SHOW TABLES LIKE 'pa%'", `[{"name":"packs"},{"name":"payloads"}]`)
}

func TestQueryCannotWriteWithAnyLogin(t *testing.T) {
	s, outfile := fresh(t), filepath.Join(t.TempDir(), "out")
	must(t, s.Insert(t.Context(), "log", tenActions(t).commits))
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for _, dsn := range []string{server.ReaderDSN(), server.WriterDSN(), server.WriterDSN() + "?readonly=0"} {
		if table, err := Query(ctx, dsn, "SELECT id FROM events"); err != nil || len(table.Rows) != 40 {
			t.Fatalf("a plain query failed: %v", err)
		}
		for _, sql := range []string{
			"INSERT INTO events (id) VALUES ('x')", "INSERT INTO events (id) SETTINGS readonly = 0 VALUES ('x')",
			"TRUNCATE TABLE events", "DROP TABLE events", "DELETE FROM events WHERE 1", "SELECT 1; DROP TABLE events",
			"CREATE VIEW v AS SELECT 1", "SELECT 1 INTO OUTFILE '" + outfile + "'",
		} {
			if _, err := Query(t.Context(), dsn, sql); err == nil {
				t.Errorf("%s succeeded", sql)
			}
		}
	}
	expect(t, counts, `[{"events":40,"ids":40,"packs":41}]`)
}

func TestQueryErrorsAreClear(t *testing.T) {
	fresh(t)
	for sql, want := range map[string]string{
		"SELECT tol FROM actions": "Unknown expression identifier `tol`",
		"SELEC 1":                 "Syntax error",
		"SELECT 1 FORMAT JSON;":   "use --json",
		"SELECT throwIf(number = 90000, 'late') FROM system.numbers SETTINGS max_block_size = 1000": "late",
	} {
		_, err := Query(t.Context(), server.ReaderDSN(), sql)
		if err == nil || !strings.Contains(err.Error(), want) || regexp.MustCompile(`Stack|version|sendQuery|DB::`).MatchString(err.Error()) {
			t.Errorf("%s: got %v, want %q", sql, err, want)
		}
	}
	if _, err := Query(t.Context(), server.ReaderDSN(), "SELECT number FROM system.numbers"); !errors.Is(err, ErrTooManyRows) {
		t.Errorf("an endless result gave %v", err)
	}
}

func TestEmptyResultKeepsItsColumns(t *testing.T) {
	fresh(t)
	table, err := Query(t.Context(), server.ReaderDSN(), "SELECT tool, status FROM actions")
	must(t, err)
	if got := strings.Join(table.Columns, ","); got != "tool,status" {
		t.Errorf("got columns %q", got)
	}
}

func TestDocumentedQueriesGiveTheRightAnswers(t *testing.T) {
	j := shop(t)
	s := j.store()
	must(t, s.Insert(t.Context(), "log", j.commits))
	_, err := s.Erase(t.Context(), j.verifier, api.Erasure{Tenant: "other", User: "ann", By: "dpo"})
	must(t, err)
	// No answer may change for a second copy of every row.
	for _, table := range []string{"events", "steps", "task_states", "payloads"} {
		tamper(t, s, "SYSTEM STOP MERGES rein."+table, "INSERT INTO rein."+table+" SELECT * FROM rein."+table)
	}
	answers := []string{
		"[[refunds 5 0.2 0.6]]",
		`[[2026-03-01 12:00:00.01 +0000 UTC submit_refund {"order_id":"private","amount":6000} needs_approval large h.yaml:9 bob ok pass]]`,
		"[[task_2 ann bob 6000 ok]]",
		"[[refunds submit_refund within-total 1]]",
		"[[escalated model_failed 1] [escalated unknown_effect 1]]",
		"[[acme task_3 submit_refund refund:private outcome_lost]]",
		"[[submit_refund 3 1 1] [get_order 1 0 0.5]]",
		"[[4800 2 2.5 2]]",
		"[[2026-03-01 00:00:00 +0000 UTC completed 3 1] [2026-03-01 00:00:00 +0000 UTC escalated 2 0.5]]",
		`[[gpt gpt-0301 {"temperature":0.2} ok 6 660 1.5 800] [gpt   failed 1 0 0 50]]`,
		"[[acme ann 2 0.75] [acme cat 3 0.75]]",
		"[[submit_refund " + largeResult + "]]",
		"[[other ann dpo]]",
	}
	page, err := os.ReadFile("../../docs/audit.md")
	must(t, err)
	queries := regexp.MustCompile("(?s)```sql\n(.*?)```").FindAllSubmatch(page, -1)
	if len(queries) != len(answers) {
		t.Fatalf("the page has %d queries, and there are %d answers", len(queries), len(answers))
	}
	for i, q := range queries {
		table, err := Query(t.Context(), server.ReaderDSN(), string(q[1]))
		must(t, err)
		same(t, string(q[1]), table.Rows, answers[i])
	}
	for _, name := range []string{"events", "packs", "payloads", "removals", "actions", "tasks", "model_calls", "closed_actions", "ended_tasks"} {
		columns, err := Query(t.Context(), server.ReaderDSN(), "DESCRIBE "+name)
		must(t, err)
		for _, column := range columns.Rows {
			if !strings.Contains(string(page), "`"+column[0].(string)+"`") {
				t.Errorf("docs/audit.md does not mention %s.%s", name, column[0])
			}
		}
	}
}
