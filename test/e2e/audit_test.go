package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/client"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/reintest"
	"github.com/rein-harness/rein/internal/task"
)

func TestStatsAndSearchShowOnlyWhatTheCallerMaySee(t *testing.T) {
	s := stageRefunds(t, "")
	bob, stranger := s.user("bob"), s.sys.Client(s.tenant+"-other", "eve", api.RoleAuditor)
	s.run(refund("40")).is(event.Completed)
	s.run(call("refund", `{"order":"A2","amount":600}`)).decide(s.alice, yes).is(event.Completed)
	s.runAs(bob, s.ask(turn{status: 400})).is(event.Escalated, event.CodeModelFailed)
	s.sys.AwaitAudit()
	for who, want := range map[*reintest.Client]string{s.audit: "1 of 3", s.alice: "1 of 2", bob: "0 of 1", stranger: "0 of 0"} {
		stats := decode[api.Stats](t, s.http(who.Token, "GET", "/v1/stats?tenant="+s.tenant, "").body)
		equal(t, "the headline", fmt.Sprint(stats.Headline.Unaided, " of ", stats.Headline.Ended), want)
		hits, err := client.List[api.Hit](t.Context(), who.Client, "/v1/search?limit=1&tenant="+s.tenant, 0)
		reintest.Must(t, err)
		equal(t, "the tasks found", uint64(len(hits)), stats.Headline.Ended)
	}
	for query, status := range map[string]int{
		"stats?user=alice": 403, "search?user=alice": 403, "stats?from=yesterday": 400, "stats?from=1h&to=2h": 400, "stats?agent=%ff": 400,
		"stats?from=1970-01-01T01:00:00+01:00": 200, "stats?to=1970-01-01T00:00:01Z": 200, "search?status=odd": 400, "search?limit=201": 400, "search?q=%27%5C%7Bx%7D%3F": 200,
	} {
		equal(t, query, s.http(bob.Token, "GET", "/v1/"+query, "").status, status)
	}
	equal(t, "the model's calls", s.rows("SELECT concat(model, ' ', status, ' ', toString(count())) FROM model_calls WHERE $MINE AND duration_ms > 0 AND params != '' GROUP BY model, status ORDER BY status"),
		"stand-in failed 1 stand-in ok 4")
}

func TestReplayRebuildsTheEndAndNoticesAnother(t *testing.T) {
	s := stageRefunds(t, "")
	s.shop.on("refunds", drop)
	r := s.run(refund("600")).decide(s.alice, yes).is(event.Escalated, event.CodeUnknownEffect)
	r = r.steer(s.sys.Admin(), "resolve", api.Resolve{Action: r.Report.NotDone[0].Action, Happened: new(true)}).is(event.Completed)
	events := s.audit.Trail(r.ID)
	equal(t, "the differences", len(task.Retrace(events).Differences), 0)
	ends := payloads[*event.Finished](events)
	ends[0].Status, ends[1].Report.Done = event.Completed, nil
	contains(t, "the differences", strings.Join(task.Retrace(events).Differences, "\n"), `status: recorded "completed", rebuilt "escalated"`, "done: recorded []")
}

func TestErasureWaitsForOpenTasksAndNeedsTheAdministrator(t *testing.T) {
	s := stageRefunds(t, "")
	r := s.run(refund("600")).is(event.Held)
	erase := func(token string) int {
		return s.http(token, "POST", "/v1/audit/erasures", encode(t, object{"tenant": s.tenant, "user": "alice"}), "Content-Type", "application/json").status
	}
	equal(t, "an auditor's erasure", erase(s.audit.Token), 403)
	equal(t, "with a task open", erase(s.sys.Token), 409)
	r.decide(s.alice, yes).is(event.Completed)
	equal(t, "once it has ended", erase(s.sys.Token), 200)
	lacks(t, "ClickHouse", s.rows("SELECT data FROM events WHERE $MINE"), "A1", "amount")

	var outline []*event.Event
	for _, row := range s.sys.Query("SELECT type, source, action_id, salt, data FROM events WHERE task_id = '" + r.ID + "' ORDER BY seq, position") {
		e := &event.Event{Type: event.Type(row["type"].(string)), Source: row["source"].(string), Action: row["action_id"].(string), Salt: row["salt"].(string), Raw: event.JSON(row["data"].(string))}
		e.Open(event.WriterOf(e.Source))
		outline = append(outline, e)
	}
	replayed := task.Retrace(outline)
	equal(t, "the replay of what is left", fmt.Sprint(replayed.Partial, replayed.Differences, replayed.Rebuilt.Status, len(replayed.Rebuilt.Report.Done)), "true []completed1")
}
