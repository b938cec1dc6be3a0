package monitoring

import (
	"strings"
	"testing"

	"github.com/rein-harness/rein/examples/refunds"
	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/reintest"
)

func TestWhatWaitsForPeopleShowsInMetricsAndTraces(t *testing.T) {
	r := newReceiver(t)
	late := make(chan func(), 1)
	shop := reintest.NewShop(t, func(p reintest.Payment, pay func()) int {
		if p.Order != "" {
			late <- pay
		}
		return 0
	})
	patient := reintest.File(t, "harness.yaml", strings.NewReplacer("result.refunded}", "result.refunded, settle: 1h}", "${MODEL}", "asked").Replace(refunds.Manifest))
	agent := func(name, more string) string {
		return reintest.File(t, "harness.yaml", `
name: `+name+`
turn_policy: {approval_timeout: 10ms}
model: {provider: script, turns: [{calls: [{tool: pay, args: {}}]}, {answer: done}]}
tools:
  allow: [pay]
  define:
    pay: {description: Pay., risk: low, input: {type: object}, http: {method: POST, url: "${SHOP_URL}/refunds"}`+more+`}
`)
	}
	s := reintest.Up(t, reintest.Options{
		Manifests: []string{agent("unsure", ""), agent("unheard", ", requires_confirmation: true"), patient}, Env: append(r.env, shop.Env...),
	})
	alice := s.Client("acme", "alice")

	t.Run("a hold that expires", func(t *testing.T) {
		id := alice.Begin(reintest.Submission{Agent: "unheard", Input: "go"})
		named(t, r.expect(t, id, "", `
invoke_agent unheard !incomplete
  chat
  action pay
    decide needs_confirmation
    await confirmation deny
  chat
  action answer
    decide allow
    check
`), "await confirmation", "rein.approval.answer", "none", "rein.rule", event.CodeExpired)
		awaitSample(t, s.HTTP, `rein_holds_ended_total{answer="expired"}`, 1)
	})
	t.Run("a write that only a person can resolve", func(t *testing.T) {
		end := is(t, alice.Run(reintest.Submission{Agent: "unsure", Input: "go"}), event.Escalated)
		awaitSample(t, s.HTTP, `rein_escalations_total{reason="unknown_effect"}`, 1)
		post(t, s.Client("acme", "bob", api.RoleApprover), "/v1/tasks/"+end.ID+"/resolve", `{"action": "`+end.Report.NotDone[0].Action+`", "happened": true}`)
		r.expect(t, end.ID, "", `
invoke_agent unsure !escalated
  chat
  action pay !unknown
    decide allow
    execute_tool pay !outcome_lost
    check
    resolve
    check
  invoke_agent unsure
    chat
    action answer
      decide allow
      check
`)
		awaitSample(t, s.HTTP, `rein_unknown_effects_total{stage="lost"}`, 1)
		awaitSample(t, s.HTTP, `rein_unknown_effects_total{stage="resolved"}`, 1)
	})
	t.Run("a write that is being reconciled", func(t *testing.T) {
		alice.Begin(reintest.Refund("alice.1", 10))
		awaitSample(t, s.HTTP, "rein_effects_in_doubt", 1)
		(<-late)()
		awaitSample(t, s.HTTP, `rein_unknown_effects_total{stage="reconciled"}`, 1)
	})
	t.Run("a model that fails", func(t *testing.T) {
		id := alice.Begin(reintest.Submission{Agent: "refunds", Input: "what the model refuses"})
		named(t, r.expect(t, id, "", "invoke_agent refunds !escalated\n  chat asked !bad_request\n"), "chat asked", "gen_ai.provider.name", "openai", "gen_ai.request.model", "asked")
	})
}
