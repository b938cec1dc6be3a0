package model

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/rein-harness/rein/internal/manifest"
)

const ambient = "from-the-environment"

func keyOf(r received) string {
	return strings.TrimPrefix(r.header.Get("Authorization"), "Bearer ") + r.header.Get("X-Api-Key")
}

func TestTheEnvironmentsKeyGoesOnlyToTheEnvironmentsServer(t *testing.T) {
	for provider, path := range map[string]string{manifest.OpenAI: "/v1/chat/completions?v=2", manifest.Anthropic: "/v1/messages?v=2"} {
		t.Run(provider, func(t *testing.T) {
			s := serve(t, answer(provider))
			t.Setenv(providers[provider].baseVar, s.url+"/v1?v=2")
			for _, name := range []string{providers[provider].keyVar, "ANTHROPIC_AUTH_TOKEN", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID"} {
				t.Setenv(name, ambient)
			}
			mustTurn(t, s.model(&manifest.Model{Provider: provider, Name: "m"}), ask())
			equal(t, "key", keyOf(s.last()), ambient)
			equal(t, "path", s.last().url, path)

			spec := s.spec(provider)
			mustTurn(t, s.model(spec), ask())
			if headers := fmt.Sprint(s.last().header); strings.Contains(headers, ambient) {
				t.Errorf("the manifest's server got %s", headers)
			}
			spec.APIKey = "its-own"
			mustTurn(t, s.model(spec), ask())
			equal(t, "key", keyOf(s.last()), "its-own")
		})
	}
}

func TestARedirectIsNotFollowed(t *testing.T) {
	for _, provider := range protocols {
		elsewhere := serve(t, answer(provider))
		s := serve(t, canned{status: http.StatusTemporaryRedirect, header: map[string]string{"Location": elsewhere.url}})
		contains(t, mustFail(t, s.model(s.spec(provider)), Misconfigured).Reason, "redirect")
		equal(t, "requests elsewhere", len(elsewhere.seen()), 0)
	}
}

func TestAMisconfiguredModelNamesTheCause(t *testing.T) {
	t.Setenv("EMPTY", "")
	for want, change := range map[string]func(*manifest.Model){
		"REIN_TEST_UNSET is not set": func(m *manifest.Model) { m.APIKey = "${REIN_TEST_UNSET}" },
		"from EMPTY, is not":         func(m *manifest.Model) { m.BaseURL = "${EMPTY}" },
		`"${EMPTY}" is empty`:        func(m *manifest.Model) { m.Name = "${EMPTY}" },
		"line break":                 func(m *manifest.Model) { m.APIKey = "a\nb" },
		"no known price":             func(m *manifest.Model) { m.Price = nil },
	} {
		s := serve(t, answer(manifest.OpenAI))
		spec := s.spec(manifest.OpenAI)
		spec.Price, spec.Fallback = &manifest.Price{}, s.spec(manifest.OpenAI)
		change(spec)
		contains(t, mustFail(t, New(spec, true), Misconfigured).Reason, want)
		equal(t, "requests", len(s.seen()), 0)
	}
	contains(t, mustFail(t, New(nil, false), Misconfigured).Reason, "--model")
}

func TestAProvidersOwnHostNeedsAKey(t *testing.T) {
	t.Setenv("OPENAI_BASE_URL", "")
	t.Setenv("OPENAI_API_KEY", "")
	_, err := resolve(&manifest.Model{Provider: manifest.OpenAI, Name: "m"})
	contains(t, fmt.Sprint(err), "OPENAI_API_KEY")
}

func TestNothingRecordedHoldsASecret(t *testing.T) {
	const key, name = `hush/"hush`, "private-deployment"
	gone := serve(t, canned{serve: func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }})
	quoted := `hush\/\"hush`
	for _, provider := range protocols {
		s := serve(t,
			canned{status: 400, body: `{"error":{"message":"` + name + strings.Repeat(".", maxReasonBytes-50) + quoted + `"}}`},
			canned{status: 401, body: `{"error":{"message":"bad key hush***sh"}}`},
			canned{body: `{"model":"` + quoted + `",` + answer(provider).body[1:]},
			answer(provider))
		t.Setenv("KEY", key)
		t.Setenv("NAME", name)
		t.Setenv("URL", s.url)
		spec := &manifest.Model{Provider: provider, Name: "${NAME}", BaseURL: "${URL}", APIKey: "${KEY}"}
		m := s.model(spec)
		recorded := mustFail(t, m, BadRequest).Reason + mustFail(t, m, Unauthorized).Reason
		equal(t, "a model that the server names", mustTurn(t, m, ask()).Turn.Model, "${KEY}")
		equal(t, "a model that it does not", mustTurn(t, m, ask()).Turn.Model, "${NAME}")
		t.Setenv("URL", gone.url)
		recorded += mustFail(t, s.model(spec), Unavailable).Reason
		for _, secret := range []string{"hu", name, "127.0.0.1"} {
			if strings.Contains(recorded, secret) {
				t.Errorf("%q is in %s", secret, recorded)
			}
		}
	}
}
