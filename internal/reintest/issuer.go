package reintest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"maps"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-json-experiment/json"

	"github.com/rein-harness/rein/internal/event"
)

// Audience is that of an Issuer's tokens.
const Audience = "rein"

// Issuer is an OIDC issuer on loopback, which publishes one key at a time.
type Issuer struct {
	*httptest.Server
	t testing.TB

	mu      sync.Mutex
	key     jose.JSONWebKey
	down    bool
	fetches int
}

// NewIssuer starts an issuer, until the test ends.
func NewIssuer(t testing.TB) *Issuer {
	i := &Issuer{t: t}
	i.Rotate()
	i.Server = httptest.NewServer(i)
	t.Cleanup(i.Close)
	return i
}

// Rotate withdraws the key, and publishes a new one.
func (i *Issuer) Rotate() {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	Must(i.t, err)
	i.mu.Lock()
	defer i.mu.Unlock()
	i.key = jose.JSONWebKey{Key: private, KeyID: event.NewID("key-"), Algorithm: string(jose.ES256), Use: "sig"}
}

// SetDown makes every request fail, or succeed again.
func (i *Issuer) SetDown(down bool) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.down = down
}

// Fetches counts the requests for the keys.
func (i *Issuer) Fetches() int {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.fetches
}

func (i *Issuer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	i.mu.Lock()
	defer i.mu.Unlock()
	answer := map[string]any{"issuer": i.URL, "jwks_uri": i.URL + "/keys"}
	if i.down {
		w.WriteHeader(http.StatusBadGateway)
		return
	} else if r.URL.Path == "/keys" {
		i.fetches++
		answer = map[string]any{"keys": []any{map[string]string{"kty": "of the future"}, i.key.Public()}}
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.MarshalWrite(w, answer) // the gateway has stopped
}

// Sign returns a token with those claims. Unless they say otherwise, it is for Audience and lasts an hour.
func (i *Issuer) Sign(claims map[string]any) string {
	i.t.Helper()
	all := map[string]any{"iss": i.URL, "aud": Audience, "exp": time.Now().Add(time.Hour).Unix()}
	maps.Copy(all, claims)
	payload, err := json.Marshal(all)
	Must(i.t, err)
	i.mu.Lock()
	defer i.mu.Unlock()
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: i.key}, nil)
	Must(i.t, err)
	signed, err := signer.Sign(payload)
	Must(i.t, err)
	token, err := signed.CompactSerialize()
	Must(i.t, err)
	return token
}
