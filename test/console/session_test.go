package console

import (
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/reintest"
)

type answer struct {
	status int
	header http.Header
	body   string
}

func ask(t *testing.T, method, url, body string, header ...string) answer {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	reintest.Must(t, err)
	for pair := range slices.Chunk(header, 2) {
		req.Header.Set(pair[0], pair[1])
	}
	resp, err := http.DefaultClient.Do(req)
	reintest.Must(t, err)
	defer func() { _ = resp.Body.Close() }()
	text, err := io.ReadAll(resp.Body)
	reintest.Must(t, err)
	return answer{resp.StatusCode, resp.Header, string(text)}
}

func (a answer) is(t *testing.T, status int) answer {
	t.Helper()
	if a.status != status {
		t.Fatalf("got %d and not %d: %s", a.status, status, a.body)
	}
	return a
}

// session returns the cookie that a sign-in set, and the headers with which the page goes on.
func (a answer) session(t *testing.T) (*http.Cookie, []string) {
	t.Helper()
	var opened struct {
		Key string `json:"key"`
	}
	reintest.Must(t, json.Unmarshal([]byte(a.is(t, http.StatusCreated).body), &opened))
	cookie, err := http.ParseSetCookie(a.header.Get("Set-Cookie"))
	reintest.Must(t, err)
	return cookie, []string{"Cookie", cookie.Name + "=" + cookie.Value, "Rein-Session", opened.Key}
}

func TestSessionsAcrossGateways(t *testing.T) {
	shop := reintest.NewShop(t, nil)
	c := reintest.StartCluster(t, reintest.ClusterOptions{Servers: 1, Replicas: 1, Partitions: 1, Manifests: []string{reintest.RefundManifest(t, "")}, Env: shop.Env})
	second := c.Add(event.Gateway)
	second.AwaitReady()
	admin := c.Admin()
	alice, gateways := admin.Grant("acme", "alice"), []string{admin.URL, second.HTTP}
	one, other := gateways[0], gateways[1]
	signIn := func(t *testing.T, at, by, secret string, header ...string) answer {
		t.Helper()
		return ask(t, "POST", at+"/console/session", `{"`+by+`":"`+secret+`"}`, append(header, "Rein-Session", "none")...)
	}

	t.Run("a session needs both its halves, and has its token's rights", func(t *testing.T) {
		cookie, both := signIn(t, one, "token", alice.Token).session(t)
		if !cookie.HttpOnly || cookie.SameSite != http.SameSiteStrictMode || strings.Contains(strings.Join(both, " "), alice.Token) {
			t.Errorf("the cookie is %v", cookie)
		}
		ask(t, "GET", other+"/v1/tasks", "", both...).is(t, http.StatusOK)
		ask(t, "POST", other+"/v1/tasks", `{"agent":"refunds","input":"x"}`, both[:2]...).is(t, http.StatusUnauthorized)
		ask(t, "GET", other+"/v1/tasks", "", both[2:]...).is(t, http.StatusUnauthorized)
		ask(t, "GET", other+"/v1/tokens", "", both...).is(t, http.StatusForbidden)
		ask(t, "GET", other+"/v1/tasks", "", append(both, "Rein-Tenant", "other")...).is(t, http.StatusForbidden)
		ask(t, "POST", other+"/console/links", "", both...).is(t, http.StatusUnauthorized)

		ask(t, "DELETE", other+"/console/session", "", both...).is(t, http.StatusOK)
		ask(t, "GET", one+"/v1/tasks", "", both...).is(t, http.StatusUnauthorized)
	})
	t.Run("only a person signs in, and only from the page", func(t *testing.T) {
		signIn(t, one, "token", "").is(t, http.StatusUnauthorized)
		signIn(t, one, "token", admin.Grant("acme", "").Token).is(t, http.StatusForbidden)
		signIn(t, one, "token", admin.GrantWorker("acme", "echo")).is(t, http.StatusForbidden)
		ask(t, "POST", one+"/console/session", `{"token":"`+alice.Token+`"}`).is(t, http.StatusForbidden)
		if cookie, _ := signIn(t, one, "token", alice.Token, "Origin", "https://rein.example.com").session(t); !cookie.Secure {
			t.Error("a page on HTTPS got a cookie that is not Secure")
		}
	})
	t.Run("a link is no token, and works once", func(t *testing.T) {
		_, code, _ := strings.Cut(link(t, admin), "#/link/")
		ask(t, "GET", one+"/v1/tasks", "", "Authorization", "Bearer "+code).is(t, http.StatusUnauthorized)
		var opened atomic.Int32
		var all sync.WaitGroup
		for i := range 6 {
			all.Go(func() {
				if signIn(t, gateways[i%2], "link", code).status == http.StatusCreated {
					opened.Add(1)
				}
			})
		}
		if all.Wait(); opened.Load() != 1 {
			t.Errorf("the link opened %d sessions", opened.Load())
		}
	})
	t.Run("the files cannot be framed, and load nothing from elsewhere", func(t *testing.T) {
		policy := ask(t, "GET", one+"/", "").is(t, http.StatusOK).header.Get("Content-Security-Policy")
		if !strings.Contains(policy, "frame-ancestors 'none'") || !strings.Contains(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
			t.Errorf("the policy is %q", policy)
		}
		ask(t, "GET", one+"/console/js/", "").is(t, http.StatusNotFound)
	})
	t.Run("with no audit trail the dashboard says why, and the rest works", func(t *testing.T) {
		browse(t, "away", object{"link": link(t, alice), "task": alice.Run(reintest.Refund("alice.1", 600)).ID})
		if len(shop.Payments()) != 1 {
			t.Errorf("the shop paid %v", shop.Payments())
		}
	})
}
