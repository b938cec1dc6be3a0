package trail

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/pack"
)

const counts = "SELECT (SELECT count() FROM events) AS events, (SELECT uniqExact(id) FROM events) AS ids, (SELECT count() FROM packs) AS packs"

// tenActions has an empty pack and then 40 of one event each.
func tenActions(t *testing.T) *journal {
	j := newJournal(t)
	j.commit(event.Gatekeeper)
	for n := range 10 {
		j.add(scope("t1"), fmt.Sprint("a", n), echo(n)...)
	}
	return j
}

func TestOverlappingInsertsCountOnce(t *testing.T) {
	s, all := fresh(t), tenActions(t).commits
	must(t, s.Insert(t.Context(), "log", all[:10]))
	must(t, s.Insert(t.Context(), "log", all[5:30]))
	// After a crash, it takes several batches to pass what is stored.
	restarted := open(t)
	for batch := range slices.Chunk(all, 7) {
		must(t, restarted.Insert(t.Context(), "log", batch))
	}
	expect(t, counts, `[{"events":40,"ids":40,"packs":41}]`)

	must(t, s.Insert(t.Context(), "new log", tenActions(t).commits))
	expect(t, counts, `[{"events":80,"ids":80,"packs":82}]`)
}

func TestInsertThatFailedHalfwayIsCompleted(t *testing.T) {
	s, all := fresh(t), tenActions(t).commits
	must(t, s.Insert(t.Context(), "log", all[:10]))
	must(t, s.conn.Exec(t.Context(), "DETACH TABLE rein.packs SYNC"))
	if s.Insert(t.Context(), "log", all[10:30]) == nil {
		t.Fatal("an insert succeeded without its table")
	}
	must(t, s.conn.Exec(t.Context(), "ATTACH TABLE rein.packs"))
	expect(t, counts, `[{"events":29,"ids":29,"packs":10}]`)
	must(t, s.Insert(t.Context(), "log", all[10:]))
	expect(t, counts, `[{"events":40,"ids":40,"packs":41}]`)
}

func TestAuditorThatGetsItsPartitionBackLooksAgain(t *testing.T) {
	s, all := fresh(t), tenActions(t).commits
	must(t, s.Insert(t.Context(), "log", all[:10]))
	must(t, open(t).Insert(t.Context(), "log", all[10:30]))
	s.writer(stream{"log", 0}).at = time.Now().Add(-2 * trustFor)
	must(t, s.Insert(t.Context(), "log", all[10:]))
	expect(t, counts, `[{"events":40,"ids":40,"packs":41}]`)
}

func TestRacingAuditorsConverge(t *testing.T) {
	s, j := fresh(t), tenActions(t)
	j.add(scope("t1"), "", &event.Finished{Status: event.Completed, Usage: event.Spend{Usage: event.Usage{CostUSD: 0.5}}})
	must(t, s.conn.Exec(t.Context(), "SYSTEM STOP MERGES rein.events"))
	must(t, s.Insert(t.Context(), "log", j.commits))
	// The other auditor's look-up came before the first one's insert.
	must(t, s.insertMissing(s.writing(t.Context()), newTally(), "log", j.commits, stored{}))

	expect(t, "SELECT count() n FROM events", `[{"n":82}]`)
	expect(t, "SELECT count() n, sum(attempts) attempts FROM actions", `[{"n":10,"attempts":10}]`)
	expect(t, "SELECT count() n, sum(cost_usd) cost FROM tasks", `[{"n":1,"cost":0.5}]`)
	rows, err := s.Events(t.Context(), scope("t1").Key(), Position{}, 100)
	if err != nil || len(rows) != 41 {
		t.Errorf("Events gave %d rows and %v, want 41", len(rows), err)
	}
	for _, sql := range []string{"SYSTEM START MERGES rein.events", "OPTIMIZE TABLE rein.events FINAL", "OPTIMIZE TABLE rein.packs FINAL"} {
		must(t, s.conn.Exec(t.Context(), sql))
	}
	expect(t, counts, `[{"events":41,"ids":41,"packs":42}]`)
}

func TestInsertsCountOnceThroughKillsOfTheEngine(t *testing.T) {
	s, all := fresh(t), tenActions(t).commits
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var killer errgroup.Group
	for i, batch := range slices.Collect(slices.Chunk(all, 3)) {
		if pid := server.PID(); i%5 == 2 && pid != 0 {
			killer.Go(func() error { return syscall.Kill(pid, syscall.SIGKILL) })
		}
		for s.Insert(ctx, "log", batch) != nil {
			must(t, server.Ready(ctx))
		}
		must(t, killer.Wait())
	}
	must(t, server.Ready(ctx))
	expect(t, counts, `[{"events":40,"ids":40,"packs":41}]`)
}

func TestConcurrentAuditorsBothFinish(t *testing.T) {
	fresh(t)
	all := tenActions(t).commits
	var auditors errgroup.Group
	for range 2 {
		s := open(t)
		auditors.Go(func() error {
			for batch := range slices.Chunk(all, 3) {
				if err := s.Insert(t.Context(), "log", batch); err != nil {
					return err
				}
			}
			return nil
		})
	}
	must(t, auditors.Wait())
	expect(t, "SELECT (SELECT count() FROM events FINAL) AS events, count() AS actions FROM actions", `[{"events":40,"actions":10}]`)
}

func TestInsertRefusesCommitsOutOfOrder(t *testing.T) {
	all := tenActions(t).commits
	if fresh(t).Insert(t.Context(), "log", []pack.Commit{all[2], all[1]}) == nil {
		t.Error("commits out of order were accepted")
	}
}

const hostile = "'); DROP TABLE rein.events; -- \\' \\N \"q\" ? $1 @x {task:String} \t\n\x00 <b>é😀\u2028\r\n__exception__\r\n"

// awkward has hostile text everywhere, a pack of several events, one set aside, and an empty pack.
func awkward(t *testing.T) (*journal, event.Scope) {
	j := newJournal(t)
	s := event.Scope{Task: hostile, Tenant: hostile, User: hostile, Conversation: hostile, Agent: hostile, AgentVersion: hostile}
	j.add(s, "", &event.Admitted{Input: hostile})
	j.commit(event.Planner,
		event.New(s, "a1", j.now, &event.Proposed{Origin: event.FromModel, Tool: hostile, Args: event.Text(hostile)}),
		event.New(s, "a1", j.now, &event.Decided{Decision: event.Allow}),
		event.New(s, "a2", j.now, &event.Proposed{Origin: event.FromModel, Tool: "echo"}))
	j.commit(event.Executor)
	j.add(s, "a1", &event.Decided{Decision: event.Deny, Rule: hostile, Reason: hostile})
	return j, s
}

func TestHostileTextStaysText(t *testing.T) {
	s := fresh(t)
	j, _ := awkward(t)
	must(t, s.Insert(t.Context(), hostile, j.commits))
	must(t, s.Insert(t.Context(), hostile, j.commits))
	table, err := Query(t.Context(), server.ReaderDSN(),
		"SELECT tenant, user, task_id, tool, JSONExtractString(args), rule, reason, input FROM actions JOIN tasks USING (task_id) WHERE action_id = 'a1'")
	must(t, err)
	if want := [][]any{slices.Repeat([]any{hostile}, 8)}; !reflect.DeepEqual(table.Rows, want) {
		t.Errorf("got %q", table.Rows)
	}
}

// Rows sent in the driver's own batches, as the native protocol needs, must be the same.
func TestPacksVerifyFromStoredRows(t *testing.T) {
	for _, encoded := range []bool{true, false} {
		t.Run(fmt.Sprint("encoded=", encoded), func(t *testing.T) {
			s := fresh(t)
			s.http = encoded
			j, _ := awkward(t)
			if encoded {
				j.commit(event.Executor, event.New(scope("t"), "a", time.Time{}, &event.Started{}))
			}
			must(t, s.Insert(t.Context(), "log", j.commits))
			if p := j.verify(); !p.OK || p.Packs != uint64(len(j.commits)) {
				t.Errorf("got %+v", p)
			}
		})
	}
}

func TestEventsComeBackInPages(t *testing.T) {
	s := fresh(t)
	old, _ := awkward(t)
	must(t, s.Insert(t.Context(), "z old", old.commits))
	j, of := awkward(t)
	j.now = j.now.Add(time.Hour)
	j.add(of, "", &event.Finished{Status: event.Incomplete})
	j.add(scope("other"), "a", echo(1)...)
	must(t, s.Insert(t.Context(), "new", j.commits))

	// The reader's login is enough, also with the setting that the driver sends for a deadline.
	s, err := Open(server.ReaderDSN())
	must(t, err)
	defer func() { must(t, s.Close()) }()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()

	var want, got []Row
	for _, c := range j.commits {
		for i, e := range c.Events {
			if e.Scope == of && e.Data != nil {
				want = append(want, Row{Position{"new", c.Seq, uint32(i)}, e})
			}
		}
	}
	for after := (Position{}); ; {
		page, err := s.Events(ctx, of.Key(), after, 2)
		must(t, err)
		if len(page) == 0 {
			break
		}
		got, after = append(got, page...), page[len(page)-1].Position
	}
	if len(got) != 5 || !reflect.DeepEqual(got, want) {
		t.Errorf("got  %v\nwant %v", got, want)
	}
	if page, err := s.Events(t.Context(), event.Key{Tenant: "acme", Task: of.Task}, Position{}, 10); err != nil || len(page) != 0 {
		t.Errorf("another tenant got %d events and %v", len(page), err)
	}
}

func TestLargePayloadIsStoredOnce(t *testing.T) {
	s, body := fresh(t), bytes.Repeat([]byte("\xff\x00'x"), 8<<20)
	s.Result = func(context.Context, int, *event.Event, string) ([]byte, error) { return body, nil }
	for range 2 {
		must(t, s.insertPayload(s.writing(t.Context()), &eventRow{Event: &event.Event{Scope: scope(hostile)}}, "abc"))
	}
	expect(t, "SELECT count() n FROM payloads", `[{"n":1}]`)
	var got string
	must(t, s.conn.QueryRow(t.Context(), "SELECT body FROM rein.payloads").Scan(&got))
	if got != string(body) {
		t.Error("the body changed")
	}
}

func TestMigrationsRace(t *testing.T) {
	s := open(t)
	must(t, s.conn.Exec(t.Context(), "DROP DATABASE IF EXISTS rein SYNC"))
	var auditors errgroup.Group
	for range 6 {
		other := open(t)
		auditors.Go(func() error { return other.Migrate(t.Context()) })
	}
	must(t, auditors.Wait())
	expect(t, "SELECT DISTINCT version, name FROM migrations", `[{"version":1,"name":"001_trail.sql"}]`)

	must(t, s.conn.Exec(s.writing(t.Context()), "INSERT INTO rein.migrations (version) VALUES (999)"))
	if err := s.Migrate(t.Context()); !errors.Is(err, ErrNewerSchema) {
		t.Errorf("got %v, want ErrNewerSchema", err)
	}
}

func TestErrorsHideThePassword(t *testing.T) {
	_, address, _ := strings.Cut(server.WriterDSN(), "@")
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	for _, dsn := range []string{
		"http://writer:hunter2@" + address, "http://" + address + "?username=writer&password=hunter2",
		"http://writer:hunter2/x@" + address, "http://writer:hunter2%zz@" + address, "writer:hunter2",
	} {
		for _, ctx := range []context.Context{t.Context(), cancelled} {
			s, err := Open(dsn)
			if err == nil {
				err = s.Migrate(ctx)
				must(t, s.Close())
			}
			if err == nil || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("%s: got %v", dsn, err)
			}
		}
	}
}
