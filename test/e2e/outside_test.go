package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/reintest"
	"github.com/rein-harness/rein/internal/task"
)

const forOutsiders = `
turn_policy: {max_tool_calls: 8}
tools:
  allow: [look, note, pay, wire, after_look]
  define:
    look: {read_only: true, input: {properties: {n: {type: integer}}}, http: {method: GET, url: $SHOP/look}}
    note: {risk: low, input: {properties: {n: {type: integer}}}, http: {method: POST, url: $SHOP/note}}
    pay:
      risk: low
      input: {required: [order], properties: {order: {type: string}}}
      effect: args.order
      inject: {user: principal.user}
      http: {method: POST, url: $SHOP/pay}
    wire: {requires_confirmation: true, input: {properties: {n: {type: integer}}}, http: {method: POST, url: $SHOP/wire}}
    after_look: {risk: low, idempotent: true, result: true}
    hidden: {read_only: true, result: 1}
rules:
  - {id: look-first, tools: [after_look], when: '!history.exists(h, h.tool == "look")', then: deny, reason: Look first.}
`

// outsider is alice's own agent.
type outsider struct {
	*scene
	*reintest.Client
	conversation string
}

func (s *scene) outsider(conversation string) outsider {
	return outsider{s, s.user("alice", api.RoleAgent), conversation}
}

func (o outsider) act(tool, args string) api.Act {
	return api.Act{Agent: o.agent, Tool: tool, Args: event.JSON(args), Conversation: o.conversation}
}

func (o outsider) gets(status event.Outcome, act api.Act) *task.Outcome {
	o.Helper()
	outcome, err := o.Act(o.Context(), act)
	reintest.Must(o.scene, err)
	if outcome.Status != status {
		o.Fatalf("%s %s is %+v, want %s", act.Tool, act.Args, outcome, status)
	}
	return outcome
}

// collect waits through a hold.
func (o outsider) collect(handle string) *task.Outcome {
	return decode[*task.Outcome](o.scene, o.http(o.Token, "GET", "/v1/actions/"+handle+"?wait=60s", "").body)
}

func TestAnOutsideActionRidesTheOnePath(t *testing.T) {
	o := stage(t, forOutsiders).outsider("")
	first := o.gets(event.OK, o.act("pay", `{"order":"A","user":"mallory"}`))
	equal(t, "the result", string(first.Result), `{"ok":true}`)
	equal(t, "a repeat's result", string(o.gets(event.Duplicate, o.act("pay", `{"order":"A"}`)).Result), `{"ok":true}`)
	equal(t, "the body", o.shop.had("pay", 1)[0].body, `{"order":"A","user":"alice"}`)
	equal(t, "a hidden tool", o.gets(event.Denied, o.act("hidden", `{}`)).Rule, event.CodeToolNotAllowed)
	equal(t, "bad arguments", o.gets(event.Denied, o.act("pay", `{"order":1}`)).Rule, event.CodeInvalidArguments)

	o.rest(o.alice, first.Task).is(event.Completed)
	equal(t, "the handle, after the task's end", o.collect(first.ID).Status, event.OK)
	equal(t, "the trail", o.rows("SELECT concat(origin, ':', status) FROM rein.actions WHERE $MINE ORDER BY time"), "outside:ok outside:duplicate outside:denied outside:denied")
	equal(t, "another user", o.http(o.user("bob", api.RoleAgent).Token, "GET", "/v1/actions/"+first.ID, "").status, http.StatusNotFound)
	refused(t, "a token with no role", api.Forbidden, failure(o.alice.Act(t.Context(), o.act("look", `{}`))))
}

func TestAnIDMakesAnOutsideActionSafeToSendAgain(t *testing.T) {
	s := stage(t, forOutsiders)
	for i, conversation := range []string{"", "c"} {
		o := s.outsider(conversation)
		act := o.act("note", `{"n":1}`)
		act.ID = "mine"
		equal(t, "the handle", o.gets(event.OK, act).ID, o.gets(event.OK, act).ID)
		o.shop.had("note", i+1)
		act.Args = event.JSON(`{"n":2}`)
		refused(t, "the id with other arguments", api.Conflict, failure(o.Act(t.Context(), act)))
	}
}

func TestAConversationSharesHistoryAndBudget(t *testing.T) {
	s := stage(t, forOutsiders)
	o := s.outsider("c")
	equal(t, "the rule", o.gets(event.Denied, o.act("after_look", `{}`)).Rule, "look-first")
	o.gets(event.OK, o.act("look", `{}`))
	o.gets(event.OK, o.act("after_look", `{}`))
	o.gets(event.OK, o.act("note", `{}`))
	o.gets(event.Duplicate, o.act("note", `{}`))

	var wg sync.WaitGroup
	for n := range 20 {
		wg.Go(func() { _, _ = o.Act(t.Context(), o.act("look", fmt.Sprintf(`{"n":%d}`, n))) })
	}
	wg.Wait()
	o.shop.had("look", 1+4)
	equal(t, "past the budget", o.gets(event.Denied, o.act("look", `{}`)).Rule, event.CodeMaxToolCalls)
	other := s.outsider("other")
	other.gets(event.Denied, other.act("after_look", `{}`))
	other.gets(event.OK, other.act("look", `{}`))
}

func TestAHeldOutsideActionIsCollectedAndRunsOnce(t *testing.T) {
	s := stage(t, forOutsiders)
	for i, conversation := range []string{"", "c"} {
		o := s.outsider(conversation)
		wire := o.act("wire", `{"n":1}`)
		held := o.gets(task.StatusWaiting, wire)
		equal(t, "asking again", o.gets(task.StatusWaiting, o.act("wire", `{ "n": 1.0 }`)).ID, held.ID)
		o.gets(event.OK, o.act("look", `{}`))

		confirm := api.Answer{ID: held.Approval.ID, Decision: event.Approve}
		refused(t, "the agent's own word", api.Forbidden, failure(o.Answer(t.Context(), confirm)))
		o.shop.had("wire", i)
		reintest.Must(t, failure(s.alice.Answer(t.Context(), confirm)))
		equal(t, "by its handle", o.collect(held.ID).Status, event.OK)
		if conversation != "" {
			reintest.Must(t, failure(s.alice.Steer(t.Context(), held.Task, "cancel", api.Cancel{})))
		}
		s.alice.Rest(held.Task)
		equal(t, "by the same call, after its task's end", o.gets(event.OK, wire).ID, held.ID)
		o.shop.had("wire", i+1)

		wire.Again = true
		o.gets(task.StatusWaiting, wire)

		refusal := o.gets(task.StatusWaiting, o.act("wire", `{"n":2}`))
		reintest.Must(t, failure(s.alice.Answer(t.Context(), api.Answer{ID: refusal.Approval.ID, Decision: event.Reject})))
		o.collect(refusal.ID)
		equal(t, "after a no", o.gets(event.Denied, o.act("wire", `{"n":2}`)).Rule, event.CodeRejected)
	}
}

func TestAnOutsideWriteInDoubtIsNotSentAgain(t *testing.T) {
	o := stage(t, forOutsiders).outsider("c")
	o.shop.on("note", drop, fine)
	lost := o.gets(event.Unknown, o.act("note", `{}`))
	o.rest(o.alice, lost.Task).is(event.Escalated, event.CodeUnknownEffect)
	equal(t, "asking again", o.gets(event.Unknown, o.act("note", `{}`)).ID, lost.ID)
	o.gets(event.OK, o.act("look", `{}`))
	o.shop.had("note", 1)
}

func TestAnOutsideAgentGetsALargeResultWhole(t *testing.T) {
	o := stage(t, forOutsiders).outsider("")
	large := `"` + strings.Repeat("x", 2<<20) + `"`
	o.shop.on("look", answer(http.StatusOK, large))
	equal(t, "its size", len(o.gets(event.OK, o.act("look", `{}`)).Result), len(large))
}

func TestASessionMakesWayForATaskOfItsConversation(t *testing.T) {
	s := stage(t, forOutsiders)
	o := s.outsider("c")
	looked := o.gets(event.OK, o.act("look", `{}`))
	ask := s.ask(call("after_look", `{}`))
	ask.Conversation = "c"
	s.runAs(s.alice, ask).is(event.Completed)
	s.rest(s.alice, looked.Task).is(event.Completed, event.CodeSessionEnded)
}

func TestAHoldDoesNotKeepANewVersionWaiting(t *testing.T) {
	o := stage(t, forOutsiders).outsider("c")
	held := o.gets(task.StatusWaiting, o.act("wire", `{}`))
	o.publish(forOutsiders + "instructions: New.")
	o.gets(event.OK, o.act("look", `{}`))
	equal(t, "the old hold", o.collect(held.ID).Rule, event.CodeSessionEnded)
	equal(t, "the same call is a new action", o.gets(task.StatusWaiting, o.act("wire", `{}`)).ID != held.ID, true)
}

func TestASelfRunCallIsJudgedAndNeverSent(t *testing.T) {
	o := stage(t, `
tools:
  allow: [look, wire, after_look, pay, ship]
  define:
    look: {self_run: true, read_only: true}
    wire: {self_run: true, requires_confirmation: true}
    after_look: {self_run: true, risk: low}
    pay: {self_run: true, risk: low, effect: '"once"'}
    ship: {risk: low, result: true}
rules:
  - {id: look-first, tools: [after_look, ship], when: '!history.exists(h, h.tool == "look")', then: deny, reason: Look first.}
  - {id: small, tools: [look], when: 'args.?n.orValue(0) > 5', then: deny, reason: Too large.}
`).outsider("c")
	own := func(tool, args string, report *event.Reported) api.Act {
		act := o.act(tool, args)
		act.SelfRun, act.Report = true, report
		return act
	}
	o.gets(event.Denied, own("look", `{"n":6}`, nil))
	o.gets(event.Denied, own("pay", `{"order":"A"}`, nil))
	allowed := o.gets(task.StatusAllowed, own("look", `{}`, nil))
	equal(t, "its user must be asked", o.gets(task.StatusAllowed, own("wire", `{}`, nil)).Confirm, true)
	o.gets(event.Denied, own("after_look", `{}`, nil))

	done := &event.Reported{Status: event.OK, Result: event.JSON(`1`)}
	equal(t, "the report's action", o.gets(event.OK, own("look", `{}`, done)).ID, allowed.ID)
	refused(t, "a report of what was denied", api.NotFound, failure(o.Act(t.Context(), own("look", `{"n":6}`, done))))
	o.gets(task.StatusAllowed, own("after_look", `{}`, nil))
	o.gets(event.OK, own("after_look", `{}`, done))
	equal(t, "the agent's word opens nothing that Rein runs", o.gets(event.Denied, o.act("ship", `{}`)).Rule, "look-first")
	equal(t, "nor can it run that itself", o.gets(event.Denied, own("ship", `{}`, nil)).Rule, event.CodeToolNotAllowed)
	equal(t, "nor Rein its tool", o.gets(event.Denied, o.act("look", `{}`)).Rule, event.CodeToolNotAllowed)

	reintest.Must(t, failure(o.alice.Steer(t.Context(), allowed.Task, "cancel", api.Cancel{})))
	o.rest(o.alice, allowed.Task).is(event.Cancelled)
	equal(t, "the trail", o.rows("SELECT concat(tool, ':', status) FROM rein.actions WHERE $MINE AND decision != 'deny' ORDER BY time"), "look:ok wire:unknown after_look:ok")
}
