package e2e

import (
	"strings"
	"testing"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/event"
)

// chat is ask, in the scene's one conversation.
func (s *scene) chat(turns ...turn) api.Submission {
	ask := s.ask(turns...)
	ask.Conversation = "chat"
	return ask
}

func TestAConversationSharesHistoryWithinOnePrincipal(t *testing.T) {
	s := stage(t, plain+`rules: [{id: look-first, tools: [pay], when: '!history.exists(h, h.tool == "look")', then: deny, reason: Look first.}]`)
	s.runAs(s.alice, s.chat(call("look", `{}`), say("It is blue.")))
	r := s.runAs(s.alice, s.chat(call("pay", `{}`))).is(event.Completed)
	contains(t, "the prompt", r.prompt().text, "Request 1.", "It is blue.")

	r = s.runAs(s.user("bob"), s.chat(call("pay", `{}`))).denied("look-first")
	lacks(t, "another user's prompt", r.prompt().text, "It is blue.")
	s.run(call("pay", `{}`)).denied("look-first")
}

func TestAConversationRunsOneTaskAtATimeInOrder(t *testing.T) {
	s, g := stage(t, plain), make(gate)
	s.shop.on("pay", g.answer)
	var ids []string
	for _, pay := range numbered("pay", 5) {
		ids = append(ids, s.alice.Begin(s.chat(pay)))
	}
	s.shop.await("pay", 1)
	equal(t, "the events of a queued task", len(s.audit.Trail(ids[1])), 1)
	s.run().is(event.Completed)
	_, err := s.alice.Steer(t.Context(), ids[2], "cancel", nil)
	equal(t, "cancelling a queued task", err, nil)
	s.rest(s.alice, ids[2]).is(event.Cancelled)

	close(g)
	s.rest(s.alice, ids[4]).is(event.Completed).told(event.OK, event.OK, event.OK, event.OK)
	var bodies []string
	for _, r := range s.shop.got("pay") {
		bodies = append(bodies, r.body)
	}
	equal(t, "the order", strings.Join(bodies, ""), `{"n":0}{"n":1}{"n":3}{"n":4}`)
}

func TestTwoFailedTasksRunningEscalate(t *testing.T) {
	s := stage(t, plain)
	s.shop.on("pay", answer(400, ""))
	fail := func() result { return s.runAs(s.alice, s.chat(call("pay", `{}`))) }
	fail().is(event.Incomplete)
	s.runAs(s.alice, s.chat()).is(event.Completed)
	fail().is(event.Incomplete)
	r := fail().is(event.Escalated, event.CodeRepeatedFailure)
	r = r.steer(s.sys.Admin(), "resume", api.Resume{Note: "Say that we will call back."}).is(event.Incomplete)
	contains(t, "the prompt", r.prompt().text, "we will call back")
}
