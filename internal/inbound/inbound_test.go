package inbound

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/manifest"
	"github.com/rein-harness/rein/internal/task"
)

func delivery(body string, seconds int64, pairs ...string) Delivery {
	d := Delivery{Header: http.Header{}, Body: []byte(body), Now: time.Unix(seconds, 0)}
	for pair := range slices.Chunk(pairs, 2) {
		d.Header.Set(pair[0], pair[1])
	}
	return d
}

// Each scheme's makers publish one example.
func TestOnlyAnUnchangedRecentDeliveryVerifies(t *testing.T) {
	const form = "token=xyzz0WbapA4vBCDEFasx0q6G&team_id=T1DC2JH3J&team_domain=testteamnow&channel_id=G8PSS9T3V&channel_name=foobar" +
		"&user_id=U2CERLKJA&user_name=roadrunner&command=%2Fwebhook-collect&text=" +
		"&response_url=https%3A%2F%2Fhooks.slack.com%2Fcommands%2FT1DC2JH3J%2F397700885554%2F96rGlfmibIGlgcZRskXaIFfN" +
		"&trigger_id=398738663015.47445629121.803a0bc887a14d10d2c447fce8b6703c"
	for scheme, c := range map[string]struct {
		key string
		Delivery
	}{
		manifest.SignedBySlack: {"8f742231b10e8888abcd99yyyzzz85a5", delivery(form, 1531420618,
			"X-Slack-Request-Timestamp", "1531420618", "X-Slack-Signature", "v0=a2114d57b48eac39b9ad189dd8316235a7b4a8d21a10bd27519666489c69b503")},
		manifest.SignedByGitHub: {"It's a Secret to Everybody", delivery("Hello, World!", 0,
			"X-Hub-Signature-256", "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17")},
		manifest.SignedStandard: {"whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw", delivery(`{"test": 2432232314}`, 1614265330,
			"webhook-id", "msg_p5jXN8AQM9LWM0D4loKWxJek", "webhook-timestamp", "1614265330", "webhook-signature", "v1,b2xk v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=")},
	} {
		check := func(what string, d Delivery, key string, want bool) {
			t.Helper()
			if err := d.Verify(scheme, key); (err == nil) != want {
				t.Errorf("%s, %s: got %v", scheme, what, err)
			}
		}
		check("as published", c.Delivery, c.key+"\n", true)
		check("another secret", c.Delivery, c.key+"BBBB", false)
		check("another body", Delivery{c.Header, append(slices.Clone(c.Body), ' '), c.Now}, c.key, false)
		for name := range c.Header {
			for _, value := range []string{"", c.Header.Get(name) + "0"} {
				changed := c.Header.Clone()
				changed.Set(name, value)
				check("another "+name, Delivery{changed, c.Body, c.Now}, c.key, false)
			}
		}
		for _, late := range []time.Duration{window, -window, window + time.Second, -window - time.Second} {
			check(late.String()+" late", Delivery{c.Header, c.Body, c.Now.Add(late)}, c.key, late.Abs() == window || scheme == manifest.SignedByGitHub)
		}
	}
	// With the empty key, anyone could sign.
	empty := delivery("", 0, "X-Hub-Signature-256", "sha256=b613679a0814d9ec772f95d778c35fc5ff1697c493715653c6c712144292c5ad")
	if empty.Verify(manifest.SignedByGitHub, " ") == nil {
		t.Error("an empty secret verifies")
	}
}

func compile(more string) (*manifest.Agent, error) {
	return manifest.Compile(manifest.Bundle{Text: "name: a\ninbound:\n  hook: {secret: '${S}', " + more + "}"})
}

func hook(t *testing.T, scheme, more string) *manifest.Inbound {
	t.Helper()
	agent, err := compile("tenant: acme, user: payload.user, input: payload.text, signature: " + scheme + more)
	if err != nil {
		t.Fatal(err)
	}
	return agent.Inbound["hook"]
}

func TestAManifestCannotLetThePayloadChooseRightsOrHost(t *testing.T) {
	const usual = "signature: slack, tenant: acme, user: payload.user, input: payload.text, "
	for more, want := range map[string]string{
		"signature: slack, tenant: payload.team, user: payload.u, input: payload.t":          "tenant: must be a fixed name",
		usual + "roles: [payload.role]":                                                      "must be a fixed name",
		usual + "roles: [approver]":                                                          `cannot grant "approver"`,
		usual + `id: 'headers["x-github-delivery"]'`:                                         "there is no headers here",
		usual + "when: facts.a || principal.user == 'a'":                                     "there is no principal here",
		usual + "reply: {format: plain, url: 'https://{host}/', args: {host: payload.host}}": "may not stand in the scheme or the host",
		usual + "reply: {format: plain, url: 'https://a.test/{numbr}', args: {number: '1'}}": `{numbr} is not one of args`,
		usual + "reply: {format: plain, url: 'https://a.test/', args: {text: payload.text}}": "is where the answer goes",
		usual + "reply: {format: plain, url: 'https://a.test/', into: a.b, args: {a: '1'}}":  "is where the answer goes",
		usual + "reply: {url: 'https://a.test/'}":                                            `needs "format"`,
	} {
		if _, err := compile(more); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", more, err, want)
		}
	}
}

func TestWhatADeliveryMeans(t *testing.T) {
	own := words(manifest.FormatPlain, &task.View{Summary: task.Summary{ID: taskPrefix + strings.Repeat("0", 24), Status: event.Completed}, Answer: "Done."})
	says := func(text string) string { return fmt.Sprintf(`{"user":7,"text":%s}`, event.Text(text)) }
	for _, c := range []struct{ scheme, more, body, want string }{
		{"standard", "", says("Hello."), "7: Hello."},
		{"standard", "", "\ufeff" + says("Hello."), "7: Hello."},
		{"slack", "", "user=u&text=caf%C3%A9+au+lait", "u: café au lait"},
		{"github", "", "payload=%7B%22user%22%3A%22u%22%2C%22text%22%3A%22x%22%7D", "u: x"},
		{"github", `, when: 'headers["x-kind"] == "comment"'`, says("x"), "7: x"},
		{"github", `, when: 'headers["x-kind"] == "push"'`, says("x"), "when is false"},
		{"github", `, when: payload.absent`, says("x"), "when failed: no such key: absent"},
		{"slack", "", `{"type":"url_verification","challenge":"c1"}`, "c1"},
		{"slack", "", `{"event":{"bot_id":"B1"},"user":"u","text":"x"}`, "a bot wrote it"},
		{"github", "", `{"sender":{"type":"Bot"},"user":"u","text":"x"}`, "a bot wrote it"},
		{"github", "", `{"comment":{"body":` + string(event.Text(own)) + `},"user":"u","text":"x"}`, "it is Rein's own reply"},
		{"standard", "", says("<p>" + strings.ReplaceAll(own, "\n", "<br>") + "</p>"), "it is Rein's own reply"},
		{"standard", "", says("> " + own[7:] + "\nWhy?"), "7: > " + own[7:] + "\nWhy?"},
		{"standard", "", says(" "), "input is empty"},
		{"standard", "", says("<@U1> Confirm apr_0_x"), "7: approve apr_0_x"},
		{"standard", "", says("reject apr_0_x."), "7: reject apr_0_x"},
		{"standard", "", says("don't confirm apr_0_x"), "7: don't confirm apr_0_x"},
		{"standard", "", `{"text":"x"}`, "400 user"},
		{"standard", "", `{"user":"","text":"x"}`, "400 user"},
		{"standard", "", says(strings.Repeat("x", api.MaxInputBytes+1)), "413 input"},
		{"standard", ", reply: {format: plain, url: 'https://a.test', args: {to: payload.to}}", says("x"), "400 reply.args.to"},
		{"standard", "", strings.Repeat("[", 201) + strings.Repeat("]", 201), "400 "},
		{"standard", "", `{"user":"a","user":"b"}`, "400 "},
	} {
		m, err := delivery(c.body, 0, "X-Kind", "comment", "webhook-id", "1").Read("a", hook(t, c.scheme, c.more))
		got := cmp.Or(m.Challenge, m.Ignored)
		switch in := m.Input; {
		case err != nil:
			got = fmt.Sprint(api.ProblemOf(err).Status, " ", api.ProblemOf(err).Field)
		case in != nil && in.Submit != nil:
			got = in.Caller.User + ": " + in.Submit.Input
		case in != nil:
			got = in.Caller.User + ": " + in.Answer.Decision + " " + in.Answer.ID
		}
		if got != c.want {
			t.Errorf("%.100s: got %.100q, want %q", c.body, got, c.want)
		}
	}
}

func TestATasksIDComesOnlyFromWhatIsSigned(t *testing.T) {
	id := func(agent, scheme, more, payload string, header ...string) string {
		t.Helper()
		m, err := delivery(`{"user":"u","text":"x"`+payload+"}", 0, header...).Read(agent, hook(t, scheme, more))
		if err != nil {
			t.Fatal(err)
		}
		return m.Input.Submit.ID
	}
	for what, holds := range map[string]bool{
		"GitHub's unsigned id is left out": id("a", "github", "", "", "X-GitHub-Delivery", "1") == id("a", "github", "", "", "X-GitHub-Delivery", "2"),
		"GitHub's body counts":             id("a", "github", "", `,"n":1`) != id("a", "github", "", `,"n":2`),
		"Slack's event_id decides":         id("a", "slack", "", `,"event_id":"E","n":1`) == id("a", "slack", "", `,"event_id":"E","n":2`),
		"webhook-id counts":                id("a", "standard", "", "", "webhook-id", "1") != id("a", "standard", "", "", "webhook-id", "2"),
		"the manifest's id decides":        id("a", "github", ", id: payload.user", `,"n":1`) == id("a", "github", ", id: payload.user", `,"n":2`),
		"each agent has its own":           id("a", "github", "", "") != id("b", "github", "", ""),
	} {
		if !holds {
			t.Errorf("it is not so that %s", what)
		}
	}
}

func TestAReplyKeepsTheModelsWordsAsTextAndEndsWithTheHarnesss(t *testing.T) {
	view := &task.View{
		Summary: task.Summary{ID: "t", Status: event.Incomplete}, Answer: "<!channel> & @all ``` ![](x)",
		Report: &event.Report{NotDone: []event.Item{{Tool: "pay", Status: event.Denied, Reason: "No\n<@U1>"}}},
	}
	for format, want := range map[string]string{
		manifest.FormatSlack:    "&lt;!channel&gt; &amp; @all ``` ![](x)\n\nNot done (1):\n- pay (denied) No &lt;@U1&gt;\n\nRein task t: incomplete",
		manifest.FormatMarkdown: "````text\n<!channel> & @all ``` ![](x)\n````\n\n```text\nNot done (1):\n- pay (denied) No <@U1>\n```\n\nRein task t: incomplete",
	} {
		if got := words(format, view); got != want {
			t.Errorf("%s: got %q, want %q", format, got, want)
		}
		long := *view
		for _, unit := range []string{"<", "`", "é"} {
			long.Answer = strings.Repeat(unit, 1<<20)
			if got := words(format, &long); len(got) > 40_000 || !strings.Contains(got, "…") || !strings.HasSuffix(got, want[strings.Index(want, "Not done"):]) {
				t.Errorf("%s: a long answer of %s gives %d bytes, which end in %q", format, unit, len(got), got[len(got)-100:])
			}
		}
	}
}

func TestAReplySaysWhatATaskWaitsForOrWhyItStopped(t *testing.T) {
	held := func(level, args string) *task.View {
		return &task.View{Summary: task.Summary{Status: event.Held}, Approvals: []task.Approval{{ID: "apr_0_x", Level: level, Tool: "pay", Args: event.JSON(args)}}}
	}
	for want, view := range map[string]*task.View{
		"Waiting for an approver: pay {}.\n\n":         held(task.LevelApproval, "{}"),
		`Answer "confirm apr_0_x" or "reject apr_0_x"`: held(task.LevelConfirmation, "{}"),
		"pay, which is too long to show here":          held(task.LevelConfirmation, `{"a":"`+strings.Repeat("x", lineBytes)+`"}`),
		"Out of turns.\n\nRein task : escalated":       {Summary: task.Summary{Status: event.Escalated}, Report: &event.Report{Message: "Out of turns."}},
	} {
		if got := words(manifest.FormatPlain, view); !strings.Contains(got, want) {
			t.Errorf("%q lacks %q", got, want)
		}
	}
}

func TestTheTextTakesItsPlaceAmongTheArguments(t *testing.T) {
	reply := hook(t, "standard", ", reply: {format: plain, url: 'https://a.test', into: ticket.comment.body}").Reply
	letter, err := Write(reply, event.JSON(`{"ticket":{"id":12345678901234567890}}`), &task.View{Summary: task.Summary{ID: "t", Status: event.Completed}})
	if want := `{"ticket":{"comment":{"body":"Rein task t: completed"},"id":12345678901234567890}}`; err != nil || string(letter.Args) != want {
		t.Errorf("got %s, %v", letter.Args, err)
	}
}
