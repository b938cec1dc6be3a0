package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/client"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/reintest"
)

// pages follows a list to its end, and calls between after each page. It returns the ids, a page to a line.
func (s *scene) pages(who *reintest.Client, path string, between func()) (lines []string) {
	s.Helper()
	for path != "" {
		got := s.http(who.Token, "GET", path, "")
		var ids []string
		for _, item := range decode[[]object](s, got.body) {
			ids = append(ids, item["id"].(string))
		}
		lines = append(lines, strings.Join(ids, " "))
		path = strings.TrimPrefix(strings.TrimSuffix(got.header.Get("Link"), `>; rel="next"`), "<")
		between()
	}
	return lines
}

func TestPagesOfTasksNeitherRepeatNorSkipWhileTasksArrive(t *testing.T) {
	s := stage(t, "")
	run := func(who *reintest.Client, id, conversation string) {
		ask := s.ask()
		ask.ID, ask.Conversation = id, conversation
		who.Run(ask)
	}
	for i := range 6 {
		run(s.alice, fmt.Sprint("t", i), []string{"a&b", ""}[i%2])
	}
	run(s.user("bob"), "bobs", "a&b")
	equal(t, "one conversation", strings.Join(s.pages(s.alice, "/v1/tasks?limit=2&conversation=a%26b", func() {}), "|"), "t4 t2|t0")
	equal(t, "one user", strings.Join(s.pages(s.audit, "/v1/tasks?user=bob&status=completed&agent="+s.agent, func() {}), "|"), "bobs")
	listed := reintest.Start(t, nil, reintest.Binary, "tasks", "--server", s.sys.HTTP, "--token", s.alice.Token, "--limit", "0", "--conversation", "a&b", "--json")
	listed.Wait()
	equal(t, "rein tasks", len(decode[[]object](t, listed.Output())), 3)
	equal(t, "all", strings.Join(s.pages(s.alice, "/v1/tasks?limit=2", func() { run(s.alice, event.NewID(""), "") }), "|"), "t5 t4|t3 t2|t1 t0")
	all, err := client.List[object](t.Context(), s.alice.Client, "/v1/tasks?limit=2", 5)
	reintest.Must(t, err)
	equal(t, "the first five, over three pages", len(all), 5)
}

func TestPagesOfApprovalsSkipNoneWhileTheyAreDecided(t *testing.T) {
	s := stageRefunds(t, "")
	var held []result
	var ids []string
	for range 3 {
		held = append(held, s.run(refund("600")))
		ids = append(ids, held[len(held)-1].Approvals[0].ID)
	}
	equal(t, "one task's", strings.Join(s.pages(s.alice, "/v1/approvals?task="+held[1].ID, func() {}), "|"), ids[1])
	got := s.pages(s.alice, "/v1/approvals?limit=1", func() { held[0].decide(s.alice, no); held = held[1:] })
	equal(t, "the pages", slices.Equal(got, ids), true)
}

func TestFeedbackReachesTheTrailByEachWay(t *testing.T) {
	s := stage(t, "")
	id := s.run().is(event.Completed).ID
	path := "/v1/tasks/" + id + "/feedback"
	equal(t, "over HTTP", s.http(s.alice.Token, "POST", path, `{"rating":1}`).status, 200)
	equal(t, "from a stranger", s.http(s.user("bob").Token, "POST", path, `{"rating":5}`).status, 404)
	given := reintest.Start(t, nil, reintest.Binary, "feedback", id, "--server", s.sys.HTTP, "--token", s.audit.Token, "--rating", "2", "--correction", "Say no.")
	equal(t, "rein feedback", fmt.Sprint(given.Wait(), " ", given.Output()), "0 Recorded.\n")
	s.dial(s.alice.Token, s.tenant+".alice").send(cloudEvent(event.FeedbackGiven, "f", encode(t, object{"task": id, "comment": "Slow."})))
	const query = "SELECT data FROM rein.events WHERE $MINE AND type = 'rein.feedback.given.v1' ORDER BY time"
	reintest.Eventually(t, "the feedback over NATS is in the trail", func() bool { return strings.Contains(s.rows(query), "Slow.") })
	equal(t, "the trail", s.rows(query), `{"by":"alice","rating":1} {"by":"auditor","rating":2,"correction":"Say no."} {"by":"alice","comment":"Slow."}`)
}

func TestANATSClientThatWasAwayGetsItsResultByIDAlone(t *testing.T) {
	s := stage(t, "")
	id := s.run(say("Here.")).ID
	request := cloudEvent(api.StateRequested, "s", encode(t, object{"task": id}))
	l := s.dial(s.alice.Token, s.tenant+".alice")
	l.send(request)
	equal(t, "the answer", l.task(event.TaskFinished).Answer, "Here.")

	auditor := s.dial(s.audit.Token, s.tenant+".auditor")
	auditor.send(request)
	equal(t, "an auditor's", auditor.task(event.TaskFinished).User, "alice")
	bob := s.dial(s.user("bob").Token, s.tenant+".bob")
	bob.send(request)
	subject, why := hear[event.Refused](bob, bob.out, event.InputRefused)
	equal(t, "a stranger's", subject+" "+why.Code, "rein.out."+s.tenant+".bob."+id+" not_found")
}

func TestATaskIsCancelledByACloudEventOnEitherEdge(t *testing.T) {
	s := stageRefunds(t, "")
	first, second := s.run(refund("600")).is(event.Held), s.run(refund("600")).is(event.Held)
	got := s.http(s.alice.Token, "POST", "/v1/events", "", "ce-specversion", "1.0", "ce-id", "c", "ce-source", "/test", "ce-type", string(api.CancelRequested), "ce-subject", first.ID)
	equal(t, "over HTTP", got.status, 200)
	s.dial(s.alice.Token, s.tenant+".alice").send(cloudEvent(api.CancelRequested, "c", encode(t, object{"task": second.ID, "reason": "Never mind."})))
	for _, id := range []string{first.ID, second.ID} {
		reintest.Eventually(t, "the task is cancelled", func() bool { return s.alice.Rest(id).Status == event.Cancelled })
	}
	contains(t, "the report", second.again().Report.Message, "Never mind.")
}

func TestABinaryEventOverNATSHasItsHeadersDecoded(t *testing.T) {
	s := stage(t, "")
	l := s.dial(s.alice.Token, s.tenant+".alice")
	header := nats.Header{
		"ce-specversion": {"1.0"}, "ce-id": {"caf%C3%A9%201"}, "ce-source": {"/test"}, "ce-type": {string(api.TaskSubmitted)},
		"ce-datacontenttype": {"application/json;%20charset=utf-8"}, "ce-user": {"bob"},
	}
	msg := &nats.Msg{Subject: l.in, Header: header, Data: []byte(encode(t, object{"agent": s.agent, "input": "Hello."}))}
	reintest.Must(t, failure(l.js.PublishMsg(t.Context(), msg)))
	view := l.task(event.TaskFinished)
	equal(t, "the task", view.ID+" of "+view.User, "café 1 of alice")
	header.Set("Content-Type", "application/cloudevents-batch+json")
	reintest.Must(t, failure(l.js.PublishMsg(t.Context(), msg)))
	why := l.refusal()
	equal(t, "a batch", why.Code+" "+why.Field, "unsupported_media_type Content-Type")
}
