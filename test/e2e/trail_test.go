package e2e

import (
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/reintest"
	"github.com/rein-harness/rein/internal/task"
	"github.com/rein-harness/rein/schemas"
)

func TestEveryTypeOfEventReachesClickHouseAndMatchesItsSchema(t *testing.T) {
	s := stageRefunds(t, "turn_policy: {max_turns: 1}")
	admin := s.sys.Admin()
	s.shop.on("refunds", drop)
	r := s.run(refund("600"), turn{status: 400}).decide(s.alice, yes).is(event.Escalated, event.CodeUnknownEffect)
	reintest.Eventually(t, "the task has left memory", func() bool {
		return s.rows("SELECT toString(count()) FROM rein.events WHERE type = 'rein.log.checkpointed.v1' AND position(data, '"+r.ID+"') > 0") != "0"
	})
	r.steer(admin, "resolve", api.Resolve{Action: r.Report.NotDone[0].Action, Happened: new(true)}).
		steer(admin, "resume", api.Resume{MaxTurns: 2}).is(event.Escalated, event.CodeModelFailed)
	s.alice.Trail(r.ID) // what is screened for a user matches the schemas too
	reintest.Must(t, failure(s.alice.Steer(t.Context(), r.ID, "feedback", api.Feedback{Rating: 1})))
	s.publish("\ntools: {allow: [own], define: {own: {self_run: true, read_only: true}}}")
	o := s.outsider("c")
	own := o.act("own", `{}`)
	own.SelfRun = true
	o.gets(task.StatusAllowed, own)
	own.Report = &event.Reported{Status: event.OK}
	o.gets(event.OK, own)
	l := s.dial(s.alice.Token, s.tenant+".alice")
	l.send("not an event")
	l.refusal()
	freeze := s.freeze()
	s.http(s.sys.Token, "POST", "/v1/tripwires/"+freeze+"/reset", "")

	s.sys.AwaitAudit()
	seen := map[event.Type]bool{}
	for _, row := range s.sys.Query(`SELECT specversion, id, source, type, time, task_id AS subject, tenant, user, conversation_id AS conversation, agent,
			agent_version AS agentversion, action_id AS actionid, salt, data FROM rein.events WHERE tenant = '` + s.tenant + `' OR position(data, '` + s.tenant + `') > 0`) {
		for name, value := range row {
			if value == "" {
				delete(row, name)
			}
		}
		row["data"] = event.JSON(row["data"].(string))
		reintest.Must(t, schemas.ValidateEvent([]byte(encode(t, row))))
		seen[event.Type(row["type"].(string))] = true
	}
	for _, payload := range event.Payloads() {
		equal(t, string(payload.Type())+" is in the trail", seen[payload.Type()], true)
	}
	// The columns that users are promised.
	equal(t, "the action", s.rows(`SELECT concat(origin, ' ', user, ' ', status, ' ', verdict) FROM (SELECT time, origin, task_id, conversation_id, action_id, tenant, user,
		agent, agent_version, tool, args, decision, rule, reason, approval_status, approver, idempotency_key, status, verdict, duration_ms FROM rein.actions) WHERE $MINE AND tool = 'refund'`),
		"model alice ok unchecked")
}

func TestNoVariablesValueIsStoredOrShown(t *testing.T) {
	t.Parallel()
	shop, gone := newBackend(t), newBackend(t)
	gone.Close()
	sys := reintest.Up(t, options(reintest.Options{Env: []string{"SHOP_URL=" + shop.URL, "GONE_URL=" + gone.URL}}))
	s := stageOn(t, sys, shop, `
webhook: {url: "${GONE_URL}/hook", secret: "${HOOK_SECRET}"}
tools:
  allow: [echo, away, unset]
  define:
    echo: {read_only: true, http: {method: GET, url: "${SHOP_URL}/echo", headers: {Authorization: "Bearer ${SHOP_TOKEN}"}}}
    away: {read_only: true, retry: 0, http: {method: GET, url: "${GONE_URL}/?key=${SHOP_TOKEN}"}}
    unset: {read_only: true, http: {method: GET, url: "${SHOP_URL}/${NOT_SET_ANYWHERE}"}}
`)
	echo := func(status int) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			answer(status, encode(t, object{"marker": "stored-as-it-is", "url": "http://" + r.Host, "auth": r.Header.Get("Authorization")}))(w, r)
		}
	}
	shop.on("echo", echo(200), echo(401))
	r := s.run(together(call("echo", `{}`), call("away", `{}`), call("unset", `{}`)), call("echo", `{}`), turn{status: 401}).is(event.Escalated, event.CodeModelFailed)
	told := r.told(event.OK, event.Failed, event.Failed, event.Failed)
	contains(t, "the result", string(told[0].Result), "Bearer ${SHOP_TOKEN}")
	contains(t, "the reason", told[2].Reason, "NOT_SET_ANYWHERE is not set")

	values := []string{modelKey, shopToken, hookSecret, shop.URL[len("http://"):], gone.URL[len("http://"):], s.alice.Token}
	lacks(t, "the prompt", r.prompt().text, values...)
	lacks(t, "the events", encode(t, r.events), values...)
	lacks(t, "ClickHouse", s.rows("SELECT data FROM rein.events"), values...)
	lacks(t, "the metrics", s.http("", "GET", "/metrics", "").body, values...)
	reintest.Eventually(t, "the webhook's failure is logged", func() bool { return strings.Contains(sys.Output(), "webhook failed") })
	equal(t, "the exit code after SIGTERM", sys.Stop(), 0)
	lacks(t, "the output", sys.Output(), values...)

	readable := false
	reintest.Must(t, filepath.WalkDir(sys.Dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		content, err := os.ReadFile(path) //nolint:gosec // the test's own folder
		lacks(t, path, string(content), values...)
		readable = readable || strings.Contains(string(content), "stored-as-it-is")
		return err
	}))
	equal(t, "a search of the data folder can find a result", readable, true)
}
