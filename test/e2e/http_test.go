package e2e

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/reintest"
	"github.com/rein-harness/rein/internal/task"
	"github.com/rein-harness/rein/internal/token"
)

func TestTheSameRequestIsTheSameTask(t *testing.T) {
	s := stage(t, plain)
	ask := s.ask(call("pay", `{}`))
	ask.ID += "/é ?#.*"
	var racing sync.WaitGroup
	for range 8 {
		racing.Go(func() { equal(t, "a racing submission", failure(s.alice.Submit(t.Context(), ask)), nil) })
	}
	racing.Wait()
	s.rest(s.alice, ask.ID).is(event.Completed)
	again := s.http(s.alice.Token, "POST", "/v1/tasks", encode(t, ask))
	equal(t, "status", again.status, 202)
	contains(t, "the task at its Location", s.http(s.alice.Token, "GET", again.header.Get("Location"), "").body, `"status":"completed"`, `"approvals":[]`, `"not_done":[]`, `"artifacts":[]`, `"needs":[]`)
	s.shop.had("pay", 1)

	refused(t, "another user's request", api.Conflict, failure(s.user("bob").Submit(t.Context(), ask)))
	ask.Input = s.ask().Input
	refused(t, "another input", api.Conflict, failure(s.alice.Submit(t.Context(), ask)))
	contains(t, "another input, in an event", s.http(s.alice.Token, "POST", "/v1/events", submitted(t, ask)).body, `"status":409`, `"field":"data.id"`)
	equal(t, "the id in another tenant", s.sys.Client(s.tenant+"-other", "alice").Run(ask).Status, event.Completed)
}

func TestARefusalIsAProblemDocument(t *testing.T) {
	s := stage(t, "")
	submission := func(input string) string { return fmt.Sprintf(`{"agent":%q,"input":%s}`, s.agent, input) }
	sized := func(n int) string { return submission(`"` + strings.Repeat("x", n) + `"`) }
	equal(t, "an input at the limit", s.http(s.alice.Token, "POST", "/v1/tasks", sized(api.MaxInputBytes)).status, 202)
	for _, c := range []struct {
		token, request, body string
		status               int
		field, detail        string
	}{
		{"", "GET /v1/tasks", "", 401, "", "rein token create"},
		{"made-up", "GET /v1/tasks", "", 401, "", "not valid"},
		{s.alice.Token, "POST /v1/tasks", `{"agent":`, 400, "agent", "not valid at byte"},
		{s.alice.Token, "POST /v1/tasks", `[]`, 400, "", "JSON object"},
		{s.alice.Token, "POST /v1/tasks", `{"input":"x"}`, 400, "agent", "agent is required"},
		{s.alice.Token, "POST /v1/tasks", submission(`" "`), 400, "input", "input is required"},
		{s.alice.Token, "POST /v1/tasks", submission(`7`), 400, "input", "input must be a string"},
		{s.alice.Token, "POST /v1/tasks", submission(`"x","user":"bob"`), 400, "user", `unknown field "user"`},
		{s.alice.Token, "POST /v1/tasks", submission(`"x","id":"a\nb"`), 400, "id", "control characters"},
		{s.alice.Token, "POST /v1/tasks", `{"agent":"nobody","input":"x"}`, 404, "agent", "rein apply"},
		{s.alice.Token, "POST /v1/tasks", sized(api.MaxInputBytes + 1), 413, "input", "65536"},
		{s.alice.Token, "POST /v1/tasks", sized(api.MaxBodyBytes), 413, "", "limit"},
		{s.alice.Token, "GET /v1/tasks/none", "", 404, "", "no task"},
		{s.alice.Token, "GET /v1/tasks/none?wait=30", "", 400, "wait", "30s"},
		{s.alice.Token, "GET /v1/tasks?status=done", "", 400, "status", "completed"},
		{s.alice.Token, "GET /v1/tasks?limit=0", "", 400, "limit", "1000"},
		{s.alice.Token, "GET /v1/tasks?cursor=e30", "", 400, "cursor", "Link"},
		{s.alice.Token, "GET /v1/tasks?status=%zz", "", 400, "", "malformed"},
		{s.alice.Token, "POST /v1/tasks/none/feedback", `{"rating":6}`, 400, "rating", "1 to 5"},
		{s.alice.Token, "POST /v1/tasks/none/resume", `{"max_turns":-1}`, 400, "max_turns", "positive"},
		{s.alice.Token, "POST /v1/events", `[]`, 400, "", "no batch"},
		{s.alice.Token, "PUT /v1/tasks", "", 405, "", "POST, GET"},
		{s.alice.Token, "GET /v2", "", 404, "", "nothing"},
		{s.alice.Token, "POST /v1/approvals/none", `{"decision":"maybe"}`, 400, "decision", "approve"},
		{s.alice.Token, "POST /v1/approvals/none", `{"decision":"approve"}`, 404, "", "no open approval"},
		{s.alice.Token, "POST /v1/events", `{"type":"x"}`, 400, "specversion", "CloudEvent"},
		{s.alice.Token, "POST /v1/tokens", `{"tenant":"t","user":"u"}`, 403, "", "administrator"},
		{s.alice.Token, "POST /v1/agents", `{}`, 403, "", "administrator"},
		{s.sys.Token, "POST /v1/agents", `{"file":"h.yaml","text":"name: x\ntool: {}"}`, 400, "", "h.yaml:2"},
	} {
		method, path, _ := strings.Cut(c.request, " ")
		got := s.http(c.token, method, path, c.body)
		problem := decode[api.Problem](t, got.body)
		equal(t, c.request, fmt.Sprint(got.status, problem.Status, " ", got.header.Get("Content-Type")), fmt.Sprint(c.status, c.status, " application/problem+json"))
		contains(t, c.request, problem.Detail, c.detail)
		equal(t, c.request+": the field", problem.Field, c.field)
	}
}

func TestACloudEventOpensATaskInEitherHTTPMode(t *testing.T) {
	s := stage(t, "")
	data := encode(t, object{"agent": s.agent, "input": "Hello."})
	equal(t, "structured", s.http(s.alice.Token, "POST", "/v1/events", cloudEvent(api.TaskSubmitted, "one", data), "Content-Type", "application/cloudevents+json").status, 202)
	equal(t, "binary", s.http(s.alice.Token, "POST", "/v1/events", data,
		"Content-Type", "application/json", "ce-specversion", "1.0", "ce-id", "two", "ce-source", "/test", "ce-type", string(api.TaskSubmitted)).status, 202)
	equal(t, "the first", s.alice.Rest("one").Status, event.Completed)
	equal(t, "the second", s.alice.Rest("two").Status, event.Completed)
}

func TestWhoMaySeeATask(t *testing.T) {
	s := stage(t, "")
	id := s.run().ID
	for who, may := range map[*reintest.Client]bool{
		s.alice: true, s.audit: true, s.user("bob", api.RoleApprover): true,
		s.user("carol"): false, s.sys.Client(s.tenant+"-other", "alice", api.RoleAuditor, api.RoleApprover): false,
	} {
		for _, path := range []string{"/v1/tasks/" + id, "/v1/tasks/" + id + "/events", "/v1/tasks/" + id + "?tenant=" + s.tenant} {
			equal(t, path, s.http(who.Token, "GET", path, "").status, map[bool]int{true: 200, false: 404}[may])
		}
		equal(t, "it is listed", strings.Contains(s.http(who.Token, "GET", "/v1/tasks?tenant="+s.tenant, "").body, id), may)
	}
	for _, header := range []string{api.HeaderUser, api.HeaderTenant, api.HeaderRole} {
		equal(t, "a user's own "+header, s.http(s.alice.Token, "GET", "/v1/tasks", "", header, "auditor").status, 403)
	}
}

func TestOnlyAuditorsSeeFactsWithheldResultsAndRejectedAnswers(t *testing.T) {
	s := stageRefunds(t, `answer: {checks: [{expect: '!result.contains("rude")', reason: Be polite.}]}`)
	s.shop.on("orders", answer(200, `{"user":"bob","address":"Elm Street"}`), alicesOrder)
	id := s.alice.Begin(s.ask(call("get_order", `{"order":"B2"}`), refund("40"), say("A rude word."), say("A kind word.")))
	var live []*event.Event
	reintest.Must(t, s.alice.Follow(t.Context(), id, "", func(e *event.Event) bool { live = append(live, e); return true }))

	hidden := []string{"Elm Street", "for the harness only", "rude word"}
	contains(t, "the auditor's events", encode(t, s.audit.Trail(id)), hidden...)
	lacks(t, "the approver's events", encode(t, s.user("bob", api.RoleApprover).Trail(id)), hidden...)
	lacks(t, "the user's live events", encode(t, live), hidden...)
	contains(t, "the user's live events", encode(t, live), "A kind word.", "belongs to someone else", `{"ok":true}`)
	equal(t, "the user's stored events", encode(t, s.alice.Trail(id)), encode(t, live))
}

func TestLiveEventsGoOnFromLastEventID(t *testing.T) {
	s := stageRefunds(t, "")
	id := s.alice.Begin(s.ask(refund("600")))
	var seen []*event.Event
	see := func(e *event.Event) bool { seen = append(seen, e); return e.Type != event.TaskWaiting }
	last := func() string { return seen[len(seen)-1].ID }
	reintest.Must(t, s.alice.Follow(t.Context(), id, "", see))
	reintest.Must(t, failure(s.alice.Answer(t.Context(), api.Answer{ID: s.alice.Rest(id).Approvals[0].ID, Decision: event.Approve})))
	reintest.Must(t, s.alice.Follow(t.Context(), id, last(), see))
	equal(t, "the events", encode(t, seen), encode(t, s.alice.Trail(id)))
	equal(t, "coming back after the end", s.http(s.alice.Token, "GET", "/v1/tasks/"+id+"/events", "", "Accept", "text/event-stream", "Last-Event-ID", last()).status, 204)
}

func TestAServiceActsForAnyUserOfItsTenant(t *testing.T) {
	s := stageRefunds(t, "")
	service := s.user("")
	contains(t, "naming nobody", s.http(service.Token, "GET", "/v1/tasks", "").body, "Rein-User is required")
	service.As.User = "alice"
	r := s.runAs(service, s.ask(refund("600"))).decide(service, yes).is(event.Completed)
	contains(t, "the body", s.shop.had("refunds", 1)[0].body, `"user_id":"alice"`)
	equal(t, "alice's own view", decode[task.View](t, s.http(s.alice.Token, "GET", "/v1/tasks/"+r.ID, "").body).User, "alice")
	equal(t, "as another user", s.http(service.Token, "GET", "/v1/tasks/"+r.ID, "", api.HeaderUser, "bob").status, 404)
}

func (s *scene) revoke(who *reintest.Client) {
	s.Helper()
	equal(s, "revoking", s.http(s.sys.Token, "DELETE", "/v1/tokens/"+token.ID(who.Token), "").status, 200)
}

func TestARevokedTokenIsRefused(t *testing.T) {
	s := stage(t, "")
	s.run().is(event.Completed)
	s.revoke(s.alice)
	refused(t, "a submission", api.Unauthorized, failure(s.alice.Submit(t.Context(), s.ask())))
	list := s.http(s.sys.Token, "GET", "/v1/tokens", "").body
	contains(t, "the list", list, token.ID(s.audit.Token))
	lacks(t, "the list", list, token.ID(s.alice.Token), s.audit.Token)
}

func TestOperatorsNeedNoToken(t *testing.T) {
	s := stage(t, plain)
	s.run(call("look", `{}`)).is(event.Completed)
	equal(t, "the probes", s.http("", "GET", "/healthz", "").body+s.http("", "GET", "/readyz", "").body, "ok\nok\n")
	contains(t, "the metrics", s.http("", "GET", "/metrics", "").body, `rein_decisions_total{decision="allow"}`, `rein_tool_seconds_count{status="ok"}`,
		`rein_verdicts_total{verdict="pass"}`, `rein_model_tokens_total{kind="input"}`, "rein_model_cost_usd_total", `rein_events_appended_total{service="planner"}`)
}

func TestATaskLargerThanANATSMessageCanBeAskedForAgain(t *testing.T) {
	s := stage(t, "")
	l, ask := s.dial(s.alice.Token, s.tenant+".alice"), s.ask(say(strings.Repeat("x", 2<<20)))
	l.send(submitted(t, ask))
	equal(t, "the notice is truncated", l.task(event.TaskFinished).Truncated, true)
	again, err := s.alice.Submit(t.Context(), ask)
	reintest.Must(t, err)
	equal(t, "the answer's length", len(again.Answer), 2<<20)
}
