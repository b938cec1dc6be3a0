package e2e

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rein-harness/rein/examples/chat/room"
	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/reintest"
)

var confirmation = regexp.MustCompile(`confirm apr_[\w-]+`)

func TestTheChatExampleAnswersInItsThreadAcrossARestart(t *testing.T) {
	t.Parallel()
	const token = "bot-token-90c2d1e7" //nolint:gosec // made up
	posts := make(chan string, 16)
	chat := &room.Room{Secret: hookSecret, Token: token, Show: func(text string) { posts <- text }}
	var limited atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Word of the hold may come again after a kill, and must not pass for the answer.
		body, _ := io.ReadAll(r.Body) // a cut request is refused by the room
		if r.Body = io.NopCloser(bytes.NewReader(body)); limited.Load() && bytes.Contains(body, []byte(": completed")) {
			answer(http.StatusOK, `{"ok":false,"error":"ratelimited `+token+`"}`)(w, r)
		} else {
			chat.ServeHTTP(w, r)
		}
	}))
	defer server.Close()
	sys := reintest.Up(t, reintest.Options{
		Manifests: []string{filepath.Join(reintest.Root(), "examples/chat/harness.yaml")},
		Env:       []string{"SLACK_SIGNING_SECRET=" + hookSecret, "SLACK_BOT_TOKEN=" + token, "SLACK_API=" + server.URL},
	})
	chat.Webhook = sys.HTTP + "/v1/inbound/helpdesk/slack"
	deliver := func(event []byte) (answer string) {
		t.Helper()
		// Slack too sends a delivery again that was not taken in time.
		reintest.Eventually(t, "the delivery is taken", func() bool {
			var err error
			answer, err = chat.Deliver(t.Context(), event)
			return err == nil || !strings.Contains(err.Error(), `"status":503`)
		})
		return answer
	}
	// Replies come at least once.
	next := func(status event.Status) string {
		t.Helper()
		for {
			select {
			case text := <-posts:
				if strings.HasSuffix(text, ": "+string(status)) {
					return text
				}
			case <-time.After(reintest.Patience):
				t.Fatalf("no reply says %s", status)
			}
		}
	}
	equal(t, "the handshake", deliver([]byte(`{"type":"url_verification","challenge":"c1"}`)), `{"challenge":"c1"}`)
	stranger := strings.Replace(string(room.Mention("U2", "Hello.")), `"event":{`, `"event":{"user_team":"T0OTHER",`, 1)
	contains(t, "another company's message", deliver([]byte(stranger)), "when is false")

	asking := room.Mention("U1", "I am locked out.")
	opened := deliver(asking)
	equal(t, "the same delivery again", deliver(asking), opened)
	held := next(event.Held)
	contains(t, "the word of the hold", held, "Waiting for you to confirm: reset_password", `"slack:U1"`)
	word := confirmation.FindString(held)
	contains(t, "another person's confirmation", deliver(room.Mention("U2", word)), "ignored")

	limited.Store(true)
	sys.Kill()
	sys.Start()
	equal(t, "the confirmation", deliver(room.Mention("U1", word)), opened)
	reintest.Eventually(t, "the reply has failed", func() bool { return strings.Contains(sys.Output(), "ratelimited ${SLACK_BOT_TOKEN}") })
	sys.Kill()
	limited.Store(false)
	sys.Start()
	reply := next(event.Completed)
	contains(t, "the reply", reply, "I have asked for a new VPN password")
	contains(t, "the reply, delivered back", deliver(room.Mention("U1", reply)), "own reply")
	sys.AwaitAudit()
	equal(t, "the tasks", encode(t, sys.Query("SELECT tenant, user, status FROM rein.tasks")), `[{"status":"completed","tenant":"acme","user":"slack:U1"}]`)
	lacks(t, "the trail", encode(t, sys.Query("SELECT data FROM rein.events")), token, hookSecret)
}

// tickets is a webhook for GitHub's comments, on an agent whose one write is denied.
const tickets = `
tools: {allow: [close], define: {close: {risk: low, result: "true"}}}
rules: [{id: never, when: "true", then: deny, reason: Leave it open.}]
inbound:
  issues:
    signature: github
    secret: ${HOOK_SECRET}
    tenant: $TENANT
    when: headers["x-github-event"] == "issue_comment"
    user: payload.sender.login
    input: payload.comment.body
    reply:
      url: $SHOP/repos/{repo}/issues/{number}/comments
      headers: {Authorization: "Bearer ${SHOP_TOKEN}"}
      args: {repo: payload.repository.name, number: payload.issue.number}
      into: body
      format: markdown
`

func stageTickets(t *testing.T) *scene {
	t.Helper()
	s := stage(t, "")
	s.publish(strings.Replace(tickets, "$TENANT", s.tenant, 1))
	return s
}

func comment(text string) string {
	return fmt.Sprintf(`{"sender":{"login":"alice"},"roles":["approver"],"tenant":"other","repository":{"name":"../x?y"},"issue":{"number":7},"comment":{"body":%s}}`, event.Text(text))
}

// signed returns the headers with which GitHub sends a comment.
func signed(body, secret string) []string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(body))
	return []string{"X-Hub-Signature-256", fmt.Sprintf("sha256=%x", mac.Sum(nil)), "X-GitHub-Event", "issue_comment", "X-GitHub-Delivery", event.NewID(""), "Content-Type", "application/json"}
}

func TestAWebhooksReplySaysWhatWasNotDone(t *testing.T) {
	s := stageTickets(t)
	s.shop.on("repos", answer(http.StatusBadGateway, ""), fine)
	path, body := "/v1/inbound/"+s.agent+"/issues", comment(s.ask(call("close", `{}`), say("Closed, @everyone.")).Input)
	id := decode[map[string]string](t, s.http("", "POST", path, body, signed(body, hookSecret)...).body)["task"]
	r := s.rest(s.alice, id).is(event.Incomplete)
	equal(t, "the roles", len(payloads[*event.Admitted](r.events)[0].Roles), 0)
	contains(t, "a replay under another delivery id", s.http("", "POST", path, body, signed(body, hookSecret)...).body, id)

	posts := s.shop.await("repos", 2)
	equal(t, "the address", posts[1].RequestURI, "/repos/..%2Fx%3Fy/issues/7/comments")
	equal(t, "the credential", posts[1].Header.Get("Authorization"), "Bearer "+shopToken)
	equal(t, "the repeat's key", posts[1].Header.Get("Idempotency-Key"), posts[0].Header.Get("Idempotency-Key"))
	contains(t, "the key", posts[1].Header.Get("Idempotency-Key"), "reply_")
	equal(t, "the body", posts[1].body, encode(t, object{
		"body": "```text\nClosed, @everyone.\n```\n\n```text\nNot done (1):\n- close (denied) Leave it open.\n```\n\nRein task " + id + ": incomplete",
	}))
}

func TestEachHoldOfAWebhooksTaskGetsAReply(t *testing.T) {
	s := stageTickets(t)
	s.publish(strings.NewReplacer("$TENANT", s.tenant, "then: deny", "then: confirm", "risk: low", "risk: low, idempotent: true").Replace(tickets))
	deliver := func(text string) {
		equal(t, "a delivery", s.http("", "POST", "/v1/inbound/"+s.agent+"/issues", comment(text), signed(comment(text), hookSecret)...).status, 200)
	}
	deliver(s.ask(call("close", `{}`), call("close", `{}`)).Input)
	for i := range 2 {
		deliver("/rein " + confirmation.FindString(s.shop.await("repos", i+1)[i].body))
	}
	contains(t, "the last reply", s.shop.await("repos", 3)[2].body, ": completed")
}

func TestABadDeliveryOpensNoTask(t *testing.T) {
	s := stageTickets(t)
	path, body, huge := "/v1/inbound/"+s.agent+"/issues", comment("Hello."), comment(strings.Repeat("x", 1<<20))
	for _, c := range []struct {
		path, body string
		header     []string
		want       string
	}{
		{path, body, nil, "401 X-Hub-Signature-256"},
		{path, body, signed(body, "another"), "401 X-Hub-Signature-256"},
		{path, comment("Changed."), signed(body, hookSecret), "401 X-Hub-Signature-256"},
		{path, `{"comment":{"body":"x"}}`, signed(`{"comment":{"body":"x"}}`, hookSecret), "400 user"},
		{path, `{"comment":`, signed(`{"comment":`, hookSecret), "400 "},
		{path, huge, signed(huge, hookSecret), "413 "},
		{path + "x", body, signed(body, hookSecret), "404 "},
		{"/v1/inbound/nobody/issues", body, signed(body, hookSecret), "404 "},
	} {
		problem := decode[api.Problem](t, s.http(s.alice.Token, "POST", c.path, c.body, c.header...).body)
		equal(t, fmt.Sprintf("%s %.40s", c.path, c.body), fmt.Sprint(problem.Status, " ", problem.Field), c.want)
	}
	equal(t, "the tasks", s.http(s.audit.Token, "GET", "/v1/tasks", "").body, "[]\n")
}
