package e2e

import (
	"testing"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/reintest"
)

const effects = `
tools:
  allow: [pay, credit, remind, asked, receipted]
  define:
    pay: &pay
      risk: low
      input: {required: [order], properties: {order: {type: string}, amount: {type: number}}}
      effect: '"pay:" + args.order'
      http: {method: POST, url: "$SHOP/pay"}
    credit: *pay
    remind: {<<: *pay, effect_lifetime: 200ms}
    receipted: {<<: *pay, verify: [{expect: has(result.receipt), reason: There is no receipt.}]}
    asked: {<<: *pay, reconcile: {tool: paid, happened: result.paid, settle: 200ms}}
    paid: {read_only: true, retry: 0, http: {method: GET, url: "$SHOP/paid"}}
`

const order = `{"order":"A1","amount":10}`

func TestAnEffectIsDoneOnceAcrossTasksAndTools(t *testing.T) {
	s := stage(t, effects)
	s.shop.on("pay", answer(200, `{"receipt":1}`), answer(200, `{"receipt":2}`))
	s.run(call("pay", order)).is(event.Completed)
	told := s.run(call("pay", `{"amount":10.0,"order":"A1"}`), call("credit", order)).is(event.Completed).told(event.Duplicate, event.Duplicate)
	equal(t, "the first result", string(told[1].Result), `{"receipt":1}`)

	other := s.run(call("pay", `{"order":"A1","amount":11}`)).is(event.Incomplete)
	contains(t, "the reason", other.told(event.Duplicate)[0].Reason, "other arguments")
	equal(t, "done", len(other.Report.Done), 0)
	s.shop.had("pay", 1)

	s.runAs(s.sys.Client(s.tenant+"-other", "alice"), s.ask(call("pay", order))).told(event.OK)
}

func TestRacingTasksDoAnEffectOnce(t *testing.T) {
	s, g := stage(t, effects), make(gate)
	s.shop.on("pay", g.answer)
	var ids []string
	for range 10 {
		ids = append(ids, s.alice.Begin(s.ask(together(call("pay", order), call("credit", order)))))
	}
	s.shop.await("pay", 1)
	close(g)
	for _, id := range ids {
		s.rest(s.alice, id).is(event.Completed)
	}
	s.shop.had("pay", 1)
}

func TestAWriteWithNoKeyIsDoneOncePerTask(t *testing.T) {
	s, pay := stage(t, plain), call("pay", order)
	s.run(together(pay, pay), pay).is(event.Completed).told(event.OK, event.Duplicate, event.Duplicate)
	s.run(pay).told(event.OK)
	s.shop.had("pay", 2)
}

func TestAWriteThatSurelyFailedFreesItsKey(t *testing.T) {
	s := stage(t, effects)
	s.shop.on("pay", answer(402, ""), fine)
	s.run(call("pay", order), call("credit", order)).is(event.Completed).told(event.Failed, event.OK)
}

func TestAWriteThatFailsItsChecksKeepsItsKeyAndSaysSo(t *testing.T) {
	s := stage(t, effects)
	s.shop.on("pay", answer(200, `{}`))
	r := s.run(call("receipted", order)).is(event.Incomplete)
	contains(t, "the model's reason", r.told(event.Failed)[0].Reason, "There is no receipt.", "may have taken effect")
	contains(t, "the report's reason", r.Report.NotDone[0].Reason, "may have taken effect")
	s.run(call("receipted", order)).is(event.Incomplete).told(event.Duplicate)
	s.shop.had("pay", 1)
}

func TestAKeyWithALifetimeCanBeUsedAgain(t *testing.T) {
	s := stage(t, effects)
	s.run(call("remind", order)).told(event.OK)
	reintest.Eventually(t, "the key has run out", func() bool {
		s.run(call("remind", order)).is(event.Completed)
		return len(s.shop.got("pay")) == 2
	})
}

func TestAPersonResolvesAnUnknownWrite(t *testing.T) {
	for name, happened := range map[string]bool{"it happened": true, "it did not": false} {
		t.Run(name, func(t *testing.T) {
			s := stage(t, effects)
			bob := s.user("bob", api.RoleApprover)
			s.shop.on("pay", drop, fine)
			r := s.run(call("pay", order), call("pay", order)).is(event.Escalated, event.CodeUnknownEffect)
			word := api.Resolve{Action: r.Report.NotDone[0].Action, Happened: &happened}
			contains(t, "needs", r.Report.Needs[0], "rein resolve "+r.ID+" "+word.Action)

			s.run(call("credit", order)).is(event.Incomplete).told(event.Unknown)
			refused(t, "resuming first", api.Conflict, failure(bob.Steer(t.Context(), r.ID, "resume", api.Resume{})))
			refused(t, "resolving one's own", api.Forbidden, failure(s.alice.Steer(t.Context(), r.ID, "resolve", word)))
			s.shop.had("pay", 1)

			if r = r.steer(bob, "resolve", word).is(event.Completed); happened {
				r.told(event.OK, event.Duplicate)
				s.shop.had("pay", 1)
			} else {
				r.told(event.Failed, event.OK)
				s.shop.had("pay", 2)
			}
		})
	}
}

func TestReconcileAsksTheBackend(t *testing.T) {
	lost := func(t *testing.T, status int, body string) (*scene, result) {
		s := stage(t, effects)
		s.shop.on("pay", drop, fine)
		s.shop.on("paid", answer(status, body))
		return s, s.run(call("asked", order), call("asked", order))
	}
	t.Run("yes", func(t *testing.T) {
		s, r := lost(t, 200, `{"paid":true}`)
		r.is(event.Completed).told(event.OK, event.Duplicate)
		s.shop.had("pay", 1)
	})
	t.Run("no", func(t *testing.T) {
		s, r := lost(t, 200, `{"paid":false}`)
		r.is(event.Completed).told(event.Failed, event.OK)
		s.shop.had("pay", 2)
	})
	t.Run("no clear answer", func(t *testing.T) {
		s, r := lost(t, 200, `{}`)
		r.is(event.Escalated, event.CodeUnknownEffect)
		s.shop.had("pay", 1)
	})
	t.Run("no answer", func(t *testing.T) {
		s, r := lost(t, 500, "")
		r.is(event.Escalated, event.CodeUnknownEffect)
		s.shop.had("pay", 1)
	})
}
