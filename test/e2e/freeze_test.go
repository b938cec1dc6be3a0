package e2e

import (
	"net/http"
	"testing"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/event"
)

// freeze stops the scene's agent in its tenant, and returns the freeze's id.
func (s *scene) freeze() string {
	s.Helper()
	return idOf(s, s.http(s.sys.Token, http.MethodPost, "/v1/freezes", encode(s, api.Freeze{Tenant: s.tenant, Agent: s.agent})).body)
}

func TestAFrozenTaskIsRolledBackAndLeavesItsTree(t *testing.T) {
	r := stageRepo(t, pausing)
	before, wait := r.snapshot(), make(gate)
	r.shop.on("pause", wait.answer)
	id := r.alice.Begin(r.ask(write("src/b.txt", "x"), pause))
	r.shop.await("pause", 1)
	freeze := r.freeze()
	close(wait)
	r.rest(r.alice, id).is(event.Escalated, event.CodeFrozen)
	equal(t, "the folder", r.snapshot(), before)
	r.http(r.sys.Token, http.MethodPost, "/v1/tripwires/"+freeze+"/reset", "")
	r.run(mend).is(event.Completed)
}

func TestAFrozenTaskStillFindsOutWhatItDid(t *testing.T) {
	s := stage(t, `
tools:
  allow: [pay]
  define:
    paid: {read_only: true, http: {method: GET, url: "$SHOP/paid"}}
    pay: {risk: low, http: {method: POST, url: "$SHOP/pay"}, reconcile: {tool: paid, args: {}, happened: result.ok}}
`)
	frozen := make(chan struct{})
	s.shop.on("pay", func(w http.ResponseWriter, r *http.Request) { <-frozen; drop(w, r) })
	id := s.alice.Begin(s.ask(call("pay", `{}`)))
	s.shop.await("pay", 1)
	s.freeze()
	close(frozen)
	equal(t, "what was done", len(s.rest(s.alice, id).is(event.Escalated, event.CodeFrozen).Report.Done), 1)
	s.shop.had("paid", 1)
}
