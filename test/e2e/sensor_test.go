package e2e

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"github.com/rein-harness/rein/internal/event"
)

const checked = `
tools:
  allow: [fetch]
  define:
    fetch:
      read_only: true
      http: {method: GET, url: "$SHOP/it"}
      output: {type: object, required: [owner], properties: {owner: {type: string}}}
      verify: [{expect: result.owner == principal.user, reason: That is someone else's.}]
`

func TestAResultThatFailsItsChecksIsWithheld(t *testing.T) {
	s := stage(t, checked)
	s.shop.on("it", answer(200, `{"owner":"bob","card":"private-1"}`), answer(200, `{"owner":["private-2"]}`), answer(200, `{"owner":"alice"}`))
	fetch := call("fetch", `{}`)
	r := s.run(fetch, fetch, fetch)
	told := r.told(event.Failed, event.Failed, event.OK)
	equal(t, "the reason", told[0].Reason, "That is someone else's.")
	contains(t, "the reason", told[1].Reason, "output schema", "owner")
	lacks(t, "the prompt", r.prompt().text, "private-")
	equal(t, "the trail", s.rows("SELECT verdict FROM rein.actions WHERE $MINE AND tool = 'fetch' ORDER BY time"), "fail fail pass")
}

func TestALargeResultIsStoredByReferenceAndVerifiedWhole(t *testing.T) {
	s := stage(t, checked)
	large := func(owner string) string {
		return `{"rows":"` + strings.Repeat("0123456789", 500_000) + `","owner":"` + owner + `"}`
	}
	s.shop.on("it", answer(200, large("alice")), answer(200, large("bob")))
	r := s.run(call("fetch", `{}`), call("fetch", `{}`))
	told := r.told(event.OK, event.Failed)
	contains(t, "the preview", told[0].Preview, `{"rows":"0123`)
	equal(t, "the preview of a withheld result", told[1].Preview, "")
	if size := len(r.prompt().text) + len(encode(t, r.events)); size > 100<<10 {
		t.Errorf("the prompt and the events have %d bytes", size)
	}
	sum := fmt.Sprintf("%x", sha256.Sum256([]byte(large("alice"))))
	equal(t, "the reference", payloads[*event.Executed](r.events)[0].Stored.SHA256, sum)
	equal(t, "the payload", s.rows("SELECT lower(hex(SHA256(body))) FROM rein.payloads WHERE $MINE AND sha256 = '"+sum+"'"), sum)
}

const answered = `
turn_policy: {max_retries: 2}
answer:
  schema: {type: object, required: [total], properties: {total: {type: number}}}
  checks: [{expect: result.total >= 0, reason: A total cannot be negative.}]
`

func TestAnAnswerIsRetriedWithWhatFailed(t *testing.T) {
	s := stage(t, answered)
	r := s.run(say(`{"sum":1}`), say(`{"total":-1}`), say(`{"total":1}`)).is(event.Completed)
	equal(t, "the answer", r.Answer, `{"total":1}`)
	contains(t, "the prompt", r.prompt().text, "does not match its schema", "A total cannot be negative.")

	r = s.run(say("one"), say("two"), say("three"), say(`{"total":1}`)).is(event.Escalated, event.CodeAnswerRejected)
	equal(t, "the answer", r.Answer, "")
}

func TestAResultOverTheLimitFailsAReadAndNotAWrite(t *testing.T) {
	s, huge := stage(t, plain), answer(200, strings.Repeat("x", 32<<20+1))
	s.shop.on("look", huge)
	s.shop.on("pay", huge)
	contains(t, "the reason", s.run(call("look", `{}`), call("pay", `{}`)).told(event.Failed, event.OK)[0].Reason, "32 MiB")
}
