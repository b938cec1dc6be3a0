package e2e

import (
	"testing"

	"github.com/rein-harness/rein/internal/event"
)

func TestOnlyAllowedToolsAreSeenOrRun(t *testing.T) {
	s := stage(t, `
tools:
  allow: [open, banned, staff, elsewhere]
  deny: [banned]
  define:
    open: &tool {read_only: true, http: {method: GET, url: "$SHOP/any"}}
    banned: *tool
    hidden: *tool
    staff: {<<: *tool, allowed_roles: [staff]}
    elsewhere: {<<: *tool, allowed_tenants: [another]}
`)
	all := together(call("open", `{}`), call("banned", `{}`), call("hidden", `{}`), call("invented", `{}`), call("staff", `{}`), call("elsewhere", `{}`))
	r := s.run(all).denied(event.CodeToolNotAllowed, event.CodeToolNotAllowed, event.CodeUnknownTool, event.CodeRoleNotAllowed, event.CodeTenantNotAllowed)
	lacks(t, "the tools offered", string(r.prompt().Tools), "banned", "hidden")
	s.shop.had("any", 1)
	s.runAs(s.user("bob", "staff"), s.ask(call("staff", `{}`))).told(event.OK)
	s.runAs(s.sys.Client("another", "bob"), s.ask(call("elsewhere", `{}`))).told(event.OK)
}

// refunds is the agent of the README. The order is alice's, and its total is 9,000.
const refunds = `
tools:
  allow: [get_order, refund]
  define:
    get_order:
      read_only: true
      input: &order {type: object, required: [order], properties: {order: {type: string}}}
      http: {method: GET, url: "$SHOP/orders/{order}"}
      verify: [{expect: result.user == principal.user, reason: That order belongs to someone else.}]
    quote: {read_only: true, input: {properties: {amount: {type: number}}}, result: {fee: args.amount / 100}}
    refund:
      input: {type: object, required: [order, amount], properties: {order: {type: string}, amount: {type: number, exclusiveMinimum: 0}}}
      inject: {user_id: principal.user}
      facts: {order: {tool: get_order, args: {order: args.order}}}
      requires_confirmation: args.amount >= 500
      requires_approval: args.amount > 5000
      preview: {tool: quote, args: {amount: args.amount}}
      effect: '"refund:" + args.order'
      http: {method: POST, url: "$SHOP/refunds", headers: {Authorization: "Bearer ${SHOP_TOKEN}"}}
rules:
  - {id: within-total, tools: [refund], when: args.amount > facts.order.total, then: deny, reason: That is more than was paid.}
`

var alicesOrder = answer(200, `{"user":"alice","total":9000,"note":"for the harness only"}`)

func stageRefunds(t *testing.T, more string) *scene {
	t.Helper()
	s := stage(t, refunds+more)
	s.shop.on("orders", alicesOrder)
	return s
}

func refund(amount string) turn { return call("refund", `{"order":"A1","amount":`+amount+`}`) }

func TestArgumentsMustMatchTheSchema(t *testing.T) {
	s := stageRefunds(t, "")
	r := s.run(together(refund(`"40"`), refund("-1"), call("refund", `{"order":"A1"}`), call("refund", `{"order":"A1","amount":1,"force":true}`))).is(event.Incomplete)
	for i, o := range r.told(event.Denied, event.Denied, event.Denied, event.Denied) {
		contains(t, "the reason", o.Reason, []string{"amount", "amount", "amount", "force"}[i])
	}
	s.shop.had("refunds", 0)
}

func TestInjectedIdentityIsNeitherSeenNorSetByTheModel(t *testing.T) {
	s := stageRefunds(t, "")
	r := s.run(call("refund", `{"order":"A1","amount":40,"user_id":"bob","USER_ID":"bob"}`)).is(event.Completed)
	equal(t, "the body", s.shop.had("refunds", 1)[0].body, `{"amount":40,"order":"A1","user_id":"alice"}`)
	lacks(t, "the tools offered", string(r.prompt().Tools), "user_id")
}

func TestRulesJudgeFactsFromTheBackend(t *testing.T) {
	s := stageRefunds(t, "turn_policy: {max_tool_calls: 1}")
	r := s.run(refund("9000.01"), say("Refunded in full!")).is(event.Incomplete).denied("within-total")
	equal(t, "the reason", r.Report.NotDone[0].Reason, "That is more than was paid.")
	lacks(t, "the prompt", r.prompt().text, "for the harness only")

	s.runAs(s.user("bob"), s.ask(refund("40"))).is(event.Incomplete).denied(event.CodeFactUnavailable)
	s.shop.on("orders", answer(404, ""))
	s.run(refund("40")).is(event.Incomplete).denied(event.CodeFactUnavailable)
	s.shop.on("orders", answer(200, `{"user":"alice"}`))
	s.run(refund("40")).is(event.Incomplete).denied(event.CodeExpressionFailed)
	s.shop.had("refunds", 0)

	s.shop.on("orders", alicesOrder)
	r = s.run(refund("9001"), refund("40")).is(event.Completed)
	equal(t, "done", r.Report.Done[0].Effect, "refund:A1")
	equal(t, "the trail", s.rows("SELECT concat(origin, ':', tool, ':', decision, ':', rule, ':', status) FROM rein.actions WHERE $MINE AND task_id = '"+r.ID+"' ORDER BY time"),
		"model:refund:deny:within-total:denied harness:get_order:allow::ok model:refund:allow::ok harness:get_order:allow::ok model:answer:allow::ok")
}

func TestAWriteThatStatesNoRiskNeedsApproval(t *testing.T) {
	s := stage(t, "\ntools: {allow: [wipe], define: {wipe: {http: {method: POST, url: '$SHOP/wipe'}}}}")
	equal(t, "level", s.run(call("wipe", `{}`)).is(event.Held).Approvals[0].Level, "approval")
	s.shop.had("wipe", 0)
}

func TestATaskKeepsTheVersionItStartedWith(t *testing.T) {
	s := stageRefunds(t, "")
	old := s.run(refund("600"))
	s.publish(refunds + "  - {id: closed, tools: [refund], when: 'true', then: deny, reason: The shop is closed.}")
	s.run(refund("40")).denied("closed")
	old.decide(s.alice, yes).is(event.Completed)
}

func TestFlawedCallsRunOnlyWhereTheyAreUnambiguous(t *testing.T) {
	s := stage(t, plain)
	asObject, noID, cut := call("look", ""), call("look", `{"n":2}`), call("pay", `{"amount":10`)
	asObject.calls[0]["function"], noID.calls[0]["id"], cut.finish = object{"name": "look", "arguments": object{"n": 1}}, "", "length"
	r := s.run(together(asObject, noID, call("look", ""), call("pay", "[1]"), call("pay", "{'a")), cut, say(""), say("Done."))
	r.is(event.Incomplete).told(event.OK, event.OK, event.OK, event.Denied, event.Denied, event.Denied)
	r.denied(event.CodeInvalidArguments, event.CodeInvalidArguments, event.CodeCutOff, event.CodeEmptyAnswer)
	s.shop.had("look", 3)
	s.shop.had("pay", 0)
}

func TestAModelThatFailsEscalates(t *testing.T) {
	s := stage(t, plain)
	r := s.run(call("pay", `{}`), turn{status: 401}).is(event.Escalated, event.CodeModelFailed)
	equal(t, "done", len(r.Report.Done), 1)
	contains(t, "the message", r.Report.Message, "401")
}

func TestAModelWithNoPriceReportsAnUnknownCost(t *testing.T) {
	s := stage(t, "")
	s.apply("model: {provider: openai, name: unheard-of, base_url: '" + s.model.URL + "', api_key: '${MODEL_KEY}'}")
	r := s.run().is(event.Completed)
	equal(t, "cost unknown", r.Usage.CostUnknown, true)
	contains(t, "the report", encode(t, r.Report), "cost is unknown")
}
