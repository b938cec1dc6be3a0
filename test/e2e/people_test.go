package e2e

import (
	"net/http"
	"regexp"
	"strings"
	"testing"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/reintest"
	"github.com/rein-harness/rein/internal/task"
)

func TestOnlyTheRightPersonDecidesAHold(t *testing.T) {
	for level, amount := range map[string]string{"confirmation": "500", "approval": "5001"} {
		t.Run(level, func(t *testing.T) {
			s := stageRefunds(t, "")
			bob, aliceApproving := s.user("bob", api.RoleApprover), s.user("alice", api.RoleApprover)
			right, wrong := s.alice, bob
			if level == "approval" {
				right, wrong = bob, aliceApproving
			}
			r := s.run(refund(amount)).is(event.Held)
			hold := r.Approvals[0]
			equal(t, "the hold", hold.Level+" "+hold.Tool+" "+string(hold.Args), level+` refund {"amount":`+amount+`,"order":"A1","user_id":"alice"}`)
			contains(t, "the preview", string(hold.Preview), `"fee":5`)

			word := api.Answer{ID: hold.ID, Decision: event.Approve}
			for who, kind := range map[*reintest.Client]api.Kind{
				wrong: api.Forbidden, s.audit: api.Forbidden, s.user("alice", api.RoleAgent): api.Forbidden,
				s.user("carol"): api.NotFound, s.sys.Client(s.tenant+"-other", "alice", api.RoleApprover): api.NotFound,
			} {
				refused(t, "the wrong person's answer", kind, failure(who.Answer(t.Context(), word)))
				equal(t, "their list", s.http(who.Token, "GET", "/v1/approvals", "").body, "[]\n")
			}
			s.shop.had("refunds", 0)
			equal(t, "the list", decode[[]task.Approval](t, s.http(right.Token, "GET", "/v1/approvals", "").body)[0].ID, hold.ID)

			r.decide(right, yes).is(event.Completed)
			word.Decision = event.Reject
			equal(t, "a second answer is refused", failure(right.Answer(t.Context(), word)) != nil, true)
			s.shop.had("refunds", 1)
			equal(t, "the trail", s.rows("SELECT concat(decision, ' ', approval_status, ' ', approver) FROM rein.actions WHERE $MINE AND tool = 'refund'"),
				"needs_"+level+" approved "+map[string]string{"confirmation": "alice", "approval": "bob"}[level])
		})
	}
}

func TestEditedArgumentsPassTheRulesAgain(t *testing.T) {
	s := stageRefunds(t, "")
	bob := s.user("bob", api.RoleApprover)
	edit := func(amount string) api.Answer {
		return api.Answer{Decision: event.Approve, Args: event.JSON(`{"order":"A1","amount":` + amount + `,"user_id":"bob"}`)}
	}
	s.run(refund("6000")).decide(bob, edit("9999")).is(event.Incomplete).denied("within-total")
	equal(t, "a user's edit into an approver's range", s.run(refund("600")).decide(s.alice, edit("6000")).is(event.Held).Approvals[0].Level, "approval")

	r := s.run(refund("6000")).decide(bob, edit("5500")).is(event.Completed)
	contains(t, "what the model is told", string(r.told(event.OK)[0].Edited), "5500")
	equal(t, "the body", s.shop.had("refunds", 1)[0].body, `{"amount":5500,"order":"A1","user_id":"alice"}`)
}

func TestEachHoldOfATurnIsDecidedByItself(t *testing.T) {
	s := stageRefunds(t, "")
	r := s.run(together(refund("600"), call("refund", `{"order":"A2","amount":700}`)))
	equal(t, "holds", len(r.Approvals), 2)
	r.decide(s.alice, no).decide(s.alice, yes).is(event.Incomplete).told(event.Denied, event.OK)
	contains(t, "the body", s.shop.had("refunds", 1)[0].body, "A2")
}

func TestALateApprovalIsCheckedAgainstNewFacts(t *testing.T) {
	s := stageRefunds(t, "")
	r := s.run(refund("600"))
	s.shop.on("orders", answer(200, `{"user":"alice","total":100}`))
	r.decide(s.alice, yes).is(event.Incomplete).denied("within-total")
	s.shop.had("refunds", 0)
}

func TestAHoldExpiresIntoADenial(t *testing.T) {
	s := stageRefunds(t, "turn_policy: {approval_timeout: 200ms}")
	id := s.alice.Begin(s.ask(refund("600")))
	contains(t, "the task", s.http(s.alice.Token, "GET", "/v1/tasks/"+id+"?wait=90s&until=end", "").body, `"status":"incomplete"`)
	r := s.rest(s.alice, id).denied(event.CodeExpired)
	for _, d := range payloads[*event.Decided](r.events) {
		if d.Approval != "" && failure(s.alice.Answer(t.Context(), api.Answer{ID: d.Approval, Decision: event.Approve})) == nil {
			t.Error("an expired hold was approved")
		}
	}
	equal(t, "the trail", s.rows("SELECT concat(status, ' ', approval_status) FROM rein.actions WHERE $MINE AND tool = 'refund'"), "denied expired")
}

func TestWaitingForAPersonUsesNoneOfMaxDuration(t *testing.T) {
	s := stageRefunds(t, "turn_policy: {max_duration: 4s, approval_timeout: 5s}")
	id := s.alice.Begin(s.ask(refund("600")))
	s.http(s.alice.Token, "GET", "/v1/tasks/"+id+"?wait=90s&until=end", "")
	s.rest(s.alice, id).is(event.Incomplete, event.CodeAnswered)
}

func TestAWaitingTaskHoldsNoGoroutine(t *testing.T) {
	const tasks = 300
	s := stageAlone(t, reintest.Options{}, strings.Replace(plain, "risk: low", "requires_confirmation: true", 1))
	goroutines := func() int {
		return decode[int](t, regexp.MustCompile(`(?m)^go_goroutines (\d+)`).FindStringSubmatch(s.http("", "GET", "/metrics", "").body)[1])
	}
	s.run(call("pay", `{}`)).is(event.Held)
	before := goroutines()
	for range tasks {
		equal(t, "the status", s.alice.Run(s.ask(call("pay", `{}`))).Status, event.Held)
	}
	reintest.Eventually(t, "there are far fewer new goroutines than tasks", func() bool { return goroutines() < before+tasks/2 })
}

func TestARejectedActionIsNotPutToAPersonAgain(t *testing.T) {
	s := stageRefunds(t, "turn_policy: {max_same_failure: 5}")
	r := s.run(refund("600"), refund("600"), refund("499")).decide(s.alice, api.Answer{Decision: event.Reject, Comment: "I want to keep it."})
	contains(t, "the hold on a smaller amount", string(r.is(event.Held).Approvals[0].Args), "499")
	r = r.decide(s.alice, no).is(event.Incomplete).denied(event.CodeRejected, event.CodeAlreadyRejected, event.CodeRejected)
	contains(t, "the reason", r.told(event.Denied, event.Denied, event.Denied)[0].Reason, "I want to keep it.")
	s.shop.had("refunds", 0)
}

func TestCancelStopsWorkInFlight(t *testing.T) {
	t.Run("a read is cut short", func(t *testing.T) {
		s := stage(t, plain)
		s.shop.on("look", hang)
		id := s.alice.Begin(s.ask(call("look", `{}`), call("pay", `{}`)))
		s.shop.await("look", 1)
		refused(t, "another user's cancel", api.NotFound, failure(s.user("carol").Steer(t.Context(), id, "cancel", nil)))
		reintest.Must(t, failure(s.alice.Steer(t.Context(), id, "cancel", api.Cancel{Reason: "Wrong order."})))
		contains(t, "the message", s.rest(s.alice, id).is(event.Cancelled).Report.Message, "Wrong order.")
		s.shop.had("pay", 0)
	})
	t.Run("a write that was sent is waited for", func(t *testing.T) {
		s, g := stage(t, plain), make(gate)
		s.shop.on("pay", g.answer)
		id := s.alice.Begin(s.ask(numbered("pay", 2)...))
		s.shop.await("pay", 1)
		reintest.Must(t, failure(s.alice.Steer(t.Context(), id, "cancel", nil)))
		close(g)
		equal(t, "done", len(s.rest(s.alice, id).is(event.Cancelled).Report.Done), 1)
		s.shop.had("pay", 1)
	})
	t.Run("a hold is withdrawn", func(t *testing.T) {
		s := stageRefunds(t, "")
		r := s.run(refund("600")).steer(s.alice, "cancel", nil).is(event.Cancelled)
		equal(t, "not done", len(r.Report.NotDone), 1)
		equal(t, "the list", s.http(s.alice.Token, "GET", "/v1/approvals", "").body, "[]\n")
		r.steer(s.alice, "cancel", nil).is(event.Cancelled)
	})
}

func TestWebhooksAreSignedAndSentUntilTaken(t *testing.T) {
	s := stageRefunds(t, "turn_policy: {max_turns: 1}\nwebhook: {url: '$SHOP/hook', secret: '${HOOK_SECRET}'}")
	down := answer(http.StatusBadGateway, "")
	s.shop.on("hook", down, down, down, fine)
	r := s.run(refund("600"))
	hold := r.is(event.Held).Approvals[0]
	s.shop.await("hook", 4)
	r = r.decide(s.alice, yes).is(event.Escalated, event.CodeMaxTurns)

	verifier, err := webhooks.NewWebhookRaw([]byte(hookSecret))
	reintest.Must(t, err)
	notices := s.shop.await("hook", 5)
	for i, notice := range notices {
		reintest.Must(t, verifier.Verify([]byte(notice.body), notice.Header))
		if i < 4 {
			equal(t, "the id", notice.Header.Get(webhooks.HeaderWebhookID), hold.ID)
			contains(t, "the notice", notice.body, string(api.ApprovalRequested), `"amount":600`)
		}
	}
	ticket := decode[struct {
		Type event.Type   `json:"type"`
		Data event.Ticket `json:"data"`
	}](t, notices[4].body)
	equal(t, "the type", ticket.Type, event.TaskEscalated)
	equal(t, "the ticket", encode(t, ticket.Data), encode(t, payloads[*event.Ticket](r.events)[0]))
	equal(t, "its context", ticket.Data.ID+ticket.Data.Input+ticket.Data.Steps[0].Tool, r.Ticket+"Request 1.refund")
	contains(t, "the user's message", r.Report.Message, "handed to a person")
	contains(t, "the list", s.http(s.audit.Token, "GET", "/v1/tasks?status=escalated", "").body, r.ID)
}
