package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/task"
)

// browser may request two backends, and not a third.
type browser struct {
	outsider
	second, third *backend
}

func newBrowser(t *testing.T) browser {
	const tools = "\ntools: {allow: [network_request], define: {network_request: {requires_approval: false, timeout: 20s, retry: 1}}}"
	b := browser{stage(t, tools).outsider(""), newBackend(t), newBackend(t)}
	b.agent = event.NewID("agent-")
	b.publish(fmt.Sprintf("\nscope: {allowed_hosts: [%q, %q]}", b.shop.Listener.Addr(), b.second.Listener.Addr()) + tools)
	return b
}

func (b browser) request(want event.Outcome, method, address, more string) *task.Outcome {
	b.Helper()
	return b.gets(want, b.act("network_request", fmt.Sprintf(`{"method":%q,"url":%q%s}`, method, address, more)))
}

func redirect(status int, to string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, to, status) }
}

func TestTheListOfHostsHoldsThroughRedirects(t *testing.T) {
	b := newBrowser(t)
	b.shop.on("away", redirect(302, b.second.URL+"/on"))
	b.second.on("on", redirect(307, b.third.URL+"/secret"))
	b.shop.on("loop", redirect(302, "/loop"))
	equal(t, "the rule", b.request(event.Denied, "GET", b.third.URL+"/secret", "").Rule, event.CodeHostNotAllowed)
	contains(t, "the reason", b.request(event.Denied, "GET", b.shop.URL+"/away", "").Reason, "redirect", "not allowed")
	contains(t, "the reason", b.request(event.Failed, "GET", b.shop.URL+"/loop", "").Reason, "more than 10")
	b.third.had("secret", 0)
	b.shop.had("loop", 11)
}

func TestANameThatLeadsToLoopbackIsRefusedUnderAWildcard(t *testing.T) {
	o := stage(t, "\nscope: {allowed_hosts: ['*:*']}\ntools: {allow: [network_request]}").outsider("")
	address := strings.Replace(o.shop.URL, "127.0.0.1", "localhost", 1) + "/inner"
	contains(t, "the reason", o.gets(event.Denied, o.act("network_request", fmt.Sprintf(`{"url":%q}`, address))).Reason, "not public")
	o.shop.had("inner", 0)
}

func TestHeadersStayWithTheirOrigin(t *testing.T) {
	b := newBrowser(t)
	b.shop.on("start", redirect(302, "/near"))
	b.shop.on("near", redirect(302, b.second.URL+"/far"))
	got := b.request(event.OK, "GET", b.shop.URL+"/start?key=k-1 2", `,"headers":{"Authorization":"k-2","X-Api-Key":"k-3","Cookie":"a=k-4","Accept":"text/x"}`)
	contains(t, "the result", string(got.Result), b.second.URL+"/far", `"status":200`)
	contains(t, "the same origin's headers", fmt.Sprint(b.shop.had("near", 1)[0].Header), "k-2", "k-3", "k-4")
	far := fmt.Sprint(b.second.had("far", 1)[0].Header)
	lacks(t, "the other origin's headers", far, "k-")
	contains(t, "the other origin's headers", far, "text/x")
	for _, more := range []string{`,"headers":{"host":"other.test"}`, `,"headers":{"X-HTTP-Method-Override":"DELETE"}`, `,"headers":{"A":"b\r\nC: d"}`, `,"body":"x"`} {
		b.request(event.Failed, "GET", b.shop.URL+"/never", more)
	}
	b.shop.had("never", 0)
}

func TestANetworkWriteIsSentOnce(t *testing.T) {
	b := newBrowser(t)
	for name, c := range map[string]struct {
		answer http.HandlerFunc
		want   event.Outcome
	}{
		"taken": {fine, event.OK}, "refused": {answer(422, "no"), event.Failed}, "dropped": {drop, event.Unknown}, "broken": {answer(503, ""), event.Unknown},
		"moved": {redirect(307, "/again"), event.Unknown}, "strayed": {redirect(307, b.third.URL+"/again"), event.Unknown}, "seen": {redirect(303, b.third.URL+"/again"), event.OK},
	} {
		b.shop.on(name, c.answer)
		b.request(c.want, "POST", b.shop.URL+"/"+name, `,"body":"{}","headers":{"Idempotency-Key":"mine"}`)
		sent := b.shop.had(name, 1)[0]
		if key := sent.Header.Get("Idempotency-Key"); sent.body != "{}" || key == "" || key == "mine" {
			t.Errorf("%s had the body %q and the key %q", name, sent.body, key)
		}
	}
	b.shop.had("again", 0)
	b.third.had("again", 0)

	b.shop.on("flaky", drop, fine)
	b.request(event.OK, "GET", b.shop.URL+"/flaky", "")
}

func TestAPageIsTextOfBoundedSize(t *testing.T) {
	b := newBrowser(t)
	for _, c := range []struct{ kind, body, want string }{
		{"text/plain", strings.Repeat("a", 2000) + strings.Repeat("é", 1<<20), `éé","truncated":true`},
		{"text/plain", strings.Repeat("\x01\"", 25000), `"truncated":true`},
		{"text/plain; charset=iso-8859-1", "caf\xe9", `"body":"café"}`},
		{"text/plain", "\xff\xfeh\x00i\x00", `"body":"hi"}`},
		{"image/png", "\x89PNG\x00\x00", `"body":"","binary":true`},
	} {
		b.shop.on("page", func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", c.kind)
			w.Header().Set("Set-Cookie", "session=private")
			answer(200, c.body)(w, r)
		})
		result := string(b.request(event.OK, "GET", b.shop.URL+"/page", "").Result)
		if !strings.Contains(result, c.want) || len(result) > 60_000 || strings.Contains(result, "private") {
			t.Errorf("%.10q gives %d bytes that end in %s", c.body, len(result), result[max(0, len(result)-100):])
		}
	}
}
