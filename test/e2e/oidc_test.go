package e2e

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/reintest"
	"github.com/rein-harness/rein/internal/task"
)

// as returns a client with another token.
func (s *scene) as(token string) *reintest.Client {
	c := s.sys.Admin()
	c.Token, c.T = token, s.T
	return c
}

func TestOIDC(t *testing.T) {
	issuer := reintest.NewIssuer(t)
	issuer.SetDown(true)
	whole := stageAlone(t, reintest.Options{
		Args: []string{"--oidc-issuer", issuer.URL, "--oidc-audience", reintest.Audience, "--oidc-roles-claim", "https://example.com/app.groups"},
		Env:  []string{"REIN_OIDC_TENANT_CLAIM=org.id", "REIN_OIDC_ROLE=CN=Finance,O=x=approver; bots=agent"},
	}, refunds)
	whole.shop.on("orders", alicesOrder)
	claims := func(user string, groups ...string) object {
		return object{"sub": user, "org": object{"id": whole.tenant}, "https://example.com/app": object{"groups": groups}}
	}
	with := func(name string, value any) string {
		changed := claims("alice")
		changed[name] = value
		return issuer.Sign(changed)
	}
	step := func(name string, test func(s *scene)) {
		t.Run(name, func(t *testing.T) {
			s := *whole
			s.T = t
			test(&s)
		})
	}
	status := func(s *scene, token string) int { return s.http(token, "GET", "/v1/tasks", "").status }

	step("an issuer that is down at the start stops only its own tokens", func(s *scene) {
		token := issuer.Sign(claims("alice"))
		equal(s, "its token, and one of Rein's", fmt.Sprint(status(s, token), status(s, s.alice.Token)), "503 200")
		issuer.SetDown(false)
		equal(s, "its token once it is up", status(s, token), 200)
	})

	step("a bad token is refused on both edges", func(s *scene) {
		good, fetches := strings.Split(issuer.Sign(claims("alice")), "."), issuer.Fetches()
		header := func(alg string) string { return base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"` + alg + `"}`)) }
		for token, why := range map[string]string{
			with("aud", "another"):                     "audience",
			with("iss", "https://example.com"):         "different provider",
			with("exp", time.Now().Unix()-1):           "expired",
			with("exp", nil):                           "token",
			with("nbf", time.Now().Unix()+3600):        "not before",
			with("org", nil):                           "org.id",
			with("org", object{"id": api.LocalTenant}): "administrator",
			good[0] + "." + strings.Split(with("sub", "bob"), ".")[1] + "." + good[2]: "signature",
			header("none") + "." + good[1] + ".":                                      "public-key",
			header("HS256") + "." + good[1] + "." + good[2]:                           "public-key",
		} {
			got := s.http(token, "GET", "/v1/tasks", "")
			equal(s, why, got.status, 401)
			contains(s, "the problem", got.body, why)
			equal(s, why+" is refused by NATS", failure(nats.Connect(s.sys.NATS, nats.Token(token), nats.Timeout(reintest.Patience))) != nil, true)
		}
		equal(s, "fetches that bad tokens caused are few", issuer.Fetches()-fetches <= 1, true)
	})

	step("no claim makes an administrator or a service", func(s *scene) {
		all := claims(api.AdminUser, "admin", "administrator")
		all["admin"], all["service"] = true, true
		token := issuer.Sign(all)
		equal(s, "listing tokens", s.http(token, "GET", "/v1/tokens", "").status, 403)
		equal(s, "naming a user", s.http(token, "GET", "/v1/tasks", "", api.HeaderUser, "alice").status, 403)
	})

	step("roles come from the token that was used", func(s *scene) {
		alice := s.dial(with("padding", strings.Repeat("x", 8000)), s.tenant+".alice")
		alice.send(submitted(s, s.ask(refund("6000"))))
		hold := alice.task(event.TaskWaiting).Approvals[0].ID
		for _, groups := range [][]string{{"approver"}, {"CN=Finance,O=x", "bots"}} {
			token := issuer.Sign(claims("bob", groups...))
			equal(s, "over HTTP it is refused", failure(s.as(token).Answer(s.Context(), api.Answer{ID: hold, Decision: event.Approve})) != nil, true)
			bob := s.dial(token, s.tenant+".bob")
			bob.send(approved(hold))
			bob.refusal()
		}
		s.dial(issuer.Sign(claims("bob", "CN=Finance,O=x")), s.tenant+".bob").send(approved(hold))
		done := alice.task(event.TaskFinished)
		equal(s, "the end", done.Status, event.Completed)
		equal(s, "the task over HTTP", decode[task.View](s, s.http(issuer.Sign(claims("alice")), "GET", "/v1/tasks/"+done.ID, "").body).User, "alice")
	})

	step("open connections end when the token expires", func(s *scene) {
		held := s.runAs(s.alice, s.ask(refund("600"))).is(event.Held)
		token := with("exp", time.Now().Unix()+4)
		l := s.dial(token, s.tenant+".alice")
		poll := s.http(token, "GET", "/v1/tasks/"+held.ID+"?wait=60s&until=end", "")
		equal(s, "the long poll", poll.status, 401)
		contains(s, "its problem", poll.body, "expired")
		reintest.Eventually(s, "the NATS connection is closed", l.nc.IsClosed)
	})

	step("a new key works at once, and ends the one that it replaces", func(s *scene) {
		old := issuer.Sign(claims("alice"))
		issuer.Rotate()
		token := issuer.Sign(claims("alice"))
		equal(s, "the new key, and the old", fmt.Sprint(status(s, token), status(s, old)), "200 401")
		issuer.SetDown(true)
		equal(s, "an unknown key, and a known one, while the issuer is down", fmt.Sprint(status(s, old), status(s, token)), "503 200")
	})
}
