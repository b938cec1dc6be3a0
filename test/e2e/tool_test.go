package e2e

import (
	"net/http"
	"strings"
	"testing"

	"github.com/rein-harness/rein/internal/event"
)

const requests = `
tools:
  allow: [find, search, put, remove]
  define:
    find: {read_only: true, input: &id {required: [id], properties: {id: {type: string}}, additionalProperties: true}, http: {method: GET, url: "$SHOP/things/{id}?v=2"}}
    search: {read_only: true, input: *id, http: {method: GET, url: "$SHOP/search?q={id}", headers: {Host: shop.example}}}
    put: {risk: low, input: *id, http: {method: PUT, url: "$SHOP/things/{id}", headers: {Authorization: "Bearer ${SHOP_TOKEN}"}}}
    remove: {risk: low, input: *id, http: {method: DELETE, url: "$SHOP/things/{id}"}}
`

func TestArgumentsFormThePathTheQueryAndTheBody(t *testing.T) {
	s := stage(t, requests)
	const exact = `{"big":12345678901234567890123,"money":0.10000000000000000001}`
	s.shop.on("things", answer(200, exact))
	r := s.run(
		call("find", `{"id":"../a/b?c#d é${SHOP_TOKEN}","tag":["x","y&z"],"v":9,"none":null,"n":9007199254740993}`),
		call("put", `{"id":"1",`+exact[1:]), call("remove", `{"id":"1","why":"old"}`), call("find", `{"id":".."}`),
	)
	equal(t, "the result", string(r.told(event.OK, event.OK, event.OK, event.Failed)[0].Result), exact)
	got := s.shop.had("things", 3)
	equal(t, "GET", got[0].RequestURI, "/things/..%2Fa%2Fb%3Fc%23d%20%C3%A9%24%7BSHOP_TOKEN%7D?v=2&n=9007199254740993&tag=x&tag=y%26z")
	equal(t, "PUT", got[1].RequestURI+" "+got[1].body, "/things/1 "+exact)
	equal(t, "Authorization", got[1].Header.Get("Authorization"), "Bearer "+shopToken)
	equal(t, "DELETE", got[2].RequestURI+got[2].body, "/things/1?why=old")

	key := func(i int) string { return got[i].Header.Get("Idempotency-Key") }
	equal(t, "a read's key", key(0), "")
	equal(t, "the writes' keys", s.rows("SELECT idempotency_key FROM rein.actions WHERE $MINE AND tool IN ('put', 'remove') ORDER BY time"), key(1)+" "+key(2))
	equal(t, "the writes have keys of their own", key(1) != "" && key(1) != key(2), true)
}

func TestAnArgumentInTheQueryMayBeEmpty(t *testing.T) {
	s := stage(t, requests)
	s.run(call("search", `{"id":""}`), call("search", `{"id":".."}`), call("search", `{"id":"a&admin=1"}`)).told(event.OK, event.OK, event.OK)
	got := s.shop.had("search", 3)
	equal(t, "the queries", got[0].URL.RawQuery+" "+got[1].URL.RawQuery+" "+got[2].URL.RawQuery, "q= q=.. q=a%26admin%3D1")
	equal(t, "Host", got[0].Host, "shop.example")
}

const kinds = `
turn_policy: {max_retries: 1}
tools:
  allow: [read, write, idempotent]
  define:
    read: {read_only: true, timeout: 1s, http: {method: GET, url: "$SHOP/it"}}
    write: {risk: low, timeout: 1s, http: {method: POST, url: "$SHOP/it"}}
    idempotent: {risk: low, idempotent: true, http: {method: POST, url: "$SHOP/it"}}
`

func TestEachAnswerOfABackendHasAStatus(t *testing.T) {
	type answers = []http.HandlerFunc
	redirect := func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
	}
	for name, c := range map[string]struct {
		tool     string
		answers  answers
		requests int
		outcome  event.Outcome
		result   string
		status   event.Status
	}{
		"text":                  {"read", answers{answer(200, "<p>\"hi\"\xff")}, 1, event.OK, "\"<p>\\\"hi\\\"\ufffd\"", event.Completed},
		"write 204":             {"write", answers{answer(204, "")}, 1, event.OK, `""`, event.Completed},
		"read 404":              {"read", answers{answer(404, `{"error":"none"}`)}, 1, event.Failed, `{"error":"none"}`, event.Completed},
		"write 409":             {"write", answers{answer(409, "taken")}, 1, event.Failed, `"taken"`, event.Incomplete},
		"write 429":             {"write", answers{answer(429, ""), fine}, 1, event.Failed, "", event.Incomplete},
		"read 307":              {"read", answers{redirect}, 1, event.Failed, "-", event.Incomplete},
		"write 307":             {"write", answers{redirect}, 1, event.Unknown, "", event.Escalated},
		"read 500 once":         {"read", answers{answer(500, ""), fine}, 2, event.OK, `{"ok":true}`, event.Completed},
		"write 500":             {"write", answers{answer(500, ""), fine}, 1, event.Unknown, "", event.Escalated},
		"read timeout":          {"read", answers{hang}, 2, event.Failed, "", event.Incomplete},
		"write timeout":         {"write", answers{hang, fine}, 1, event.Unknown, "", event.Escalated},
		"write cut":             {"write", answers{drop, fine}, 1, event.Unknown, "", event.Escalated},
		"idempotent cut once":   {"idempotent", answers{drop, fine}, 2, event.OK, `{"ok":true}`, event.Completed},
		"idempotent always 503": {"idempotent", answers{answer(503, "")}, 2, event.Unknown, "", event.Incomplete},
	} {
		t.Run(name, func(t *testing.T) {
			s := stage(t, kinds)
			s.shop.on("it", c.answers...)
			executed := payloads[*event.Executed](s.run(call(c.tool, `{}`)).is(c.status).events)[0]
			if equal(t, "the outcome", executed.Status, c.outcome); c.result != "-" {
				equal(t, "the result", string(executed.Result), c.result)
			}
			s.shop.had("elsewhere", 0)
			got := s.shop.had("it", c.requests)
			equal(t, "a retry's key", got[len(got)-1].Header.Get("Idempotency-Key"), got[0].Header.Get("Idempotency-Key"))
		})
	}
}

func TestAWriteThatCouldNotBeSentFailsAndIsRetried(t *testing.T) {
	s := stage(t, kinds)
	s.shop.Close()
	executed := payloads[*event.Executed](s.run(call("write", `{}`)).is(event.Incomplete).events)[0]
	equal(t, "the code", executed.Code, event.CodeNotSent)
	equal(t, "attempts", executed.Attempts, 2)
}

// net/http resends some requests by itself when a connection that it has used before fails.
func TestAWriteLostOnAReusedConnectionIsNotResent(t *testing.T) {
	for _, method := range []string{"POST", "PUT", "DELETE", "GET"} {
		t.Run(method, func(t *testing.T) {
			s := stage(t, strings.Replace(plain, "method: POST", "method: "+method, 1))
			s.shop.on("pay", fine, drop, fine)
			s.run(numbered("pay", 2)...).is(event.Escalated, event.CodeUnknownEffect)
			s.shop.had("pay", 2)
		})
	}
}

func TestAToolCanAdviseOnItsOwnOutcome(t *testing.T) {
	s := stage(t, plain)
	s.shop.on("pay", answer(409, `{"retryable":true,"next_action":"Ask for another card."}`), answer(200, `{"status":"unknown"}`))
	told := s.run(call("pay", `{}`)).told(event.Failed)[0]
	equal(t, "retryable", told.Retryable, true)
	equal(t, "next_action", told.NextAction, "Ask for another card.")
	s.run(call("pay", `{}`)).is(event.Escalated, event.CodeUnknownEffect)

	// What a read returns is data, whatever its fields are called.
	s.shop.on("look", answer(200, `{"status":"unknown"}`))
	s.run(call("look", `{}`)).told(event.OK)
}
